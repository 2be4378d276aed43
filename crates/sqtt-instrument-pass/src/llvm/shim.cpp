// What LLVM's C API lacks: a place in the pass pipeline, and a few utilities. shim.rs declares these functions.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include SQTT_PLUGIN_HEADER

using namespace llvm;

// As `Stage` in lib.rs.
enum class Stage : uint32_t { Early, Late, Link };

extern "C" bool sqtt_run(LLVMModuleRef module, Stage stage, bool partOfLto);

namespace {

struct SqttPass : PassInfoMixin<SqttPass> {
  Stage stage;
  bool partOfLto;

  SqttPass(Stage stage, bool partOfLto = false) : stage(stage), partOfLto(partOfLto) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    return sqtt_run(wrap(&module), stage, partOfLto) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

// Callbacks are told the LTO phase only since LLVM 20.
auto add(Stage stage) {
  return [stage](ModulePassManager &passes, OptimizationLevel, auto... phase) {
    passes.addPass(SqttPass(stage, (... || (phase != ThinOrFullLTOPhase::None))));
  };
}

} // namespace

extern "C" {

// entry.rs returns this struct, and a larger one than the caller expects would overrun its stack.
static_assert(sizeof(PassPluginLibraryInfo) == (LLVM_PLUGIN_API_VERSION == 1 ? 4 : 5) * sizeof(void *));

void sqtt_register(PassBuilder &builder) {
  builder.registerPipelineEarlySimplificationEPCallback(add(Stage::Early));
  builder.registerOptimizerLastEPCallback(add(Stage::Late));
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(add(Stage::Early));
  builder.registerFullLinkTimeOptimizationLastEPCallback(add(Stage::Link));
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

void sqtt_module_error(LLVMModuleRef module, const char *text, size_t size) {
  unwrap(module)->getContext().emitError(StringRef(text, size));
}

void sqtt_instruction_error(LLVMValueRef at, const char *text, size_t size) {
  auto *instruction = unwrap<Instruction>(at);
  instruction->getContext().diagnose(
      DiagnosticInfoUnsupported(*instruction->getFunction(), StringRef(text, size), instruction->getDebugLoc()));
}

void sqtt_erase_named_metadata(LLVMModuleRef module, const char *name, size_t size) {
  if (NamedMDNode *node = unwrap(module)->getNamedMetadata(StringRef(name, size)))
    node->eraseFromParent();
}

// The C API cannot hold a node of one constant: it turns it into the bare constant, which corrupts what it is attached to.
void sqtt_attach_number(LLVMValueRef function, unsigned kind, LLVMValueRef number) {
  Metadata *field = ConstantAsMetadata::get(unwrap<Constant>(number));
  unwrap<Function>(function)->setMetadata(kind, MDNode::get(unwrap(function)->getContext(), field));
}

uint32_t sqtt_detach_number(LLVMValueRef function, unsigned kind) {
  MDNode *node = unwrap<Function>(function)->getMetadata(kind);
  auto *number = node && node->getNumOperands() ? mdconst::dyn_extract_or_null<ConstantInt>(node->getOperand(0)) : nullptr;
  unwrap<Function>(function)->eraseMetadata(kind);
  return number ? number->getLimitedValue(UINT32_MAX) : 0;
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

const char *sqtt_constant_string(LLVMValueRef pointer, size_t *size) {
  StringRef text;
  if (!getConstantStringInfo(unwrap(pointer)->stripPointerCasts(), text))
    return nullptr;
  *size = text.size();
  return text.empty() ? "" : text.data();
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

bool sqtt_option_was_given(const char *name, size_t size) {
  cl::Option *option = cl::getRegisteredOptions().lookup(StringRef(name, size));
  return option && option->getNumOccurrences() > 0;
}

// inkwell refers to these where it drops a module, which the plugin never does. A statically linked compiler lacks them.
void LLVMDisposeExecutionEngine(struct LLVMOpaqueExecutionEngine *) {}
void LLVMDisposeTargetData(struct LLVMOpaqueTargetData *) {}

} // extern "C"
