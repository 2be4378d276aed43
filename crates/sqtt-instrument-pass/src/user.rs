//! The markers that users write: calls that a marker header leaves for the plugin, and the trace intrinsics.

mod operand;

use inkwell::{
    module::Module,
    values::{FunctionValue, InstructionValue},
};
use marker_format::{Marker, MarkerKind, Word};
use rustc_hash::FxHashSet;

use crate::{
    Unit,
    ledger::Ledger,
    llvm::{self, FunctionExt, InstructionExt, Op, Result, Value, shim},
    placeholder::{self, NUMERIC},
    survey,
};

/// How many functions a name may be passed through. It bounds the inlining of those that call each other.
const FORWARDING_LIMIT: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Request {
    Enter,
    Exit,
    Point,
    Data,
    /// The argument is a whole marker word.
    Numeric,
}

/// Each is declared and never defined, so a build that forgets the plugin fails to link.
const REQUESTS: [(&str, Request); 11] = [
    ("__sqtt_named_marker_enter", Request::Enter),
    ("__sqtt_named_marker_exit", Request::Exit),
    ("__sqtt_named_marker_point", Request::Point),
    ("__sqtt_named_marker_data", Request::Data),
    ("sqtt_marker_enter", Request::Enter),
    ("sqtt_marker_exit", Request::Exit),
    ("sqtt_marker_point", Request::Point),
    ("sqtt_marker_data", Request::Data),
    ("__sqtt_numeric_marker", Request::Numeric),
    ("llvm.amdgcn.s.ttracedata", Request::Numeric),
    ("llvm.amdgcn.s.ttracedata.imm", Request::Numeric),
];

fn request(call: InstructionValue<'_>) -> Option<Request> {
    let callee = call.callee().filter(|callee| call.opcode() == Op::Call && !callee.has_body())?;
    let name = callee.name();
    let &(_, request) = REQUESTS.iter().find(|(known, _)| *known == name)?;
    let arguments = call.call_site()?.count_arguments();
    let is_integer = |index| index < arguments && call.operand(index).is_integer();
    match request {
        Request::Exit => true,
        Request::Enter | Request::Point => arguments > 0,
        Request::Data => is_integer(1),
        Request::Numeric => is_integer(0),
    }
    .then_some(request)
}

fn declarations<'c>(module: &Module<'c>) -> impl Iterator<Item = FunctionValue<'c>> {
    REQUESTS.iter().filter_map(|(name, _)| module.get_function(name)).filter(|function| !function.has_body())
}

/// The functions that hold a marker of the user's.
pub fn holders<'c>(module: &Module<'c>) -> FxHashSet<FunctionValue<'c>> {
    declarations(module).flat_map(FunctionExt::calls).map(InstructionExt::function).collect()
}

/// In program order, on which IDs depend.
fn markers<'c>(module: &Module<'c>) -> Vec<(InstructionValue<'c>, Request)> {
    let holders = holders(module);
    let functions = llvm::definitions(module).filter(|function| holders.contains(function));
    functions.flat_map(FunctionExt::instructions).filter_map(|call| Some((call, request(call)?))).collect()
}

/// Leaves a copy of the module as it would be with markers turned off.
pub fn erase_markers(module: &Module<'_>) {
    markers(module).into_iter().for_each(|(call, _)| call.erase_from_basic_block());
}

pub fn is_marker(call: InstructionValue<'_>) -> bool {
    request(call).is_some()
}

/// The flags of the user's marker `call`. A number whose flags are unknown counts as a point.
pub fn flags(call: InstructionValue<'_>) -> Option<Word> {
    Some(match request(call)? {
        Request::Enter => Word::enter(NUMERIC),
        Request::Exit => Word::EXIT,
        Request::Point | Request::Data => Word::point(NUMERIC),
        Request::Numeric => Word { id: NUMERIC, ..Word::from_bits(operand::known_bits(call.operand(0)).ones) },
    })
}

/// Inlines the functions of a marker header, ours or AMD's, so that markers have the user's line and function.
pub fn inline_header(module: &Module<'_>) {
    for _ in 0..FORWARDING_LIMIT {
        let holders = holders(module);
        let in_header = |function: &FunctionValue<'_>| {
            holders.contains(function) && function.has("alwaysinline") && function.name().contains("sqtt_marker_")
        };
        let wrappers: Vec<_> = llvm::definitions(module).filter(in_header).collect();
        wrappers.iter().copied().for_each(shim::strip_debug_info);
        if !inline_everywhere(wrappers) {
            break;
        }
    }
}

/// Says whether any call was inlined.
fn inline_everywhere(functions: Vec<FunctionValue<'_>>) -> bool {
    let mut inlined = false;
    for function in functions {
        for call in function.calls().into_iter().filter(|call| call.function() != function) {
            inlined |= shim::inline_call(call);
        }
        if survey::is_discardable(function) {
            function.erase_if_unused();
        }
    }
    inlined
}

/// Makes a placeholder of each marker whose name is known by now.
///
/// A function that passes its parameter on as a name is inlined to find that name, unless it is `noinline`. No other is.
pub fn resolve<'c>(unit: &Unit<'_, 'c>, ledger: &mut Ledger) -> Result {
    for round in 0.. {
        let mut forwarders = Vec::new();
        for (call, request) in markers(unit.module) {
            if replace(unit, ledger, call, request)? {
                call.erase_from_basic_block();
            } else if operand::origin(call.operand(0)).is_parameter() && !survey::stays_out_of_line(call.function()) {
                forwarders.push(call.function());
            }
        }
        forwarders.dedup();
        if round == FORWARDING_LIMIT || !inline_everywhere(forwarders) {
            break;
        }
    }
    declarations(unit.module).for_each(FunctionExt::erase_if_unused);
    Ok(())
}

/// Says whether a placeholder now stands in front of `call`.
fn replace<'c>(unit: &Unit<'_, 'c>, ledger: &mut Ledger, call: InstructionValue<'c>, request: Request) -> Result<bool> {
    let emit = unit.emit.before(call);
    let word_sized = |value: Value<'c>| {
        emit.builder.build_int_cast_sign_flag(value.basic().into_int_value(), emit.context.i32_type(), false, "")
    };
    let mut word = flags(call).expect("it is a marker");
    let data = match request {
        Request::Exit => None,
        Request::Numeric => match operand::known_bits(call.operand(0)).constant() {
            // The hardware keeps eight bits of an immediate.
            Some(bits) if call.intrinsic().is_some_and(|name| name.ends_with(".imm")) => Some(emit.int(bits & 0xff)),
            Some(bits) => Some(emit.int(bits)),
            None => Some(word_sized(call.operand(0))?),
        },
        Request::Enter | Request::Point | Request::Data => {
            let Some(name) = name(call).filter(|name| !name.is_empty()) else { return Ok(false) };
            let kind = if request == Request::Enter { MarkerKind::Scope } else { MarkerKind::Point };
            let payload_words = u32::from(request == Request::Data);
            word.id = ledger.name(Marker { kind, name, source: call.sources().next(), payload_words });
            (request == Request::Data).then(|| word_sized(call.operand(1))).transpose()?
        }
    };
    placeholder::insert(unit, call, word, data)?;
    Ok(true)
}

fn name(call: InstructionValue<'_>) -> Option<String> {
    shim::constant_string(operand::origin(call.operand(0)))
}

/// Reports the markers that [`resolve`] had to leave, once the optimiser has had its chance.
pub fn reject_unresolved(module: &Module<'_>) {
    for (call, _) in markers(module) {
        let cause = match name(call) {
            Some(_) => "a marker's name must not be empty",
            None if operand::origin(call.operand(0)).is_parameter() => {
                "a marker's name must be a constant string; a function that takes it as a parameter must be \
                 static or inline, and not noinline"
            }
            None => "a marker's name must be a constant string",
        };
        let hint =
            if call.sources().next().is_some() { "" } else { " (compile with -gline-tables-only to see the line)" };
        shim::error_at(call, &format!("{cause}{hint}"));
        call.erase_from_basic_block();
    }
}
