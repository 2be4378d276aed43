use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use code_object::{CodeObject, Error, Vendor};

use crate::support::{assemble, kernels, run};

const GPUS: [&str; 6] = ["gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];
const GPU_FIELD: usize = 48;

#[test]
fn instructions_and_branch_targets_equal_objdump() {
    for gpu in GPUS {
        let built = kernels(gpu, &[]);
        let object = CodeObject::open(&built.path).unwrap();
        assert_eq!((object.vendor(), object.target()), (Vendor::Amd, gpu));

        let dump = run(Command::new("llvm-objdump-22").arg("-d").arg(&built.path));
        let expected: BTreeMap<_, _> = (dump.lines().filter_map(|line| line.split_once("// ")))
            .map(|(text, comment)| {
                let target = comment.split_once("+0x").map(|(_, offset)| offset.trim_end_matches('>'));
                let hex = |digits| u64::from_str_radix(digits, 16).unwrap();
                (hex(&comment[..12]), (text.trim(), target.map(hex)))
            })
            .collect();

        let mut branches = 0;
        for function in object.functions() {
            let instructions = object.disassemble(function);
            assert_eq!(instructions.len(), expected.range(function.range()).count());
            for instruction in instructions {
                let target = instruction.branch_target.map(|target| target - function.address);
                assert_eq!((instruction.text.as_str(), target), expected[&instruction.address]);
                assert_eq!(object.function_at(instruction.address), Some(function));
                branches += usize::from(target.is_some());
            }
        }
        assert!(branches >= 2, "{gpu}");
    }
}

#[test]
fn kernels_are_told_from_functions_even_when_stripped() {
    for flags in [&[][..], &["-Wl,--strip-all"]] {
        let object = CodeObject::parse(kernels("gfx942", flags).bytes()).unwrap();
        let kernels: Vec<_> = object.functions().iter().filter(|f| f.is_kernel).map(|f| f.name.as_str()).collect();
        assert_eq!(kernels, ["first", "second", "third"]);
        assert!(object.functions().iter().all(|f| object.address_range().contains(&f.address) && f.origin == 0));
        assert_eq!(object.function_named("helper").is_some_and(|helper| !helper.is_kernel), flags.is_empty());
    }
}

#[test]
fn resources_are_those_that_the_kernel_needs_rounded_up() {
    // `second` uses v0 to v40.
    for (gpu, flags, vgprs, wave_size) in [
        ("gfx900", &[][..], 44, 64),
        ("gfx942", &[], 48, 64),
        ("gfx1100", &[], 48, 32),
        ("gfx1100", &["-mwavefrontsize64"], 44, 64),
        ("gfx1201", &[], 48, 32),
        ("gfx1250", &[], 48, 32),
    ] {
        let object = CodeObject::parse(kernels(gpu, flags).bytes()).unwrap();
        let resources = object.resources(object.function_named("second").unwrap()).unwrap();
        assert_eq!((resources.vgprs, resources.wave_size, resources.lds_bytes), (vgprs, wave_size, 1024), "{gpu}");
        assert_eq!(resources.sgprs.is_some(), gpu.starts_with("gfx9"));
        assert_eq!(object.resources(object.function_named("helper").unwrap()), None);
    }
}

#[test]
fn source_text_equals_the_symbolizer() {
    for flags in [&["-g"][..], &["-gdwarf-4"], &["-gline-tables-only"], &["-g", "-gz=zlib"], &["-g", "-gz=zstd"]] {
        let built = kernels("gfx1100", flags);
        let object = CodeObject::open(&built.path).unwrap();
        object.check_debug_info().unwrap();
        let first = object.function_named("first").unwrap();
        let addresses: Vec<_> = object.disassemble(first).iter().map(|instruction| instruction.address).collect();

        let mut symbolizer = Command::new("llvm-symbolizer-22");
        symbolizer.args(["--functions=none", "--obj"]).arg(&built.path).args(addresses.iter().map(u64::to_string));
        let without_column = |line: &str| line.rsplit_once(':').unwrap().0.replace(":0", ":?");
        let expected: Vec<_> = (run(&mut symbolizer).split_terminator("\n\n"))
            .map(|frames| frames.lines().map(without_column).collect::<Vec<_>>().join(" -> "))
            .collect();
        assert_eq!(addresses.iter().map(|&address| object.source_text(address)).collect::<Vec<_>>(), expected);
        assert!(expected.iter().any(|text| text.matches(" -> ").count() == 2));
    }
}

#[test]
fn two_inlined_instances_on_one_line_have_their_own_identity() {
    for flags in [&["-g"][..], &["-g", "-c"], &["-g", "-c", "-ffunction-sections"]] {
        let object = CodeObject::parse(kernels("gfx942", flags).bytes()).unwrap();
        let mut instances = BTreeSet::new();
        for instruction in object.disassemble(object.function_named("first").unwrap()) {
            let frames = object.frames(instruction.address);
            if frames.len() == 3 {
                let line = |location: &Option<code_object::Location>| location.as_ref().map(|location| location.line);
                let found: Vec<_> =
                    frames.iter().map(|f| (&*f.name, line(&f.declaration), line(&f.call_site), f.inlined)).collect();
                assert_eq!(found[..2], [("square", Some(2), Some(7), true), ("norm", Some(6), Some(16), true)]);
                assert_eq!((found[2], line(&frames[2].location)), (("first", Some(14), None, false), Some(16)));
                assert_eq!(frames[0].declaration.as_ref().unwrap().file, frames[0].location.as_ref().unwrap().file);
                instances.insert(frames[0].id);
            }
        }
        assert_eq!(instances.len(), 2, "{flags:?}");
        let helper = object.function_named("helper").unwrap();
        assert_eq!(object.frames(helper.address)[0].location.as_ref().unwrap().line, 10, "{flags:?}");
    }
}

#[test]
fn without_debug_information_there_are_no_frames_and_a_reason() {
    let object = CodeObject::parse(kernels("gfx942", &[]).bytes()).unwrap();
    assert!(object.check_debug_info().unwrap_err().to_string().contains("compile with -g"));
    assert_eq!(object.source_text(object.functions()[0].address), "");
}

#[test]
fn assembly_without_type_or_size_is_listed_with_its_data() {
    let object = assemble(
        "gfx942",
        ".text
        .globl bare
        bare: s_nop 0
              .long 0xffffffff
              s_branch bare
        .rodata
        .p2align 6
        .amdhsa_kernel bare
            .amdhsa_next_free_vgpr 32
            .amdhsa_next_free_sgpr 20
            .amdhsa_accum_offset 8
        .end_amdhsa_kernel",
    );
    let [kernel] = object.functions() else { panic!("{:?}", object.functions()) };
    let instructions = object.disassemble(kernel);
    let texts: Vec<_> = instructions.iter().map(|instruction| instruction.text.as_str()).collect();
    assert_eq!(texts, ["s_nop 0", ".long 0xffffffff", "s_branch 65533"]);
    assert_eq!(instructions[2].branch_target, Some(kernel.address));
    assert!(matches!(object.instruction(kernel.address + 4), Err(Error::Undecodable(_))));
    assert!(matches!(object.instruction(0), Err(Error::NotCode(0))));

    let resources = object.resources(kernel).unwrap();
    assert_eq!((resources.vgprs, resources.sgprs), (32, Some(32)));
    let [frame] = &object.frames(kernel.address + 8)[..] else { panic!() };
    assert_eq!((&*frame.name, frame.location.as_ref().unwrap().line), ("bare", 5));
}

#[test]
fn data_never_swallows_an_instruction_that_a_branch_leads_to() {
    // The word reads as a move whose literal follows it.
    let data = ".long 0x7e0002ff";
    let forward = format!("s_branch go\n{data}\ngo: s_cbranch_scc1 on\ns_endpgm\n{data}\non: s_nop 7\ns_endpgm");
    let backward =
        format!("s_branch last\n{data}\nback: s_endpgm\n{data}\nmiddle: s_branch back\nlast: s_branch middle");
    for gpu in ["gfx942", "gfx1201"] {
        for body in [&forward, &backward] {
            let object = assemble(gpu, &format!(".text\n.type k,@function\nk:\n{body}\n.size k,.-k"));
            let listed = object.disassemble(&object.functions()[0]);
            let listed: Vec<_> = listed.iter().filter_map(|it| it.text.split(' ').next()).collect();
            let written: Vec<_> = body.lines().filter_map(|line| line.rsplit(": ").next()?.split(' ').next()).collect();
            assert_eq!(listed, written, "{gpu}");
        }
    }
}

#[test]
fn words_that_crash_llvm_are_listed_as_data() {
    for (gpu, words) in [
        ("gfx942", "0x14e174f9, 0x00070000"),
        ("gfx1030", "0x02000cf9, 0x06061e06"),
        ("gfx942", "0xe2124004, 0xffe8c49d"),
        ("gfx942", "0xd1010004, 0x0049fe92"),
        ("gfx803", "0xd02000ff, 0x44000000"),
        ("gfx950", "0x4a640eb5, 0x000000ff"),
        ("gfx950", "0xd3ae0420, 0x1c018fb3"),
        ("gfx950", "0xd3ac5f8f, 0x88024020, 0xd3ae0800, 0x03ffe522"),
        ("gfx1100", "0x70000421, 0x000000ff"),
        ("gfx1201", "0xbea850ff, 0x2266827c"),
        ("gfx1250", "0xcc331002, 0x004a0842"),
        // `s_mov_b32 s0, LITERAL`, with the end of the section in the literal's place.
        ("gfx942", "0xbe8000ff"),
    ] {
        let object = assemble(gpu, &format!(".text\n.type f,@function\nf: .long {words}"));
        assert_eq!(object.disassemble(&object.functions()[0])[0].text, format!(".long {}", &words[..10]), "{gpu}");
    }
}

#[test]
fn no_gpu_number_aborts() {
    let mut bytes = kernels("gfx942", &[]).bytes();
    for number in 0..=u8::MAX {
        bytes[GPU_FIELD] = number;
        let object = CodeObject::parse(bytes.clone()).unwrap();
        let instructions = object.disassemble(object.function_named("helper").unwrap());
        if object.target().starts_with("gfx") {
            object.check_disassembler().unwrap();
        } else {
            let reason = object.check_disassembler().unwrap_err().to_string();
            assert_eq!(reason, format!("cannot disassemble code for unknown AMD GPU {number:#x}"));
            assert!(instructions.iter().all(|instruction| instruction.text.starts_with(".long 0x")));
        }
    }
}

#[test]
fn threads_that_share_an_object_agree() {
    let object = CodeObject::parse(kernels("gfx1201", &["-g"]).bytes()).unwrap();
    let list = || {
        let instructions = object.functions().iter().flat_map(|function| object.disassemble(function));
        instructions.map(|instruction| (object.frames(instruction.address), instruction)).collect::<Vec<_>>()
    };
    let listings = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(list)).map(|thread| thread.join().unwrap()));
    assert_eq!(listings.to_vec(), vec![list(); 4]);
}
