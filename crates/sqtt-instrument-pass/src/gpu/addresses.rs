//! Memory operations, and the traces of `SQTT_TRACE_ADDRESSES`, laid out as `marker_format::address` reads them.

use inkwell::{
    IntPredicate,
    basic_block::BasicBlock,
    values::{BasicValueEnum, FunctionValue, InstructionValue, IntValue},
};
use marker_format::{
    Marker, MarkerId, MarkerKind, Word,
    address::{Access, AddressTrace, Space},
};

use super::{emit::Writer, text};
use crate::{
    llvm::{Emitter, FunctionExt, InstructionExt, Op, Result, Value, shim},
    plan::config::Traced,
    survey::{self, LDS, SCRATCH},
};

const FLAT: u32 = 0;
const GLOBAL: u32 = 1;

/// An instruction that reads or writes memory other than the stack.
#[derive(Clone, Copy)]
pub struct MemoryOperation<'c> {
    pub space: Space,
    pub access: Access,
    /// The operand with the pointer, the buffer's descriptor or the lane index. `None` if a trace has no layout for it.
    address: Option<u32>,
    /// What is moved.
    value: Value<'c>,
}

impl<'c> MemoryOperation<'c> {
    pub fn read(at: InstructionValue<'c>) -> Option<Self> {
        let (access, address, value) = match at.opcode() {
            Op::Load => (Access::Load, 0, Value::of(at)),
            Op::Store => (Access::Store, 1, at.operand(0)),
            Op::AtomicRMW | Op::AtomicCmpXchg => (Access::Atomic, 0, at.operand(1)),
            _ => return Self::read_intrinsic(at, at.intrinsic()?.strip_prefix("amdgcn.")?),
        };
        let (space, address) = match at.operand(address).address_space()? {
            SCRATCH => return None,
            // Unoptimised code reaches its local variables through flat pointers.
            FLAT if survey::is_on_stack(at.operand(address)) => return None,
            FLAT | GLOBAL => (Space::Global, Some(address)),
            LDS => (Space::Lds, Some(address)),
            _ => (Space::Global, None),
        };
        Some(Self { space, access, address, value })
    }

    fn read_intrinsic(at: InstructionValue<'c>, name: &str) -> Option<Self> {
        let (space, operation) = match name.split_once('.')? {
            ("ds", operation) => (Space::Lanes, operation),
            ("raw", rest) => (Space::Buffer, rest.split_once("buffer.")?.1),
            ("struct", rest) => (Space::StructBuffer, rest.split_once("buffer.")?.1),
            _ => return None,
        };
        let words: Vec<_> = operation.split('.').collect();
        let (access, address) = match (space, &words[..]) {
            (Space::Lanes, ["bpermute", ..]) => (Access::Load, Some(0)),
            (Space::Lanes, ["permute", ..]) => (Access::Store, Some(0)),
            (Space::Lanes, _) => return None,
            (_, ["load", ..]) => (Access::Load, Some(0).filter(|_| !words.contains(&"lds"))),
            (_, ["store", ..]) => (Access::Store, Some(1)),
            (_, ["atomic", "cmpswap", ..]) => (Access::Atomic, Some(2)),
            (_, ["atomic", ..]) => (Access::Atomic, Some(1)),
            _ => return None,
        };
        Some(Self { space, access, address, value: if access == Access::Load { Value::of(at) } else { at.operand(0) } })
    }
}

/// An operation whose addresses are traced.
pub struct TracedAccess<'c> {
    pub at: InstructionValue<'c>,
    pub layout: AddressTrace,
    /// What each lane moves.
    pub bytes: Option<u32>,
    address: u32,
}

pub fn find<'c>(function: FunctionValue<'c>, traced: Traced, lanes: impl FnOnce() -> u32) -> Vec<TracedAccess<'c>> {
    if traced == Traced::default() {
        return Vec::new();
    }
    let lanes = lanes();
    let describe = |at| {
        let MemoryOperation { space, access, address, value } = MemoryOperation::read(at)?;
        let wanted = if matches!(space, Space::Lds | Space::Lanes) { traced.lds } else { traced.memory };
        let (layout, address) = (AddressTrace { space, access, lanes }, address.filter(|_| wanted)?);
        Some(TracedAccess { at, layout, bytes: shim::store_size(at, value), address })
    };
    function.instructions().filter_map(describe).collect()
}

impl<'c> TracedAccess<'c> {
    pub fn marker(&self) -> Marker {
        let chain = self.at.sources().collect::<Vec<_>>().join(" -> ");
        Marker {
            kind: MarkerKind::Point,
            name: self.layout.name().expect("no operation is an atomic among lanes").into(),
            source: Some(chain).filter(|chain| !chain.is_empty()),
            payload_words: self.layout.payload_words(),
        }
    }

    /// Emits the trace in front of the operation.
    ///
    /// The loop over lanes is IR and not assembly, so that the backend sees to the hazards of `v_readlane`.
    pub fn emit(&self, writer: &Writer<'_, 'c>, id: MarkerId) -> Result {
        let (emit, builder) = (writer.emit, &writer.emit.builder);
        let head = self.at.get_parent().expect("it is in a block");
        let rest = shim::split_block(self.at);
        let old_branch = head.get_terminator().expect("splitting leaves a branch");
        let trace = emit.context.insert_basic_block_after(head, "sqtt.trace");
        emit.before(old_branch);
        match writer.is_admitted()? {
            Some(admitted) => builder.build_conditional_branch(admitted, trace, rest)?,
            None => builder.build_unconditional_branch(trace)?,
        };
        old_branch.erase_from_basic_block();

        builder.position_at_end(trace);
        let (shared, passes) = self.words(emit)?;
        let shared = shared.into_iter().map(|word| writer.first_lane(word)).collect::<Result<Vec<_>>>()?;
        let dialect = writer.dialect;
        let exec = dialect.payload("exec_lo") + &dialect.payload(if self.layout.lanes == 64 { "exec_hi" } else { "0" });
        writer.hold_before()?;
        writer.assembly(dialect.listed(Word::point(id), false) + &exec, None, None)?;
        shared.into_iter().try_for_each(|word| write_payload(writer, word))?;
        passes.iter().try_fold(trace, |block, words| self.write_lanes(writer, block, words))?;
        writer.hold_after()?;
        builder.build_unconditional_branch(rest).map(drop)
    }

    /// The words that all lanes share, and for each pass over the lanes the words of one lane.
    fn words(&self, emit: &Emitter<'_, 'c>) -> Result<(Vec<IntValue<'c>>, Vec<Vec<IntValue<'c>>>)> {
        let operand = |offset| self.at.operand(self.address + offset).basic();
        let int = |offset| operand(offset).into_int_value();
        let word = |index| word_of(emit, operand(0), index);
        Ok(match self.layout.space {
            Space::Global => (vec![], vec![vec![word(0)?, word(1)?]]),
            Space::Lds => (vec![], vec![vec![word(0)?]]),
            Space::Lanes => (vec![], vec![vec![int(0)]]),
            Space::Buffer => (vec![word(0)?, word(1)?, int(2)], vec![vec![int(1)]]),
            Space::StructBuffer => (vec![word(0)?, word(1)?, int(3)], vec![vec![int(2)], vec![int(1)]]),
        })
    }

    /// Ends `block` with a loop that writes `words` of each lane, and goes on in the block that is returned.
    fn write_lanes(
        &self,
        writer: &Writer<'_, 'c>,
        block: BasicBlock<'c>,
        words: &[IntValue<'c>],
    ) -> Result<BasicBlock<'c>> {
        let (emit, builder) = (writer.emit, &writer.emit.builder);
        let body = emit.context.insert_basic_block_after(block, "sqtt.lane");
        let done = emit.context.insert_basic_block_after(body, "sqtt.lanes.done");
        builder.build_unconditional_branch(body)?;
        builder.position_at_end(body);
        let counter = builder.build_phi(emit.context.i32_type(), "")?;
        let lane = counter.as_basic_value().into_int_value();
        for &word in words {
            write_payload(
                writer,
                emit.int_intrinsic("llvm.amdgcn.readlane", &[word.get_type().into()], &[word.into(), lane.into()])?,
            )?;
        }
        let next = builder.build_int_add(lane, emit.int(1), "")?;
        counter.add_incoming(&[(&emit.int(0), block), (&next, body)]);
        builder.build_conditional_branch(
            builder.build_int_compare(IntPredicate::EQ, next, emit.int(self.layout.lanes), "")?,
            done,
            body,
        )?;
        builder.position_at_end(done);
        Ok(done)
    }
}

fn write_payload<'c>(writer: &Writer<'_, 'c>, word: IntValue<'c>) -> Result {
    writer.assembly(writer.dialect.payload(text::DATA), None, Some(word))
}

/// The 32-bit word `index` of a pointer or a buffer's descriptor.
fn word_of<'c>(emit: &Emitter<'_, 'c>, address: BasicValueEnum<'c>, index: u32) -> Result<IntValue<'c>> {
    let builder = &emit.builder;
    if let BasicValueEnum::VectorValue(descriptor) = address {
        return Ok(builder.build_extract_element(descriptor, emit.int(index), "")?.into_int_value());
    }
    let long = emit.context.i64_type();
    let bits = builder.build_ptr_to_int(address.into_pointer_value(), long, "")?;
    let shifted = builder.build_right_shift(bits, long.const_int(32 * u64::from(index), false), false, "")?;
    builder.build_int_truncate(shifted, emit.context.i32_type(), "")
}
