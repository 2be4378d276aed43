use code_object::{CodeObject, Error, Vendor};

use crate::support::{fixture, position};

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(fixture("zebins").join(name)).unwrap()
}

fn open(name: &str) -> CodeObject {
    CodeObject::parse(bytes(name)).unwrap()
}

/// `pair.dg2.zebin` with other numbers in its notes.
fn with_notes(product: u32, core: u32) -> CodeObject {
    let mut bytes = bytes("pair.dg2.zebin");
    for (kind, value) in [(1, product), (2, core)] {
        let offset = position(&bytes, &[&[kind, 0, 0, 0][..], b"IntelGT\0"].concat()) + 12;
        bytes[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
    }
    CodeObject::parse(bytes).unwrap()
}

/// Offset, size and source of each instruction.
fn layout(object: &CodeObject) -> Vec<(u64, u32, String)> {
    let functions = object.functions().iter();
    let instructions = functions.flat_map(|f| object.disassemble(f).into_iter().map(move |i| (f.origin, i)));
    instructions.map(|(origin, i)| (i.address - origin, i.size, object.source_text(i.address))).collect()
}

#[test]
fn the_platform_comes_from_the_core_or_else_the_product() {
    for (device, target) in [("skl", "Gen9"), ("tgllp", "Xe-LP"), ("dg2", "Xe-HPG"), ("pvc", "Xe-HPC")] {
        let object = open(&format!("saxpy.{device}.zebin"));
        assert_eq!((object.vendor(), object.target()), (Vendor::Intel, target));
        object.check_disassembler().unwrap();
    }
    assert_eq!(with_notes(9999, 0xc09).target(), "Xe2");
}

#[test]
fn subroutines_and_shared_functions_are_split_from_kernels() {
    let object = open("pair.dg2.O0.zebin");
    let found: Vec<_> = (object.functions().iter())
        .map(|f| (f.name.as_str(), f.is_kernel, f.address - f.origin, f.entry - f.origin, f.size))
        .collect();
    assert_eq!(
        found,
        [
            ("row_error", true, 0, 0xf0, 0x11b0),
            ("distance2", false, 0x11b0, 0x11b0, 1856),
            ("square_positive", true, 0, 0xf0, 3072),
            ("Intel_Symbol_Table_Void_Program", false, 0, 0x20, 0x70),
            ("square", false, 0x70, 0x70, 752),
        ]
    );
    let subroutine = object.functions()[1].address;
    assert!(object.disassemble(&object.functions()[0]).iter().any(|i| i.branch_target == Some(subroutine)));
}

#[test]
fn a_drivers_copy_lists_as_the_compilers_does() {
    let loaded = open("pair.dg2.loaded-imitation.elf");
    assert_eq!(loaded.functions()[1].address, 0xffff_8000_fff2_0000);
    assert_eq!(layout(&loaded), layout(&open("pair.dg2.zebin")));
    assert!(loaded.source_text(loaded.functions()[1].entry).contains("pair.cl:1"));
}

#[test]
fn inline_chains_reach_into_headers() {
    let sources: Vec<_> = layout(&open("pair.pvc.zebin")).into_iter().map(|(.., source)| source).collect();
    assert!(sources.contains(&"/proc/self/cwd/helpers.h:10 -> /proc/self/cwd/pair.cl:8".to_owned()), "{sources:?}");
}

#[test]
fn an_unknown_platform_is_named_and_still_gives_lines_and_addresses() {
    let object = with_notes(9999, 0);
    let reason = object.check_disassembler().unwrap_err().to_string();
    assert_eq!(reason, "cannot disassemble code for unknown Intel GPU (product 9999, core 0x0)");
    assert_eq!(layout(&object), layout(&open("pair.dg2.zebin")));
}

#[test]
fn every_product_of_gen9_and_gen11_is_known() {
    // Kaby Lake, Coffee Lake, Apollo Lake and Gemini Lake; Ice Lake and Elkhart Lake.
    for (products, family) in [(&[19, 20, 22, 23][..], "Gen9"), (&[26, 28], "Gen11")] {
        for &product in products {
            assert_eq!(with_notes(product, 0).target(), family);
        }
    }
}

#[test]
fn code_for_another_platform_is_refused_by_the_disassembler() {
    assert!(matches!(with_notes(18, 0).check_disassembler(), Err(Error::IgaFailed { platform: "Gen9", .. })));
}

#[test]
fn the_old_container_is_named() {
    assert!(matches!(CodeObject::parse(b"CTNI\x3a\x04\0\0".to_vec()), Err(Error::PatchTokens)));
    assert!(matches!(CodeObject::parse(bytes("saxpy.skl.patchtokens")), Err(Error::PatchTokens)));
}
