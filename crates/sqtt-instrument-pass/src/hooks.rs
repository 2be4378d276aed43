//! `no_instrument_function`.
//!
//! Clang leaves no sign of that attribute in the IR, except that such a function lacks the entry hook which
//! `-finstrument-functions` and its kin give to all others. `sqtt cc` asks for hooks just to see this.

use inkwell::{attributes::AttributeLoc, module::Module, values::FunctionValue};
use marker_format::options::BORROWED_HOOKS;
use rustc_hash::FxHashSet;

use crate::{
    llvm::{self, FunctionExt, InstructionExt},
    plan::filter,
};

const LATE_HOOK: &str = "instrument-function-entry-inlined";
/// What `-finstrument-function-entry-bare` has each function call.
const BARE_HOOK: &str = "__cyg_profile_func_enter_bare";
/// The call of `-finstrument-functions`, which is in place by now.
const EARLY_HOOK: &str = "__cyg_profile_func_enter";

/// The functions that have the attribute, as far as can be told. Removes the hooks that `sqtt cc` asked for.
pub fn opted_out<'c>(module: &Module<'c>) -> FxHashSet<FunctionValue<'c>> {
    let are_borrowed = std::env::var_os(BORROWED_HOOKS).is_some_and(|value| value == "1");
    let early_calls = module.get_function(EARLY_HOOK).map(FunctionExt::calls).unwrap_or_default();
    let mut hooked: FxHashSet<_> = early_calls.into_iter().map(InstructionExt::function).collect();
    for function in llvm::definitions(module) {
        let Some(hook) = function.setting(LATE_HOOK) else { continue };
        hooked.insert(function);
        if are_borrowed && hook == BARE_HOOK {
            function.remove_string_attribute(AttributeLoc::Function, LATE_HOOK);
        }
    }
    if hooked.is_empty() && !are_borrowed {
        return hooked;
    }
    let has_lines = llvm::definitions(module).any(|function| function.source().is_some());
    // Clang gives no hook to these either: device libraries, which it only links in, and lambdas outside any function.
    let never_has_hook = |function: FunctionValue<'c>| {
        let name = function.name();
        (has_lines && function.source().is_none())
            || (name.starts_with("_ZN") && filter::short(&name).ends_with("lambda"))
    };
    llvm::definitions(module).filter(|&function| !hooked.contains(&function) && !never_has_hook(function)).collect()
}
