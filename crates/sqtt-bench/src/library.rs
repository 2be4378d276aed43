//! Drives any library with AMD's `rocprof_trace_decoder_parse_data`, as rocprofv3 does.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;
use trace_decoder::{Code, LoadId, Pc};

const GFXIP: u32 = 0;
const OCCUPANCY: u32 = 1;
const COUNTERS: u32 = 2;
const WAVE: u32 = 3;
const WARNING: u32 = 4;
const EVENT: u32 = 5;
const SHADER_DATA: u32 = 6;
const REALTIME: u32 = 7;
const FREQUENCY: u32 = 8;
const OTHER_SIMD: u32 = 9;
const DISPATCH: u32 = 10;
const OUT_OF_RESOURCES: u32 = 2;
const INVALID_ARGUMENT: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct RawPc {
    pub address: u64,
    pub object: u64,
}

impl From<RawPc> for Pc {
    fn from(pc: RawPc) -> Pc {
        Pc { object: LoadId(pc.object), address: pc.address }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Instruction {
    pub category_and_stall: u32,
    pub duration: i32,
    pub time: i64,
    pub pc: RawPc,
}

#[repr(C)]
struct Wave {
    slot: [u8; 3],
    _details: [u8; 13],
    begin: i64,
    _end: i64,
    state_count: usize,
    count: usize,
    states: *const State,
    instructions: *const Instruction,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct State {
    pub state: u32,
    pub cycles: u32,
}

/// One record that a library delivers.
pub enum Record<'a> {
    /// The major version of the GPU.
    Gfxip(u64),
    Wave {
        slot: [u8; 3],
        begin: i64,
        instructions: &'a [Instruction],
        states: &'a [State],
    },
    /// Any other, by the name of its kind, as its words without reserved bits.
    Other(&'static str, &'a [u64]),
}

/// Instruction text by address. It is filled on first use, so that a timed run finds it ready.
pub struct Listing<C> {
    code: C,
    lines: FxHashMap<Pc, Option<(String, u32)>>,
}

impl<C: Code> Listing<C> {
    pub fn new(code: C) -> Listing<C> {
        Listing { code, lines: FxHashMap::default() }
    }
}

impl<C: Code> Code for Listing<C> {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        let line = self.lines.entry(pc).or_insert_with(|| {
            let mut text = String::new();
            self.code.instruction(pc, &mut text).map(|size| (text, size))
        });
        line.as_ref().map(|(line, size)| {
            text.push_str(line);
            *size
        })
    }
}

struct Call<'a> {
    trace: &'a [u8],
    code: &'a mut dyn Code,
    text: String,
    has_events: bool,
    receive: Option<&'a mut dyn FnMut(Record<'_>)>,
}

type Data = extern "C" fn(&mut *const u8, &mut u64, &mut Call<'_>) -> u64;
type Records = unsafe extern "C" fn(u32, *const c_void, usize, &mut Call<'_>) -> u32;
type Isa = unsafe extern "C" fn(*mut u8, &mut u64, &mut u64, RawPc, &mut Call<'_>) -> u32;
type Parse = unsafe extern "C" fn(Data, Records, Isa, &mut Call<'_>) -> u32;

extern "C" fn give_trace(bytes: &mut *const u8, size: &mut u64, call: &mut Call<'_>) -> u64 {
    let trace = std::mem::take(&mut call.trace);
    (*bytes, *size) = (trace.as_ptr(), trace.len() as u64);
    *size
}

unsafe extern "C" fn give_text(text: *mut u8, size: &mut u64, room: &mut u64, pc: RawPc, call: &mut Call<'_>) -> u32 {
    call.text.clear();
    let Some(bytes) = call.code.instruction(pc.into(), &mut call.text) else { return INVALID_ARGUMENT };
    if std::mem::replace(room, call.text.len() as u64) < *room {
        return OUT_OF_RESOURCES;
    }
    // SAFETY: the library said that `text` has at least this much room.
    unsafe { text.copy_from_nonoverlapping(call.text.as_ptr(), call.text.len()) };
    *size = bytes.into();
    0
}

/// # Safety
/// Unless `count` is 0, `records` must point to that many `T`.
unsafe fn slice<'a, T>(records: *const c_void, count: usize) -> &'a [T] {
    // SAFETY: as the caller promises.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(records.cast(), count) } }
}

unsafe extern "C" fn take_records(kind: u32, records: *const c_void, count: usize, call: &mut Call<'_>) -> u32 {
    let Some(receive) = &mut call.receive else { return 0 };
    // Each short record's name, and a mask for each of its words. The masks leave out what only later versions fill in.
    let (name, masks): (_, &[u64]) = match kind {
        OCCUPANCY => ("occupancy", &[!0, !0, !0, 0x1_ffff_ff00]),
        COUNTERS => ("counters", &[!0, !0, 0xffff]),
        SHADER_DATA => ("shader data", &[!0, !0, 0xffff_ffff]),
        REALTIME => ("clock", &[!0, !0, 0]),
        FREQUENCY => ("frequency", &[!0]),
        OTHER_SIMD => ("other SIMD", &[0, !0, 0xffff_ffff]),
        EVENT if call.has_events => ("events", &[0, !0, !0, !0, !0]),
        DISPATCH => ("dispatches", &[0, !0, !0, !0, !0, !0, !0, !0, !0, !0]),
        _ => ("records of other types", &[]),
    };
    // SAFETY: the interface passes `count` records of the layout that `kind` names, valid for this call.
    unsafe {
        match kind {
            GFXIP => receive(Record::Gfxip(records.addr() as u64)),
            WAVE => slice::<Wave>(records, count).iter().for_each(|wave| {
                let instructions = slice(wave.instructions.cast(), wave.count);
                let states = slice(wave.states.cast(), wave.state_count);
                receive(Record::Wave { slot: wave.slot, begin: wave.begin, instructions, states });
            }),
            WARNING => {
                slice::<u32>(records, count).iter().for_each(|&it| receive(Record::Other("warnings", &[it.into()])))
            }
            _ if masks.is_empty() => receive(Record::Other(name, &[kind.into(), count as u64])),
            _ => slice::<u64>(records, count * masks.len()).chunks(masks.len()).for_each(|words| {
                receive(Record::Other(
                    name,
                    &words.iter().zip(masks).map(|(word, mask)| word & mask).collect::<Vec<_>>(),
                ));
            }),
        }
    }
    0
}

pub struct Library {
    parse: Parse,
    /// Whether it is of version 0.2 or later, which added event and dispatch records, and gfx1250.
    pub is_recent: bool,
    _loaded: libloading::Library,
}

impl Library {
    pub fn open(path: &Path) -> Result<Library> {
        let path = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        // SAFETY: the user names a decoder library, whose symbol has this type; `_loaded` keeps it mapped.
        unsafe {
            let loaded = libloading::Library::new(&path)?;
            let is_recent = loaded.get::<*const c_void>(b"rocprof_trace_decoder_create_handle").is_ok();
            Ok(Library { parse: *loaded.get(b"rocprof_trace_decoder_parse_data")?, is_recent, _loaded: loaded })
        }
    }

    /// Without `receive`, records are made but not looked at.
    pub fn parse<'a>(
        &self,
        trace: &'a [u8],
        code: &'a mut dyn Code,
        receive: Option<&'a mut dyn FnMut(Record<'_>)>,
    ) -> Result<()> {
        let mut call = Call { trace, code, text: String::new(), has_events: self.is_recent, receive };
        // SAFETY: the callbacks keep the interface's contract, and `call` outlives the parse.
        let status = unsafe { (self.parse)(give_trace, take_records, give_text, &mut call) };
        ensure!(status == 0, "the decoder returned status {status}");
        Ok(())
    }
}
