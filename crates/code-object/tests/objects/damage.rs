use std::process::Command;

use code_object::{CodeObject, Error, Objects};

use crate::support::{Built, assemble, fixture, hip, kernels, position};

fn read_everything(bytes: Vec<u8>) -> Result<(), Error> {
    for object in Objects::parse(bytes)? {
        let object = object?;
        for function in object.functions() {
            let sizes = object.disassemble(function).into_iter().map(|instruction| u64::from(instruction.size));
            assert_eq!(sizes.sum::<u64>(), function.size);
            object.frames(function.address);
        }
    }
    Ok(())
}

#[test]
fn foreign_files_are_named_as_such() {
    let message = |bytes: &[u8]| Objects::parse(bytes.to_vec()).unwrap_err().to_string();
    assert_eq!(message(b""), "the file is empty");
    assert_eq!(message(b"#!/bin/sh\n"), "not a code object, offload bundle or executable");
    assert!(message(b"\x7fELF\x01\x01\x01").contains("not 64-bit"));
    let mut cubin = kernels("gfx942", &[]).bytes();
    cubin[18] = 190;
    assert!(message(&cubin).contains("machine 190"));
    assert!(matches!(CodeObject::open(fixture("absent")), Err(Error::Io(_))));
    for endless_or_folder in ["/dev/zero".into(), fixture("sources")] {
        assert_eq!(CodeObject::open(endless_or_folder).unwrap_err().to_string(), "not a regular file");
    }
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    for bytes in [
        kernels("gfx942", &["-g"]).bytes(),
        hip("one", &["--offload-device-only"]).bytes(),
        hip("one", &["--offload-device-only", "--offload-compress"]).bytes(),
    ] {
        read_everything(bytes.clone()).unwrap();
        for length in (0..bytes.len()).step_by(7) {
            assert!(read_everything(bytes[..length].to_vec()).is_err(), "{length} of {}", bytes.len());
        }
    }
}

#[test]
fn a_changed_byte_never_panics_and_functions_stay_covered() {
    let zebin = std::fs::read(fixture("zebins/calls.dg2.zebin")).unwrap();
    for bytes in [kernels("gfx1100", &["-g", "-c"]).bytes(), zebin] {
        let mut refused = 0;
        for offset in (0..bytes.len()).step_by(11) {
            let mut changed = bytes.clone();
            changed[offset] ^= 0xa5;
            refused += usize::from(read_everything(changed).is_err());
        }
        assert!(refused > 0);
    }
}

#[test]
fn code_sections_never_share_an_address() {
    const TYPE: std::ops::Range<usize> = 16..18;
    let (executable, zebin_executable) = (2u16, 0xff12u16);
    let source = tempfile::Builder::new().suffix(".s").tempfile().unwrap();
    // Neither section is loaded, and both have the address 0.
    let text =
        ".section .a,\"x\"\n.type a,@function\na: s_nop 1\ns_endpgm\n.section .b,\"x\"\n.type b,@function\nb: s_nop 2";
    std::fs::write(&source, text).unwrap();
    let mut clang = Command::new("clang-22");
    let mut bytes =
        Built::by(clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-c"]).arg(source.path())).bytes();
    for _ in ["as assembled", "with a zebin's type"] {
        let object = CodeObject::parse(bytes.clone()).unwrap();
        let listed = object.functions().iter().flat_map(|function| object.disassemble(function));
        assert_eq!(listed.map(|instruction| instruction.text).collect::<Vec<_>>(), ["s_nop 1", "s_endpgm", "s_nop 2"]);
        bytes[TYPE].copy_from_slice(&zebin_executable.to_le_bytes());
    }
    bytes[TYPE].copy_from_slice(&executable.to_le_bytes());
    assert!(CodeObject::parse(bytes).unwrap_err().to_string().ends_with("hold code for one address"));
}

#[test]
fn damaged_debug_information_is_reported_and_the_code_still_listed() {
    let mut bytes = kernels("gfx942", &["-g"]).bytes();
    let lines = CodeObject::parse(bytes.clone()).unwrap().section(".debug_line").unwrap().unwrap().into_owned();
    let version = position(&bytes, &lines) + 4;
    bytes[version] = 99;
    let object = CodeObject::parse(bytes).unwrap();
    assert!(matches!(object.check_debug_info(), Err(Error::DamagedDebugInfo(_))));
    let helper = object.function_named("helper").unwrap();
    assert!(object.frames(helper.address).is_empty());
    assert!(object.instruction(helper.address).is_ok());
}

#[test]
fn inline_calls_nested_past_the_limit_are_refused() {
    // A unit, a function and `depth` inlined calls within one another, each with the addresses of `f`.
    let nested = |depth: usize| {
        let source = format!(
            r#".text
            .file 1 "f.c"
            .type f,@function
            f: .loc 1 1
            s_nop 0
            .section .debug_abbrev
            .byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0x10, 0x17, 0, 0
            .byte 2, 0x2e, 1, 0x11, 1, 0x12, 0x0b, 0, 0
            .byte 3, 0x1d, 1, 0x11, 1, 0x12, 0x0b, 0, 0, 0
            .section .debug_info
            .long end - start
            start: .short 4
            .long 0
            .byte 8, 1
            .quad f
            .byte 4, 0, 0, 0, 0, 2
            .quad f
            .byte 4
            .rept {depth}
            .byte 3
            .quad f
            .byte 4
            .endr
            .fill {depth} + 2
            end:"#
        );
        assemble("gfx942", &source)
    };
    let deep = nested(490);
    assert_eq!(deep.frames(deep.functions()[0].address).len(), 491);
    let too_deep = nested(50_000);
    assert!(too_deep.frames(too_deep.functions()[0].address).is_empty());
    assert!(too_deep.check_debug_info().unwrap_err().to_string().contains("limit of 500"));
}
