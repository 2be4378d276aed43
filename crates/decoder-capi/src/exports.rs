//! The exported functions. The C header documents each, and its rules are their safety conditions.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use trace_decoder::LoadId;

use crate::abi::{ANALYSIS_HIDDEN_LATENCY, HandleId, Info, RecordFilter, Result, Status, Version};
use crate::callbacks::{self, Callback, CallbackCode, Consumer, DataFn, IsaFn, TraceFn, bytes};
use crate::filter::Filter;
use crate::handle::{Handle, Loaded, Settings};
use crate::parse::{Input, parse};
use crate::strings;

/// The release of AMD's interface that this one matches.
const VERSION: Version = Version { size: size_of::<Version>() as u64, major: 0, minor: 2, patch: 2 };

/// A pointer that the function writes a result to.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn guard(body: impl FnOnce() -> Result) -> Status {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Status::ERROR)).err().unwrap_or(Status::SUCCESS)
}

fn required<T>(argument: Option<T>) -> Result<T> {
    argument.ok_or(Status::INVALID_ARGUMENT)
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_trace_decoder_get_info_string(info: Info) -> *const c_char {
    strings::info(info).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_trace_decoder_get_status_string(status: Status) -> *const c_char {
    strings::status(status).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_trace_decoder_get_version(version: Out<'_, Version>) -> Status {
    guard(|| {
        required(version)?.write(VERSION);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_trace_decoder_parse_data(
    data: Option<DataFn>,
    trace: Option<TraceFn>,
    isa: Option<IsaFn>,
    userdata: *mut c_void,
) -> Status {
    // SAFETY: the callbacks are valid during this call, and are not kept.
    let (data, trace, isa) =
        unsafe { (Callback::new(data, userdata), Callback::new(trace, userdata), Callback::new(isa, userdata)) };
    guard(|| {
        let settings = Settings::default();
        let consumer = Consumer::new(required(trace)?, settings.filter);
        parse(Input::Callback(required(data)?), &mut CallbackCode::new(required(isa)?), &settings, consumer)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_trace_decoder_create_handle(handle: Out<'_, HandleId>) -> Status {
    guard(|| {
        required(handle)?.write(Handle::create());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_trace_decoder_destroy_handle(handle: HandleId) -> Status {
    guard(|| Handle::destroy(handle).map(drop))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_trace_decoder_set_isa_callback(
    handle: HandleId,
    callback: Option<IsaFn>,
    userdata: *mut c_void,
) -> Status {
    guard(|| {
        // SAFETY: the caller keeps the callback valid for every parse that starts while it is set.
        Handle::find(handle)?.settings().isa_callback = unsafe { Callback::new(callback, userdata) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_trace_decoder_set_se_data_callback(
    handle: HandleId,
    callback: Option<DataFn>,
    userdata: *mut c_void,
) -> Status {
    guard(|| {
        // SAFETY: the caller keeps the callback valid for every parse that starts while it is set.
        Handle::find(handle)?.settings().data_callback = unsafe { Callback::new(callback, userdata) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_trace_decoder_set_record_filter(handle: HandleId, filter: *const RecordFilter) -> Status {
    guard(|| {
        // SAFETY: the filter and its requests are valid during this call, and are copied.
        let filter = if filter.is_null() { Filter::default() } else { unsafe { callbacks::filter(filter) }? };
        let handle = Handle::find(handle)?;
        let mut settings = handle.settings();
        let hidden_latency = settings.finds_hidden_latency;
        settings.ask_for(filter, hidden_latency)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_trace_decoder_set_analysis(handle: HandleId, flags: u64) -> Status {
    guard(|| {
        required((flags & !ANALYSIS_HIDDEN_LATENCY == 0).then_some(()))?;
        let handle = Handle::find(handle)?;
        let mut settings = handle.settings();
        let filter = settings.filter;
        settings.ask_for(filter, flags == ANALYSIS_HIDDEN_LATENCY)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_trace_decoder_codeobj_load(
    handle: HandleId,
    load_id: u64,
    load_address: u64,
    load_size: u64,
    data: *const u8,
    data_size: u64,
) -> Status {
    guard(|| {
        let handle = Handle::find(handle)?;
        // SAFETY: the buffer is valid during this call, and is copied.
        let loaded = Loaded::new(LoadId(load_id), load_address, load_size, unsafe { bytes(data, data_size) }?)?;
        handle.settings().code.load(loaded);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_trace_decoder_codeobj_unload(handle: HandleId, load_id: u64) -> Status {
    guard(|| Handle::find(handle)?.settings().code.unload(LoadId(load_id)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_trace_decoder_parse(
    handle: HandleId,
    data: *const u8,
    data_size: u64,
    trace: Option<TraceFn>,
    userdata: *mut c_void,
) -> Status {
    guard(|| {
        let settings = Handle::find(handle)?.settings().clone();
        // SAFETY: the callback is valid during this call, and is not kept.
        let consumer = Consumer::new(required(unsafe { Callback::new(trace, userdata) })?, settings.filter);
        let input = match settings.data_callback {
            Some(callback) => Input::Callback(callback),
            // SAFETY: the buffer is valid during this call, and is not kept.
            None => Input::Buffer(unsafe { bytes(data, data_size) }?),
        };
        match settings.isa_callback {
            Some(callback) => parse(input, &mut CallbackCode::new(callback), &settings, consumer),
            None => parse(input, &mut &settings.code, &settings, consumer),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_trace_decoder_quick_scan(
    handle: HandleId,
    chunk_index: u64,
    data: *const u8,
    data_size: u64,
    trace: Option<TraceFn>,
    userdata: *mut c_void,
) -> Status {
    // AMD's library says so before it looks at the handle, which lets a caller probe for support.
    if data.is_null() || data_size == 0 {
        return Status::SUCCESS;
    }
    // SAFETY: the buffer and the callback are valid during this call, and are not kept.
    let (chunk, trace) = unsafe { (bytes(data, data_size), Callback::new(trace, userdata)) };
    guard(|| {
        let handle = Handle::find(handle)?;
        let settings = handle.settings().clone();
        handle.chunks.scan(chunk_index, chunk?, &settings.code, Consumer::new(required(trace)?, settings.filter))
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_trace_decoder_flush_chunk(handle: HandleId, chunk_index: u64) -> Status {
    guard(|| Handle::find(handle)?.chunks.flush(chunk_index))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_trace_decoder_build_standalone(
    handle: HandleId,
    chunk_index: u64,
    data: *const u8,
    data_size: u64,
    offset_begin: u64,
    offset_end: u64,
    output: Option<NonNull<u8>>,
    output_size: Option<&mut u64>,
) -> Status {
    guard(|| {
        let (output, output_size) = (required(output)?, required(output_size)?);
        // SAFETY: the buffer is valid during this call, and is not kept.
        let chunk = unsafe { bytes(data, data_size) }?;
        let trace = Handle::find(handle)?.chunks.standalone(chunk_index, chunk, offset_begin..offset_end)?;
        if std::mem::replace(output_size, trace.len() as u64) < trace.len() as u64 {
            return Err(Status::OUT_OF_RESOURCES);
        }
        // SAFETY: the caller's buffer has room, and ours is a fresh allocation.
        unsafe { output.as_ptr().copy_from_nonoverlapping(trace.as_ptr(), trace.len()) };
        Ok(())
    })
}
