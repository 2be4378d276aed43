// A compiler that is linked statically, as in ROCm's classic packages, has almost none of LLVM's C API. This file is a
// stand-in for one.

// GPUS: gfx942
// RUN: llvm-config --cxxflags --ldflags --link-static --libs passes irreader --system-libs > %t.flags
// RUN: llvm-config --components | grep -ow plugins | sed 's/.*/-lLLVMPlugins/' >> %t.flags || true
// RUN: clang++ -fuse-ld=lld -rdynamic -w %s @%t.flags -o %t
// RUN: llvm-nm --dynamic %t | not grep LLVMPositionBuilderBefore
// RUN: %{clang} -DSQTT_ENABLED=1 -gline-tables-only -emit-llvm -c %{inputs}/unit.c -DUNIT=a -DNUMBER=9 -o %t.bc
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %t %{static-plugin} %t.bc | FileCheck %s

// From LLVM 24 on, the triple names the GPU and functions need not. This program, unlike opt, takes such a triple.
// DEFINE: %{mark} = %{inputs}/triple.ll | env SQTT_INSTRUMENT_FUNCTIONS=1 %t %{static-plugin} - | FileCheck %s
// RUN: sed s/VERSION/9.42/ %{mark} --check-prefix=GFX9
// RUN: sed s/VERSION/12.01/ %{mark} --check-prefix=GFX12
// RUN: rm %t

// GFX9: s_and_b32 m0
// GFX12: s_ttracedata_imm 6

// CHECK: F:1:a_work@{{.*}}unit.c:
// CHECK: s_ttracedata

#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

using namespace llvm;

int main(int, char **arguments) {
  LLVMContext context;
  SMDiagnostic problem;
  std::unique_ptr<Module> module = parseIRFile(arguments[2], problem, context);
  PassBuilder builder;
  ExitOnError()(PassPlugin::Load(arguments[1])).registerPassBuilderCallbacks(builder);

  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2).run(*module, modules);
  outs() << *module;
}
