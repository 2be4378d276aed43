//! A `.sqtt_funcmap` section, and the demangling of its names.

#![no_main]

use marker_format::{Funcmap, Lookup};

libfuzzer_sys::fuzz_target!(|section: &[u8]| {
    let map = Funcmap::parse(section);
    for (id, marker) in map.markers() {
        assert_ne!(map.lookup(id), Lookup::Unknown);
        map.decode(id.0.wrapping_shl(2));
        code_object::demangle(&marker.name);
    }
    // One map cannot state the different payloads that two linked units may give an ID.
    if map.collisions().next().is_none() {
        let reread = Funcmap::parse(map.to_string().as_bytes());
        assert!(reread.markers().eq(map.markers()) && reread.kernels == map.kernels, "{map:?} became {reread:?}");
    }
});
