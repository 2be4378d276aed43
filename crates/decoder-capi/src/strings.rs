//! Descriptions of warnings and statuses, which rocprofv3 prints to its log.

use std::ffi::CStr;

use crate::abi::{Info, Status};

pub(crate) fn info(info: Info) -> &'static CStr {
    match info {
        Info(0) => c"No warning.",
        Info::DATA_LOST => c"Data lost: part of the trace was dropped or is damaged. `sqtt check` says where.",
        Info::STITCH_INCOMPLETE => {
            c"Stitch incomplete: some instructions have no address, because their code is missing or does not match \
              the trace. `sqtt check` says where."
        }
        Info::WAVE_INCOMPLETE => {
            c"Wave incomplete: the trace stops while waves are running. A larger --att-buffer-size may hold the rest."
        }
        Info::MARKER_INCOMPLETE => c"Some markers or payloads are missing; or an analysis was given several traces.",
        _ => c"Unknown warning.",
    }
}

/// The name of the constant, since programs and people search logs for it.
pub(crate) fn status(status: Status) -> &'static CStr {
    match status {
        Status::SUCCESS => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_SUCCESS",
        Status::ERROR => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR",
        Status::OUT_OF_RESOURCES => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_OUT_OF_RESOURCES",
        Status::INVALID_ARGUMENT => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_INVALID_ARGUMENT",
        Status::INVALID_SHADER_DATA => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_INVALID_SHADER_DATA",
        Status(5) => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_NOT_IMPLEMENTED",
        _ => c"STATUS_UNKNOWN",
    }
}
