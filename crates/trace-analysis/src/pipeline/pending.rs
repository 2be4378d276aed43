//! The accesses that one wave has in flight, and which of them a wait was waiting for.

use std::collections::VecDeque;

use trace_decoder::Cycles;

use super::Operation;
use crate::isa::{Access, Counter, Effect, Limits, Stream};

/// No counter is wider than six bits, and a full one holds up issue, so anything older has completed.
const MOST_IN_FLIGHT: usize = 64;

#[derive(Clone, Copy, Debug)]
struct InFlight<T> {
    instruction: T,
    issued: Cycles,
    stream: Stream,
    weight: u8,
}

/// An access that a wait covered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Awaited<T> {
    /// The caller's name for it.
    pub instruction: T,
    /// When it issued.
    pub issued: Cycles,
    /// Its completion may be what ended the wait. The others had completed by then.
    pub may_be_last: bool,
}

/// What one counter counts, oldest first.
#[derive(Debug)]
struct Queue<T> {
    accesses: VecDeque<InFlight<T>>,
    /// That of the last access.
    stream: Stream,
    /// Since it was last empty, it has held accesses that can overtake each other.
    is_mixed: bool,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Queue { accesses: VecDeque::new(), stream: Stream::Unordered, is_mixed: false }
    }
}

/// Replays one wave's dependency counters. `T` is whatever the caller knows an instruction by.
#[derive(Debug, Default)]
pub struct Pending<T>([Queue<T>; Counter::COUNT]);

impl<T: Copy + PartialEq> Pending<T> {
    /// Takes the wave's next instruction, and leaves in `awaited` the accesses that it waited for, if any.
    pub fn follow(&mut self, operation: &Operation, instruction: T, issued: Cycles, awaited: &mut Vec<Awaited<T>>) {
        awaited.clear();
        match &operation.effect {
            Effect::Access(access) => self.issue(access, instruction, issued),
            Effect::Wait(limits) => self.wait(limits, awaited),
            _ => {}
        }
    }

    /// Forgets everything: after a gap in the trace, what is in flight is not known.
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|queue| queue.accesses.clear());
    }

    #[inline(always)]
    pub(crate) fn issue(&mut self, access: &Access, instruction: T, issued: Cycles) {
        for counter in access.counters {
            let Some(counter) = counter else { return };
            let Queue { accesses: queue, stream, is_mixed } = &mut self.0[counter as usize];
            let is_other_stream = std::mem::replace(stream, access.stream) != access.stream;
            *is_mixed = access.stream == Stream::Unordered || !queue.is_empty() && (*is_mixed || is_other_stream);
            if queue.len() == MOST_IN_FLIGHT {
                queue.pop_front();
            }
            queue.push_back(InFlight { instruction, issued, stream: access.stream, weight: access.weight });
        }
    }

    /// Does what [`wait`](Self::wait) does, if that is to retire one access that nothing can overtake, as in most loops.
    #[inline(always)]
    pub(crate) fn wait_for_one(&mut self, limits: &Limits) -> Option<Awaited<T>> {
        let (counter, limit) = limits.only()?;
        let queue = self.0.get_mut(counter).filter(|queue| !queue.is_mixed && queue.accesses.len() == limit + 1)?;
        let InFlight { instruction, issued, .. } = queue.accesses.pop_front()?;
        Some(Awaited { instruction, issued, may_be_last: true })
    }

    /// Retires what has surely completed once `limits` hold, and lists what the wait covered in `awaited`.
    #[inline(never)]
    pub(crate) fn wait(&mut self, limits: &Limits, awaited: &mut Vec<Awaited<T>>) {
        awaited.clear();
        for (counter, limit) in limits.iter() {
            let Queue { accesses: queue, is_mixed, .. } = &mut self.0[counter];
            if *is_mixed {
                Self::wait_for_mixed(queue, limit, awaited);
                continue;
            }
            // The usual case needs no look at the accesses that stay in flight.
            while queue.len() > limit
                && let Some(InFlight { instruction, issued, .. }) = queue.pop_front()
            {
                awaited.push(Awaited { instruction, issued, may_be_last: queue.len() == limit });
            }
        }
    }

    #[inline(never)]
    fn wait_for_mixed(queue: &mut VecDeque<InFlight<T>>, limit: usize, awaited: &mut Vec<Awaited<T>>) {
        let mut counts = [0; Stream::COUNT];
        queue.iter().for_each(|access| counts[access.stream as usize] += usize::from(access.weight));
        let total: usize = counts.iter().sum();
        if total <= limit {
            return;
        }
        // Where accesses overtake each other, any of them can be the one that brings the counter down to a limit
        // above zero, even one that is not known to have completed afterwards.
        let is_race = limit > 0 && (counts[Stream::Unordered as usize] > 0 || !counts.contains(&total));
        // A flat access is in two queues.
        let from_other_counters = awaited.len();
        queue.retain(|access| {
            let is_ordered = access.stream != Stream::Unordered;
            let younger = &mut counts[access.stream as usize];
            *younger -= usize::from(access.weight);
            let completed = limit == 0 || (is_ordered && *younger >= limit);
            let may_be_last = is_race || !is_ordered || *younger == limit;
            let this = Awaited { instruction: access.instruction, issued: access.issued, may_be_last };
            if (completed || is_race) && !awaited[..from_other_counters].contains(&this) {
                awaited.push(this);
            }
            !completed
        });
    }
}

#[cfg(test)]
mod tests {
    use gpu_table::Generation::{self, Gfx9, Gfx10, Gfx11, Gfx12, Gfx1250};
    use gpu_table::Gpu;

    use super::*;

    /// Runs `program` and describes each wait by the indices that it covered, with `!` on those that may be last.
    fn waits(generation: Generation, program: &[&str]) -> Vec<String> {
        let (mut pending, mut awaited, mut found) = (Pending::default(), Vec::new(), Vec::new());
        let gpu = Gpu::ALL.iter().find(|gpu| gpu.generation() == Some(generation)).unwrap();
        for (index, text) in program.iter().enumerate() {
            let operation = Operation::new(text, gpu.architecture);
            pending.follow(&operation, index, Cycles(index as u64), &mut awaited);
            if matches!(operation.effect, Effect::Wait(_)) {
                awaited.sort_by_key(|access| access.issued);
                let word = |it: &Awaited<usize>| format!("{}{}", it.instruction, if it.may_be_last { "!" } else { "" });
                found.push(awaited.iter().map(word).collect::<Vec<_>>().join(" "));
            }
        }
        found
    }

    const LOAD: &str = "global_load_dword v1, v0, s[0:1]";
    const STORE: &str = "global_store_dword v0, v1, s[0:1]";
    const READ: &str = "ds_read_b32 v1, v0";
    const SCALAR: &str = "s_load_dword s0, s[4:5], 0x0";

    #[test]
    fn loads_return_in_order() {
        let program = [LOAD, LOAD, LOAD, "s_waitcnt vmcnt(3)", "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)"];
        assert_eq!(waits(Gfx9, &program), ["", "0 1!", "2!"]);
    }

    #[test]
    fn stores_have_their_own_counter_from_gfx10() {
        let program = [LOAD, STORE, "s_waitcnt vmcnt(0)", "s_waitcnt_vscnt null, 0x0"];
        assert_eq!(waits(Gfx9, &program[..3]), ["0 1!"]);
        assert_eq!(waits(Gfx10, &program), ["0!", "1!"]);
    }

    #[test]
    fn an_atomic_is_a_load_only_if_it_returns() {
        let (plain, glc) = ("global_atomic_add_u32 v0, v1, s[0:1]", "global_atomic_add_u32 v2, v0, v1, s[0:1] glc");
        assert_eq!(waits(Gfx11, &[plain, glc, "s_waitcnt vmcnt(0)"]), ["1!"]);
        let returning = "global_atomic_add_u32 v2, v0, v1, s[0:1] th:TH_ATOMIC_RETURN";
        assert_eq!(waits(Gfx12, &[plain, returning, "s_wait_loadcnt 0x0", "s_wait_storecnt 0x0"]), ["1!", "0!"]);
    }

    #[test]
    fn scalar_loads_return_in_any_order() {
        assert_eq!(waits(Gfx9, &[SCALAR, SCALAR, READ, READ, "s_waitcnt lgkmcnt(0)"]), ["0! 1! 2 3!"]);
        let program = [SCALAR, READ, READ, "s_waitcnt lgkmcnt(1)", "s_waitcnt lgkmcnt(0)"];
        assert_eq!(waits(Gfx9, &program), ["0! 1! 2!", "0! 2!"]);
    }

    #[test]
    fn a_wide_scalar_load_counts_twice() {
        assert_eq!(waits(Gfx9, &[SCALAR, "s_waitcnt lgkmcnt(1)"]), [""]);
        for wide in ["s_load_dwordx16 s[0:15], s[4:5], 0x0", "s_load_b128 s[0:3], s[4:5], null", "s_memtime s[0:1]"] {
            assert_eq!(waits(Gfx9, &[wide, "s_waitcnt lgkmcnt(1)"]), ["0!"]);
        }
    }

    #[test]
    fn a_flat_access_is_on_both_counters_and_listed_once() {
        let flat = "flat_load_dword v1, v[2:3]";
        assert_eq!(waits(Gfx9, &[flat, "s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"]), ["0!", "0!"]);
        assert_eq!(waits(Gfx9, &[flat, flat, "s_waitcnt vmcnt(0) lgkmcnt(0)"]), ["0! 1!"]);
    }

    #[test]
    fn a_load_into_lds_is_on_the_vector_counter_alone() {
        let program = ["buffer_load_dword v5, s[0:3], 0 offen lds", "s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"];
        assert_eq!(waits(Gfx9, &program), ["", "0!"]);
    }

    #[test]
    fn samples_overtake_loads_until_gfx12_parts_them() {
        let sample = "image_sample v0, v1, s[0:7], s[8:11] dmask:0x1";
        assert_eq!(waits(Gfx11, &[sample, LOAD, "s_waitcnt vmcnt(0)"]), ["0! 1!"]);
        assert_eq!(waits(Gfx12, &[sample, LOAD, "s_wait_loadcnt 0x0", "s_wait_samplecnt 0x0"]), ["1!", "0!"]);
    }

    #[test]
    fn gfx12_parts_scalar_loads_from_lds_and_packs_two_limits() {
        let prefetch = "s_prefetch_data s[0:1], 0x0, null, 0";
        let program = [SCALAR, prefetch, LOAD, LOAD, READ, "s_wait_loadcnt_dscnt 0x100", "s_wait_kmcnt 0x0"];
        assert_eq!(waits(Gfx12, &program), ["2! 4!", "0!"]);
        assert_eq!(waits(Gfx12, &[LOAD, "s_wait_alu 0xfffe", "s_wait_idle"]), ["0!"]);
    }

    #[test]
    fn gfx1250_counts_copies_apart() {
        let copies = ["global_load_async_to_lds_b32 v1, v[2:3], off", "tensor_load_to_lds s[0:3], s[4:11]"];
        let program = [&copies[..], &["s_wait_loadcnt 0x0", "s_wait_asynccnt 0x0", "s_wait_tensorcnt 0x0"]].concat();
        assert_eq!(waits(Gfx1250, &program), ["", "0!", "1!"]);
    }

    #[test]
    fn accesses_that_nothing_waits_for_do_not_pile_up() {
        let program = [vec![STORE; 1000], vec!["s_waitcnt vmcnt(0)"]].concat();
        assert_eq!(waits(Gfx9, &program)[0].split(' ').count(), MOST_IN_FLIGHT);
    }
}
