//! Which unit of its SIMD an instruction holds, and when.

use std::hint::select_unpredictable;
use std::ops::Range;

use gpu_table::{Architecture, Class, Generation, Kind};
use schemars::JsonSchema;
use serde::Serialize;
use trace_decoder::{Category, Cycles, Row};

use crate::isa::Effect;

/// A part of a SIMD that takes instructions independently of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SimdUnit {
    /// The matrix unit.
    Matrix,
    /// The vector ALU.
    Valu,
    /// The port that issues to the local data share.
    Lds,
    /// The port that issues to vector memory.
    Vmem,
    /// Scalar arithmetic, scalar memory and branches.
    Scalar,
}

impl SimdUnit {
    /// Every unit, in the order of its number.
    pub const ALL: [SimdUnit; 5] = [Self::Matrix, Self::Valu, Self::Lds, Self::Vmem, Self::Scalar];

    /// The unit that instructions of `class` need. Waits, barriers and hints need none.
    #[inline]
    pub fn of(class: Class) -> Option<SimdUnit> {
        match class {
            Class::Matrix => Some(Self::Matrix),
            Class::Valu => Some(Self::Valu),
            Class::Lds => Some(Self::Lds),
            Class::Vmem => Some(Self::Vmem),
            Class::Smem | Class::Salu | Class::Branch => Some(Self::Scalar),
            Class::Wait | Class::Barrier | Class::Other => None,
        }
    }

    /// Its name in a sentence or a table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Matrix => "matrix",
            Self::Valu => "VALU",
            Self::Lds => "LDS",
            Self::Vmem => "VMEM",
            Self::Scalar => "scalar",
        }
    }
}

/// What follows from an instruction's text, read once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operation {
    /// The kind of work that it does.
    pub class: Class,
    pub(crate) effect: Effect,
    pub(crate) unit_cycles: UnitCycles,
}

/// For how long an instruction holds its unit: what its row shows, within these bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct UnitCycles {
    least: u16,
    most: u16,
}

impl Default for UnitCycles {
    fn default() -> UnitCycles {
        UnitCycles { least: 0, most: u16::MAX }
    }
}

impl UnitCycles {
    /// Whatever its row shows, which for a matrix operation may be only its issue.
    pub fn fixed(cycles: u32) -> UnitCycles {
        let cycles = cycles.try_into().unwrap_or(u16::MAX);
        UnitCycles { least: cycles, most: cycles }
    }

    #[inline(always)]
    pub fn of(self, row: &Row) -> u32 {
        row.duration.saturating_sub(row.stall).max(self.least.into()).min(self.most.into())
    }
}

impl Operation {
    /// The instruction with this text.
    pub fn new(text: &str, architecture: &Architecture) -> Operation {
        let generation = architecture.generation.unwrap_or(Generation::Gfx9);
        let kind = Kind::of(text);
        let untraced_cycles = architecture.matrix_cycles(text).filter(|_| generation < Generation::Gfx12);
        let unit_cycles = untraced_cycles.map(UnitCycles::fixed).unwrap_or_default();
        Operation { class: kind.class(), effect: Effect::of(kind, text, generation), unit_cycles }
    }

    /// An instruction whose code is missing. A matrix operation then passes for VALU work.
    pub fn of_category(category: Category) -> Operation {
        Operation::of_class(match category {
            Category::Valu => Class::Valu,
            Category::Lds => Class::Lds,
            Category::Vmem | Category::Flat | Category::Bvh => Class::Vmem,
            Category::Smem => Class::Smem,
            Category::Salu => Class::Salu,
            Category::Jump | Category::Next => Class::Branch,
            Category::Unknown | Category::Immediate | Category::Context | Category::Message => Class::Other,
        })
    }

    pub(crate) fn of_class(class: Class) -> Operation {
        Operation { class, ..Operation::default() }
    }

    /// The unit that it needs.
    #[inline]
    pub fn unit(&self) -> Option<SimdUnit> {
        SimdUnit::of(self.class)
    }

    /// The cycles for which it held that unit when it left `row`.
    #[inline]
    pub fn cycles(&self, row: &Row) -> u32 {
        self.unit_cycles.of(row)
    }
}

/// The units of one SIMD. Give it the operations of all the SIMD's waves in the order of their issue.
#[derive(Clone, Copy, Debug, Default)]
pub struct SimdUnits([Cycles; SimdUnit::ALL.len() + 1]);

impl SimdUnits {
    /// Instructions that need no unit share a spare one. In the order of issue they come at random, so a branch would
    /// cost more.
    #[inline(always)]
    pub(crate) fn index(unit: Option<SimdUnit>) -> usize {
        unit.map_or(SimdUnit::ALL.len(), |unit| unit as usize)
    }

    /// When the operations so far have all left `unit`.
    #[inline(always)]
    pub fn free_from(&self, unit: impl Into<Option<SimdUnit>>) -> Cycles {
        self.0[Self::index(unit.into())]
    }

    /// Gives `unit` to an operation, and returns the time that this adds to the unit's busy time.
    ///
    /// Matrix operations queue: each takes the unit at its issue or when the one before ends, whichever is later.
    /// The other units are pipelines, whose operations overlap.
    #[inline(always)]
    pub fn take(&mut self, unit: impl Into<Option<SimdUnit>>, issued: Cycles, cycles: u32) -> Range<Cycles> {
        let unit = unit.into();
        let free = &mut self.0[Self::index(unit)];
        let start = issued.max(*free);
        let queued = select_unpredictable(unit == Some(SimdUnit::Matrix), cycles, 0);
        *free = (issued + cycles.into()).max(*free + queued.into());
        start..*free
    }
}
