//! What all waves of one GPU trace use.

use capture::{CodeMap, OpenTrace, diagnosis};
use rustc_hash::FxHashSet;
use trace_decoder::{Calibration, Pc};

use super::marker_table::MarkerTables;
use super::pairs::Pairing;
use super::regions::RegionTable;
use crate::emitter::Emitter;
use crate::span::{Loss, Track};

pub(super) struct Shared<'a, 'w, V> {
    pub out: Emitter<'a, V>,
    pub tables: MarkerTables<'a>,
    pub pairing: Box<Pairing>,
    pub regions: &'w mut RegionTable,
    /// Packet losses so far. The segments of traced waves lag, so each wave goes through them at its own pace.
    pub losses: Vec<Loss>,
    pub code: CodeMap<'a>,
    pub bytes: &'w OpenTrace,
    calibration: Option<Calibration>,
    missing_code: FxHashSet<(Pc, bool)>,
}

impl<'a, 'w, V> Shared<'a, 'w, V> {
    pub fn new(out: Emitter<'a, V>, code: CodeMap<'a>, bytes: &'w OpenTrace, regions: &'w mut RegionTable) -> Self {
        let (tables, losses, missing_code, pairing) = Default::default();
        Shared { out, tables, pairing, regions, losses, code, bytes, calibration: None, missing_code }
    }

    #[inline(never)]
    pub fn calibration(&mut self) -> &Calibration {
        self.calibration.get_or_insert_with(|| self.out.cx.trace.calibration(self.code))
    }

    /// Without instructions or markers to name, missing code costs only the kernel's name.
    pub fn report_missing_code(&mut self, entry: Pc, wave: Track, matters: bool) {
        if self.missing_code.insert((entry, matters)) {
            let path = &self.out.cx.trace.path;
            let problem = if matters {
                diagnosis::missing_code(path, entry, &self.code)
            } else {
                diagnosis::unnamed_kernel(path, entry)
            };
            self.out.findings.add(problem.in_wave(wave));
        }
    }
}
