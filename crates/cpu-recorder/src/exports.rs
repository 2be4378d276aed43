//! The functions that marked code calls, as `marker_runtime::abi` describes them.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use marker_format::MarkerKind;
use marker_format::cpu::Record;
use marker_runtime::abi::Site;

use crate::names::{id_of_number, id_of_site};
use crate::process::with_thread;

#[unsafe(no_mangle)]
extern "C" fn __sqtt_enter_function(site: &Site, frame: usize) {
    with_thread(|thread| id_of_site(thread, site, MarkerKind::Function).map(|id| thread.enter_function(id, frame)));
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_exit_function(site: &Site, frame: usize) {
    with_thread(|thread| thread.exit_function(site.id.load(Relaxed), frame));
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_enter_scope(site: &Site, frame: usize) {
    with_thread(|thread| id_of_site(thread, site, MarkerKind::Scope).map(|id| thread.enter_scope(id, frame)));
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_enter_number(number: u32, frame: usize) {
    with_thread(|thread| id_of_number(thread, number, MarkerKind::Scope).map(|id| thread.enter_scope(id, frame)));
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_exit_scope(frame: usize) {
    with_thread(|thread| thread.exit_scope(frame));
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_point(site: &Site, frame: usize) {
    with_thread(|thread| id_of_site(thread, site, MarkerKind::Point).map(|id| thread.point(Record::Point(id), frame)));
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_point_number(number: u32, frame: usize) {
    with_thread(|thread| {
        id_of_number(thread, number, MarkerKind::Point).map(|id| thread.point(Record::Point(id), frame))
    });
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_data(site: &Site, frame: usize, value: u32) {
    with_thread(|thread| {
        id_of_site(thread, site, MarkerKind::Point).map(|id| thread.point(Record::Data(id, value), frame))
    });
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_depth() -> u32 {
    // `unwrap_or` would be a call in a debug build, which cannot be made before the library is relocated.
    let mut depth = 0;
    with_thread(|thread| depth = if thread.is_muted() { 0 } else { thread.depth() });
    depth
}

#[unsafe(no_mangle)]
extern "C" fn __sqtt_unwind(depth: u32) {
    with_thread(|thread| thread.unwind(depth));
}
