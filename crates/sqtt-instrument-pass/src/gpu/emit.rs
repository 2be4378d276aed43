//! Emitting a marker: its assembly, the test of whether this wave writes it, and what holds it in place.

use inkwell::{
    IntPredicate,
    attributes::{Attribute, AttributeLoc},
    values::{BasicMetadataValueEnum, FunctionValue, InstructionValue, IntValue},
};
use marker_format::Word;

use super::{
    leader::Leader,
    text::{self, Dialect},
};
use crate::{
    Unit,
    llvm::{Emitter, FunctionExt, Result, Value, shim},
    plan::{config::Boundary, target},
};

/// What a marker writes.
pub enum Mark<'c> {
    /// A word of ours, and its payload.
    Listed(Word, Option<IntValue<'c>>),
    /// A word of the user's.
    Numeric(IntValue<'c>),
}

/// Emits the markers of one function.
pub struct Writer<'u, 'c> {
    pub emit: &'u Emitter<'u, 'c>,
    pub dialect: Dialect,
    boundary: Boundary,
    /// All ones in the waves that `SQTT_SCOPE_*` admits and zero in the others; `None` if it admits all.
    admitted: Option<IntValue<'c>>,
}

impl<'u, 'c> Writer<'u, 'c> {
    /// Finds out once, at the start of `function`, where the wave runs.
    pub fn new(unit: &'u Unit<'_, 'c>, dialect: Dialect, function: FunctionValue<'c>) -> Result<Self> {
        let emit = unit.emit.before(function.body_start());
        let mut in_sign_bit = None;
        for (field, mask) in target::tests(dialect.generation, unit.config.masks) {
            let place = emit.int_intrinsic("llvm.amdgcn.s.getreg", &[], &[emit.int(field.operand()).into()])?;
            let shifted = emit.builder.build_left_shift(emit.int(mask.reverse_bits()), place, "")?;
            in_sign_bit = Some(in_sign_bit.map_or(Ok(shifted), |others| emit.builder.build_and(others, shifted, ""))?);
        }
        let spread = |bits| emit.builder.build_right_shift(bits, emit.int(31), true, "sqtt.admitted");
        Ok(Self { emit, dialect, boundary: unit.config.boundary, admitted: in_sign_bit.map(spread).transpose()? })
    }

    /// Emits a whole marker in front of `before`. Given a leader, it is written only where that lane passes.
    pub fn mark(&self, before: InstructionValue<'c>, mark: Mark<'c>, leader: Option<Leader<'c>>) -> Result {
        let emit = self.emit.before(leader.and_then(Leader::branch).unwrap_or(before));
        let gate = match leader {
            Some(leader) => {
                let otherwise = emit.int(0);
                let gate = emit.builder.build_select(
                    leader.passes(emit)?,
                    self.admitted.unwrap_or(emit.int(u32::MAX)),
                    otherwise,
                    "",
                )?;
                Some(self.first_lane(gate.into_int_value())?)
            }
            None => self.admitted,
        };
        let constant = |value| Value::of(value).constant();
        let (body, data) = match mark {
            Mark::Listed(word, None) => (self.dialect.listed(word, gate.is_some()), None),
            Mark::Listed(word, Some(data)) => {
                let operand = constant(data).map_or(text::DATA.to_owned(), |data| data.to_string());
                (self.dialect.listed(word, gate.is_some()) + &self.dialect.payload(&operand), Some(data))
            }
            Mark::Numeric(word) => (self.dialect.numeric(constant(word), gate.is_some()), Some(word)),
        };
        let data = data.filter(|&data| constant(data).is_none()).map(|data| self.first_lane(data)).transpose()?;
        self.hold_before()?;
        self.assembly(body, gate, data)?;
        self.hold_after()
    }

    /// True in the waves that write markers; `None` if all do.
    pub fn is_admitted(&self) -> Result<Option<IntValue<'c>>> {
        let test = |admitted| self.emit.builder.build_int_compare(IntPredicate::NE, admitted, self.emit.int(0), "");
        self.admitted.map(test).transpose()
    }

    /// `value` in a scalar register.
    pub fn first_lane(&self, value: IntValue<'c>) -> Result<IntValue<'c>> {
        self.emit.int_intrinsic("llvm.amdgcn.readfirstlane", &[value.get_type().into()], &[value.into()])
    }

    /// Emits `body` alone, which tests the `gate` if there is one. The operands must be the same in every lane.
    pub fn assembly(&self, body: String, gate: Option<IntValue<'c>>, data: Option<IntValue<'c>>) -> Result {
        let (emit, int) = (self.emit, self.emit.context.i32_type());
        let read_cycles =
            || emit.builder.build_int_truncate(emit.int_intrinsic("llvm.readcyclecounter", &[], &[])?, int, "");
        let operands = [gate, data, self.dialect.needs_cycles().then(read_cycles).transpose()?];

        // M0 is reserved, so LLVM takes it as an output and not as a clobber.
        let mut constraints = String::from("={m0}");
        constraints.extend(operands.map(|operand| if operand.is_some() { ",s" } else { ",i" }));
        constraints.extend((gate.is_some() || self.dialect.clock.is_some()).then_some(",~{scc}"));
        constraints.extend((self.boundary == Boundary::Clobber).then_some(",~{memory}"));
        let arguments: [BasicMetadataValueEnum; 3] = operands.map(|operand| operand.unwrap_or(emit.int(0)).into());
        let text = if gate.is_some() { body + text::SKIPPED + ":" } else { body };
        let call = emit.assembly(int.fn_type(&[int.into(); 3], false), text, constraints, &arguments)?;
        emit.pin(call, true);
        if self.boundary == Boundary::Clobber {
            call.remove_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id("memory"));
        }
        Ok(())
    }

    /// Keeps earlier instructions ahead of the marker that comes next.
    pub fn hold_before(&self) -> Result {
        self.stop_scheduler()?;
        self.fence();
        Ok(())
    }

    /// Keeps later instructions behind the marker just emitted.
    pub fn hold_after(&self) -> Result {
        self.fence();
        self.stop_scheduler()
    }

    fn stop_scheduler(&self) -> Result {
        self.emit.intrinsic("llvm.amdgcn.sched.barrier", &[], &[self.emit.int(0).into()]).map(drop)
    }

    /// The fence is for LDS only, since one for global memory would invalidate caches.
    fn fence(&self) {
        if self.boundary == Boundary::Fence {
            let context = self.emit.context;
            // The tag was renamed between LLVM 19 and 22, and each version ignores the other's.
            let tags = ["amdgpu-as", "amdgpu-synchronize-as"].map(|tag| {
                context
                    .metadata_node(&[context.metadata_string(tag).into(), context.metadata_string("local").into()])
                    .into()
            });
            let fence = shim::build_workgroup_fence(&self.emit.builder);
            fence.set_metadata(context.metadata_node(&tags), context.get_kind_id("mmra")).expect("it is a node");
        }
    }
}
