//! An offload bundle, executable, AMD code object or zebin, down to each instruction and its source.

#![no_main]

use code_object::Objects;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(objects) = Objects::parse(file.to_vec()) else { return };
    for object in objects.flatten() {
        let _ = (object.section(".sqtt_funcmap"), object.check_debug_info(), object.check_disassembler());
        object.address_range();
        assert!(object.functions().is_sorted_by(|a, b| a.range().end <= b.address), "functions never overlap");
        for function in object.functions() {
            function.demangled();
            let mut address = function.address;
            for instruction in object.disassemble(function) {
                assert_eq!(instruction.address, address);
                object.frames(address);
                address += u64::from(instruction.size);
            }
            assert_eq!(address, function.range().end, "a listing covers its function");
        }
    }
});
