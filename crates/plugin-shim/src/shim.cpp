// What LLVM's C API lacks: a place in the pass pipeline, trial compilation, and a few utilities. The pass declares these
// functions in llvm/shim.rs and llvm/copy.rs. One text serves LLVM 19 and later, so it names no class that they differ on.

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

#include SQTT_PLUGIN_HEADER

using namespace llvm;

// As `Stage` in the pass.
enum class Stage : uint32_t { Early, Late, LinkEarly, LinkLate };

// As `Pipeline` in the pass.
struct Pipeline {
  // Null if the pass was named by itself, as in `opt -passes=sqtt`.
  const OptimizationLevel *level;
  bool optimises;
  bool partOfLto;
};

// Text that the pass or the shim lends to the other.
struct Text {
  const char *start;
  size_t size;

  operator StringRef() const { return {start, size}; }
};

#pragma GCC visibility push(default)
extern "C" bool sqtt_run(LLVMModuleRef module, Stage stage, Pipeline pipeline);
#pragma GCC visibility pop

namespace {

#if LLVM_VERSION_MAJOR >= 24
#define PassInfoMixin RequiredPassInfoMixin
#endif

struct SqttPass : PassInfoMixin<SqttPass> {
  Stage stage;
  std::optional<OptimizationLevel> level;
  bool partOfLto;

  SqttPass(Stage stage, std::optional<OptimizationLevel> level = {}, bool partOfLto = false)
      : stage(stage), level(level), partOfLto(partOfLto) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    Pipeline pipeline = {level ? &*level : nullptr, level && *level != OptimizationLevel::O0, partOfLto};
    return sqtt_run(wrap(&module), stage, pipeline) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

// Callbacks are told the LTO phase only since LLVM 20.
auto add(Stage stage) {
  return [stage](ModulePassManager &passes, OptimizationLevel level, auto... phase) {
    passes.addPass(SqttPass(stage, level, (... || (phase != ThinOrFullLTOPhase::None))));
  };
}

void registerCallbacks(PassBuilder &builder) {
  builder.registerPipelineEarlySimplificationEPCallback(add(Stage::Early));
  builder.registerOptimizerLastEPCallback(add(Stage::Late));
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(add(Stage::LinkEarly));
  builder.registerFullLinkTimeOptimizationLastEPCallback(add(Stage::LinkLate));
  builder.registerPipelineParsingCallback(
      [](StringRef name, ModulePassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
        bool early = name == "sqtt-early" || name == "sqtt", late = name == "sqtt-late" || name == "sqtt";
        if (early)
          passes.addPass(SqttPass(Stage::Early));
        if (late)
          passes.addPass(SqttPass(Stage::Late));
        return early || late;
      });
}

// The settings that AMD's pass takes as -mllvm flags.
cl::opt<std::string> flags[] = {
    cl::opt<std::string>("sqtt-marker-instrument-functions"), cl::opt<std::string>("sqtt-marker-instrument-barriers"),
    cl::opt<std::string>("sqtt-marker-instrument-memory"),    cl::opt<std::string>("sqtt-marker-trace-addresses"),
    cl::opt<std::string>("sqtt-marker-scope-wave"),           cl::opt<std::string>("sqtt-marker-scope-simd"),
    cl::opt<std::string>("sqtt-marker-scope-cu"),             cl::opt<std::string>("sqtt-marker-scope-wg"),
    cl::opt<std::string>("sqtt-marker-shader-clock-bits"),    cl::opt<std::string>("sqtt-marker-shader-clock-shift"),
    cl::opt<std::string>("sqtt-marker-mem-barrier")};

// LLVM 23 has split this instruction into two classes.
bool isBranch(const Instruction *at) { return StringRef(at->getOpcodeName()) == "br"; }

// What goes wrong in a trial will go wrong in the real compilation too, which reports it.
struct Silence : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &) override { return true; }
};

std::unique_ptr<TargetMachine> machineFor(const Module &module, OptimizationLevel level, StringRef processor) {
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(module.getTargetTriple(), error);
  if (!target)
    return nullptr;
  TargetOptions options;
  // The pass reads the comments: the backend's on loops and registers, and its own on markers.
  options.MCOptions.AsmVerbose = true;
  options.DisableIntegratedAS = true;
  CodeGenOptLevel effort = level == OptimizationLevel::O0   ? CodeGenOptLevel::None
                           : level == OptimizationLevel::O1 ? CodeGenOptLevel::Less
                           : level == OptimizationLevel::O3 ? CodeGenOptLevel::Aggressive
                                                            : CodeGenOptLevel::Default;
  return std::unique_ptr<TargetMachine>(
      target->createTargetMachine(module.getTargetTriple(), processor, "", options, Reloc::PIC_, std::nullopt, effort));
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

// `sqtt cc` looks for the version's text in the file, to tell which LLVM a plugin is for without loading it.
__attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo() {
  PassPluginLibraryInfo info = {};
  info.APIVersion = LLVM_PLUGIN_API_VERSION;
  info.PluginName = "sqtt";
  info.PluginVersion = "sqtt-shim-llvm=" LLVM_VERSION_STRING;
  info.RegisterPassBuilderCallbacks = registerCallbacks;
  return info;
}

// The copy has a context of its own, so nothing that is done to it reaches the compiler's remarks or the module.
LLVMModuleRef sqtt_copy_module(LLVMModuleRef module) {
  SmallString<0> bitcode;
  raw_svector_ostream stream(bitcode);
  // Passes visit users in the order of their lists, so only with that order does the copy compile to the same code.
  WriteBitcodeToFile(*unwrap(module), stream, /*ShouldPreserveUseListOrder=*/true);
  auto context = std::make_unique<LLVMContext>();
  context->setDiagnosticHandler(std::make_unique<Silence>());
  Expected<std::unique_ptr<Module>> copy = parseBitcodeFile(MemoryBufferRef(bitcode, "copy"), *context);
  if (!copy) {
    consumeError(copy.takeError());
    return nullptr;
  }
  (void)context.release(); // NOLINT(bugprone-unused-return-value): the module leads to it.
  return wrap(copy->release());
}

// A context deletes its modules.
void sqtt_dispose_copy(LLVMModuleRef copy) { delete &unwrap(copy)->getContext(); }

// The compiler's own PassBuilder would also run its sanitizers, coverage and other plugins.
void sqtt_optimise(LLVMModuleRef copy, const OptimizationLevel *level, Text processor) {
  std::unique_ptr<TargetMachine> machine = machineFor(*unwrap(copy), *level, processor);
  PipelineTuningOptions tuning;
  // As clang sets them.
  tuning.LoopUnrolling = tuning.LoopInterleaving = tuning.LoopVectorization = tuning.SLPVectorization =
      *level != OptimizationLevel::O0 && *level != OptimizationLevel::O1;
  PassBuilder builder(machine.get(), tuning);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(*level).run(*unwrap(copy), modules);
}

// Calls `take` unless this compiler has no backend for the module.
void sqtt_assemble(LLVMModuleRef copy, const OptimizationLevel *level, Text processor, void (*take)(void *, Text),
                   void *taker) {
  std::unique_ptr<TargetMachine> machine = machineFor(*unwrap(copy), *level, processor);
  SmallString<0> assembly;
  raw_svector_ostream stream(assembly);
  {
    legacy::PassManager passes;
    if (!machine || machine->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::AssemblyFile))
      return;
    passes.run(*unwrap(copy));
  }
  take(taker, {assembly.data(), assembly.size()});
}

void sqtt_module_error(LLVMModuleRef module, Text text) {
  unwrap(module)->getContext().emitError(StringRef(text));
}

void sqtt_instruction_error(LLVMValueRef at, Text text) {
  auto *instruction = unwrap<Instruction>(at);
  instruction->getContext().diagnose(
      DiagnosticInfoUnsupported(*instruction->getFunction(), StringRef(text), instruction->getDebugLoc()));
}

void sqtt_erase_named_metadata(LLVMModuleRef module, Text name) {
  if (NamedMDNode *node = unwrap(module)->getNamedMetadata(StringRef(name)))
    node->eraseFromParent();
}

void sqtt_strip_debug_info(LLVMValueRef function) { stripDebugInfo(*unwrap<Function>(function)); }

LLVMBasicBlockRef sqtt_split_block(LLVMValueRef before) {
  auto *instruction = unwrap<Instruction>(before);
  return wrap(instruction->getParent()->splitBasicBlock(instruction->getIterator()));
}

bool sqtt_inline_call(LLVMValueRef call) {
  InlineFunctionInfo info;
  return InlineFunction(*unwrap<CallBase>(call), info).isSuccess();
}

LLVMValueRef sqtt_clone_function(LLVMValueRef function) {
  ValueToValueMapTy copies;
  Function *clone = CloneFunction(unwrap<Function>(function), copies);
  clone->setLinkage(GlobalValue::InternalLinkage);
  clone->setComdat(nullptr);
  return wrap(clone);
}

// The function loses its debug information, so that its clone alone stands for it there.
void sqtt_forward_to_clone(LLVMValueRef original, LLVMValueRef clone) {
  Function *function = unwrap<Function>(original);
  GlobalValue::LinkageTypes linkage = function->getLinkage();
  function->deleteBody();
  function->setLinkage(linkage);
  IRBuilder<> builder(BasicBlock::Create(function->getContext(), "", function));
  CallInst *call = builder.CreateCall(unwrap<Function>(clone), SmallVector<Value *>(make_pointer_range(function->args())));
  call->setCallingConv(function->getCallingConv());
  call->setAttributes(function->getAttributes().removeFnAttributes(function->getContext()));
  if (call->getType()->isVoidTy())
    builder.CreateRetVoid();
  else
    builder.CreateRet(call);
}

void sqtt_change_to_call(LLVMValueRef invoke) {
  BasicBlock *next = unwrap<InvokeInst>(invoke)->getNormalDest();
  changeToCall(unwrap<InvokeInst>(invoke));
  MergeBlockIntoPredecessor(next);
}

// Lists what runs from `first` to a return or resume, which comes last, if constants decide every branch on the way and
// there is room. Phis, branches and the comparisons that decide them are left out. Gives the length, or 0.
size_t sqtt_path_out(LLVMValueRef first, LLVMBasicBlockRef cameFrom, LLVMValueRef *path, size_t room,
                     LLVMValueRef *result) {
  SmallDenseMap<Value *, Value *> known;
  auto resolved = [&](Value *value) { return known.count(value) ? known.lookup(value) : value; };
  auto constant = [&](Instruction *user, unsigned index) { return dyn_cast<Constant>(resolved(user->getOperand(index))); };
  SmallPtrSet<BasicBlock *, 8> seen;
  BasicBlock *previous = unwrap(cameFrom);
  size_t length = 0;
  for (auto *at = unwrap<Instruction>(first); length < room;) {
    if (isa<ReturnInst, ResumeInst>(at)) {
      *result = at->getNumOperands() && !isa<UndefValue>(resolved(at->getOperand(0))) ? wrap(resolved(at->getOperand(0))) : nullptr;
      path[length] = wrap(at);
      return length + 1;
    }
    if (at->isTerminator()) {
      bool branches = isBranch(at);
      auto *choice = (branches || isa<SwitchInst>(at)) ? dyn_cast_or_null<ConstantInt>(constant(at, 0)) : nullptr;
      BasicBlock *next = nullptr;
      if (branches && (choice || at->getNumSuccessors() == 1))
        next = at->getSuccessor(choice && choice->isZero());
      else if (choice)
        next = cast<SwitchInst>(at)->findCaseValue(choice)->getCaseSuccessor();
      if (!next || !seen.insert(next).second)
        return 0;
      previous = at->getParent();
      at = &next->front();
      continue;
    }
    auto *comparison = dyn_cast<ICmpInst>(at);
    if (auto *phi = dyn_cast<PHINode>(at)) {
      Value *incoming = resolved(phi->getIncomingValueForBlock(previous));
      known[at] = incoming;
    } else if (comparison && isa_and_nonnull<ConstantInt>(constant(at, 0)) && isa_and_nonnull<ConstantInt>(constant(at, 1))) {
      Value *outcome = ConstantFoldCompareInstOperands(comparison->getPredicate(), constant(at, 0), constant(at, 1),
                                                       at->getModule()->getDataLayout());
      known[at] = outcome;
    } else {
      path[length++] = wrap(at);
    }
    at = at->getNextNode();
  }
  return 0;
}

// The two-way branch that is the only way into `block`, or null.
LLVMValueRef sqtt_branch_into(LLVMBasicBlockRef block) {
  BasicBlock *before = unwrap(block)->getSinglePredecessor();
  Instruction *end = before ? before->getTerminator() : nullptr;
  return end && isBranch(end) && end->getNumSuccessors() == 2 ? wrap(end) : nullptr;
}

void sqtt_bypass_empty_block(LLVMBasicBlockRef block) { TryToSimplifyUncondBranchFromEmptyBlock(unwrap(block)); }

bool sqtt_is_pure(LLVMValueRef at) {
  return !unwrap<Instruction>(at)->mayHaveSideEffects() && !unwrap<Instruction>(at)->mayReadFromMemory();
}

bool sqtt_is_accumulation(LLVMValueRef at) {
  return unwrap<Instruction>(at)->isAssociative() && unwrap<Instruction>(at)->isCommutative();
}

Text sqtt_constant_string(LLVMValueRef pointer) {
  StringRef text;
  if (!getConstantStringInfo(unwrap(pointer)->stripPointerCasts(), text))
    return {nullptr, 0};
  return {text.empty() ? "" : text.data(), text.size()};
}

uint64_t sqtt_store_size(LLVMValueRef at, LLVMValueRef value) {
  Type *type = unwrap(value)->getType();
  const DataLayout &layout = unwrap<Instruction>(at)->getModule()->getDataLayout();
  return type->isSized() ? layout.getTypeStoreSize(type).getKnownMinValue() : 0;
}

LLVMValueRef sqtt_build_workgroup_fence(LLVMBuilderRef builder) {
  SyncScope::ID scope = unwrap(builder)->getContext().getOrInsertSyncScopeID("workgroup");
  return wrap(unwrap(builder)->CreateFence(AtomicOrdering::AcquireRelease, scope));
}

// Dominators and loops are computed once for all the groups of a function.
void sqtt_common_dominators(LLVMBasicBlockRef *blocks, const size_t *groupSizes, size_t groups, LLVMBasicBlockRef *out) {
  DominatorTree dominators(*unwrap(blocks[0])->getParent());
  LoopInfo loops(dominators);
  for (size_t index = 0; index < groups; blocks += groupSizes[index++]) {
    ArrayRef<LLVMBasicBlockRef> group(blocks, groupSizes[index]);
    BasicBlock *common = unwrap(group.front());
    for (LLVMBasicBlockRef block : group)
      common = dominators.findNearestCommonDominator(common, unwrap(block));
    while (Loop *loop = loops.getLoopFor(common)) {
      if (all_of(group, [&](LLVMBasicBlockRef block) { return loop->contains(unwrap(block)); }))
        break;
      common = dominators.getNode(loop->getHeader())->getIDom()->getBlock();
    }
    out[index] = wrap(common);
  }
}

bool sqtt_option_was_given(Text name) {
  cl::Option *option = cl::getRegisteredOptions().lookup(StringRef(name));
  return option && option->getNumOccurrences() > 0;
}

Text sqtt_flag_value(Text name) {
  for (cl::opt<std::string> &flag : flags)
    if (flag.ArgStr == StringRef(name) && flag.getNumOccurrences() > 0)
      return {flag.getValue().data(), flag.getValue().size()};
  return {nullptr, 0};
}

#ifdef SQTT_OWN_C_API
// inkwell refers to these where it drops a module, which the pass never does. They are not in Core.cpp.o.
void LLVMDisposeExecutionEngine(struct LLVMOpaqueExecutionEngine *) {}
void LLVMDisposeTargetData(struct LLVMOpaqueTargetData *) {}
#endif

} // extern "C"
#pragma GCC visibility pop
