//! The decoder's records in AMD's layouts.

use gpu_table::Architecture;
use trace_decoder::{self as decoder, Cycles, EventKind, Slot};

use crate::abi;
use crate::callbacks::Consumer;

#[inline]
pub(crate) fn pc(pc: decoder::Pc) -> abi::Pc {
    abi::Pc { address: pc.address, code_object_id: pc.object.0 }
}

#[inline(always)]
pub(crate) fn occupancy(record: &decoder::Occupancy, time: Cycles, is_start: bool) -> abi::Occupancy {
    let launch = &record.launch;
    let bits = u32::from(is_start)
        | u32::from(launch.queue.engine & 7) << 1
        | u32::from(launch.queue.pipe & 15) << 4
        | launch.workgroup.map_or(0, |workgroup| 1 << 8 | u32::from(workgroup & 127) << 9)
        | u32::from(launch.cluster & 31) << 16;
    let (cu, simd, wave_id) = (record.slot.cu_number(), record.slot.simd(), record.slot.wave());
    // The decoder has just stored the halves of the PC one by one, and a load of both would wait for that.
    let entry = decoder::Pc { address: std::hint::black_box(launch.entry.address), ..launch.entry };
    abi::Occupancy { pc: pc(entry), time: time.0, reserved: 0, cu, simd, wave_id, bits }
}

#[inline]
pub(crate) fn shader_data(word: &decoder::ShaderData) -> abi::ShaderData {
    abi::ShaderData {
        time: word.time.0,
        value: word.value.into(),
        cu: word.slot.cu_number(),
        simd: word.slot.simd(),
        wave_id: word.slot.wave(),
        flags: word.flags(),
        reserved: 0,
    }
}

pub(crate) fn counters(sample: &decoder::CounterSample) -> abi::PerfEvent {
    abi::PerfEvent { time: sample.time.0, events: sample.counts, cu: sample.cu, bank: sample.bank, padding: [0; 6] }
}

#[inline]
pub(crate) fn other_simd(record: &decoder::OtherSimd, traced: Slot) -> abi::OtherSimd {
    abi::OtherSimd {
        size: size_of::<abi::OtherSimd>() as u64,
        time: record.time.0,
        cycles: record.cycles,
        wgp: traced.cu(),
        category: record.category as u8,
        padding: 0,
    }
}

pub(crate) fn no_hidden_latency(at: decoder::Pc, simd: u8) -> abi::HiddenLatency {
    let size = size_of::<abi::HiddenLatency>() as u64;
    abi::HiddenLatency { size, pc: pc(at), idle: 0, stall: 0, issue: 0, simd, reserved: [0; 7] }
}

/// Sends an event or a dispatch, alone: rocprofv3 aborts on a batch of them.
pub(crate) fn send_event(consumer: &mut Consumer, event: &decoder::Event, architecture: &Architecture) {
    if let EventKind::Dispatch(dispatch) = &event.kind {
        return consumer.send(&mut [self::dispatch(event, dispatch, architecture)]);
    }
    let queue = event.queue.unwrap_or_default();
    consumer.send(&mut [abi::Event {
        size: size_of::<abi::Event>() as u64,
        time: event.time.0,
        kind: event.kind.number().unwrap_or_default(),
        me_id: queue.engine,
        pipe_id: queue.pipe,
        flags: event.flags().into(),
        payload: event.kind.payload(),
        byte_offset: event.offset,
    }]);
}

fn dispatch(event: &decoder::Event, dispatch: &decoder::Dispatch, architecture: &Architecture) -> abi::Dispatch {
    let queue = event.queue.unwrap_or_default();
    abi::Dispatch {
        size: size_of::<abi::Dispatch>() as u64,
        time: event.time.0,
        me_id: queue.engine,
        pipe_id: queue.pipe,
        user_sgprs: dispatch.user_sgprs,
        flags: dispatch.flags().into(),
        vgprs: dispatch.vgprs,
        sgprs: dispatch.sgprs,
        lds_size: dispatch.lds_bytes(architecture),
        thread_dim: dispatch.workgroup_size,
        dispatch_pkt_addr: dispatch.packet.0,
        byte_offset: event.offset,
        entry_point: pc(dispatch.entry),
    }
}
