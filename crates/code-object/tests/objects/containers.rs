use std::io::Write;
use std::process::Command;

use code_object::{CodeObject, Error, MAX_BUNDLE_BYTES, Objects};

use crate::support::{Built, hip};

/// Each kernel as "target name", sorted.
fn kernels(bytes: Vec<u8>) -> Vec<String> {
    let mut found = Vec::new();
    for object in Objects::parse(bytes).unwrap().map(Result::unwrap) {
        let kernels = object.functions().iter().filter(|function| function.is_kernel);
        found.extend(kernels.map(|kernel| format!("{} {}", object.target(), kernel.demangled())));
    }
    found.sort();
    found
}

/// The first version of the compressed format, with zlib. Today's clang writes neither.
fn compress(plain: &[u8], stated_size: u32) -> Vec<u8> {
    let header = [&b"CCOB\x01\0\0\0"[..], &stated_size.to_le_bytes(), &[0; 8]].concat();
    let mut encoder = flate2::write::ZlibEncoder::new(header, flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn bundles_give_one_object_per_gpu() {
    let plain = hip("one", &["--offload-device-only"]).bytes();
    let compressed = hip("one", &["--offload-device-only", "--offload-compress"]).bytes();
    assert!(plain.starts_with(b"__CLANG") && compressed.starts_with(b"CCOB\x03\0\x01\0"));
    let version_2 = [&b"CCOB\x02\0\x01\0"[..], &compressed[8..12], &compressed[16..20], &compressed[24..]].concat();
    assert!(matches!(CodeObject::parse(plain.clone()), Err(Error::Bundle)));
    for bundle in [compress(&plain, plain.len() as u32), version_2, compressed, plain] {
        assert_eq!(kernels(bundle), ["gfx1100 one(float*)", "gfx942 one(float*)"]);
    }
}

#[test]
fn executables_give_the_host_and_the_objects_of_every_unit() {
    for flags in [&["-c"][..], &["-c", "--offload-compress"], &["-c", "--offload-compress", "--no-offload-new-driver"]]
    {
        let units = [hip("one", flags), hip("two", flags)];
        let program = Built::by(Command::new("clang++-22").args(units.iter().map(|unit| &unit.path)));
        let host = Objects::open(&program.path).unwrap().next().unwrap().unwrap();
        assert!(host.function_named("main").is_some());
        assert_eq!(
            kernels(program.bytes()),
            ["gfx1100 one(float*)", "gfx1100 two(float*)", "gfx942 one(float*)", "gfx942 two(float*)"]
        );
    }
}

#[test]
fn a_bundle_of_bitcode_says_to_link_it() {
    let bundle =
        hip("one", &["--offload-device-only", "-fgpu-rdc", "-c", "--gpu-bundle-output", "--no-offload-new-driver"]);
    assert!(Objects::open(&bundle.path).unwrap_err().to_string().contains("link it first"));
}

#[test]
fn sections_of_one_name_are_joined_in_a_cpu_object() {
    let source = tempfile::Builder::new().suffix(".s").tempfile().unwrap();
    let part = |number| format!(".section .sqtt_funcmap,\"a\",@progbits,unique,{number}\n.ascii \"part {number};\"\n");
    std::fs::write(&source, part(1) + &part(2)).unwrap();
    let built = Built::by(Command::new("clang-22").arg("-c").arg(source.path()));
    let object = CodeObject::open(&built.path).unwrap();
    assert_eq!(*object.section(".sqtt_funcmap").unwrap().unwrap(), *b"part 1;part 2;");
    assert_eq!(object.section(".absent").unwrap(), None);
}

#[test]
fn a_stated_size_is_limited_and_checked() {
    let too_large = Objects::parse(compress(b"small", MAX_BUNDLE_BYTES as u32 + 1)).unwrap_err();
    assert_eq!(too_large.to_string(), "compressed data would take 1073741825 bytes, above the limit of 1073741824");
    for stated_size in [10, MAX_BUNDLE_BYTES as u32] {
        let error = Objects::parse(compress(&[0; 1 << 16], stated_size)).unwrap_err();
        assert!(error.to_string().contains(&format!("not the {stated_size} bytes")), "{error}");
    }
}
