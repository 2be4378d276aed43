//! How each generation behaves, apart from where its fields lie.

use crate::EventKind::{self, *};

/// The habits of one generation's hardware. Code asks for a habit, not for a generation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// All four SIMDs of a compute unit are traced, not just one.
    pub(crate) traces_whole_unit: bool,
    /// A loss of tokens is reported with its length. Otherwise it is taken to have begun at the last token of a wave.
    pub(crate) dates_losses: bool,
    /// A stall is reported one cycle late, so its token can stand behind the issue that ended it.
    pub(crate) reports_stalls_late: bool,
    /// A barrier has a token on entry only, and the wave's next token ends it.
    pub(crate) has_open_barriers: bool,
    /// Units report with different delays, so two rows can change places.
    pub(crate) swaps_rows: bool,
    /// `s_endpgm` leaves no token.
    pub(crate) hides_end: bool,
    /// A vector instruction can name its wave by how recently that issued one.
    pub(crate) has_ranks: bool,
    /// Workgroups form clusters, which status tokens number.
    pub(crate) has_clusters: bool,
    /// The profiler writes the reference clock into a register, as no token carries it.
    pub(crate) has_clock_notes: bool,
    /// From gfx10 on: what the two lowest bits of a status token report.
    pub(crate) low_status: [EventKind; 2],
    /// From gfx10 on: the bit of a status token that asks waves to save their context. Those for stalls follow it.
    pub(crate) save_context_bit: u8,
}

impl Rules {
    pub(crate) const GFX9: Rules = Rules {
        traces_whole_unit: true,
        reports_stalls_late: false,
        has_open_barriers: false,
        swaps_rows: true,
        hides_end: false,
        has_clock_notes: true,
        ..Rules::GFX10
    };

    pub(crate) const GFX10: Rules = Rules {
        traces_whole_unit: false,
        dates_losses: false,
        reports_stalls_late: true,
        has_open_barriers: true,
        swaps_rows: false,
        hides_end: true,
        has_ranks: false,
        has_clusters: false,
        has_clock_notes: false,
        low_status: [PacketLoss, CacheRinse],
        save_context_bit: 3,
    };

    pub(crate) const GFX11: Rules =
        Rules { dates_losses: true, low_status: [MonitorSample, CacheRinse], ..Rules::GFX10 };

    pub(crate) const GFX12: Rules = Rules { reports_stalls_late: false, has_open_barriers: false, ..Rules::GFX11 };

    pub(crate) const GFX1250: Rules =
        Rules { has_ranks: true, has_clusters: true, save_context_bit: 2, ..Rules::GFX12 };
}
