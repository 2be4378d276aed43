//! Holds the table against LLVM 22's tools, and against published figures where LLVM has none.

use std::io::Write;
use std::process::{Command, Stdio};

use gpu_table::{Class, Gpu, Kind};

fn run(command_line: &str, input: String) -> Vec<u8> {
    let mut words = command_line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command_line}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    child.wait_with_output().unwrap().stdout
}

fn text(command_line: &str, input: String) -> String {
    String::from_utf8(run(command_line, input)).unwrap()
}

fn gpu(name: &str) -> &'static Gpu {
    Gpu::named(name).unwrap()
}

#[test]
fn llvm_gives_each_gpu_its_elf_machine() {
    const FLAGS: usize = 48;
    let known = |name| {
        run(
            &format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={name} --amdhsa-code-object-version=6 -filetype=obj"),
            String::new(),
        )
    };
    for entry in Gpu::ALL {
        let read_as = gpu(entry.read_as.unwrap_or(entry.name));
        assert_eq!((known(read_as.name)[FLAGS], read_as.read_as), (read_as.elf_machine, None), "{entry}");
        assert_eq!(read_as.generation(), entry.generation(), "{entry}");
        assert_eq!(Gpu::of_elf_flags(0x500 | u32::from(entry.elf_machine)), Some(entry));
    }
    assert_eq!(Gpu::named("gfx90a:sramecc+:xnack-"), Some(gpu("gfx90a")));
    assert_eq!(["gfx9", "gfx1300", "fiji", ""].map(Gpu::named), [None; 4]);
}

/// The waves that LLVM says fit a SIMD, for a kernel with each of these counts of vector registers.
fn llvm_occupancy(gpu: &Gpu, wave_size: u32, counts: &[u32]) -> Vec<u32> {
    let kernel = |count: &u32| {
        let clobber = format!("call void asm sideeffect \"\", \"~{{v{}}}\"()", count - 1);
        format!("define amdgpu_kernel void @k{count}() #0 {{\n{clobber}\nret void\n}}\n")
    };
    let attributes = "attributes #0 = { \"amdgpu-flat-work-group-size\"=\"1,256\" }";
    let source = counts.iter().map(kernel).collect::<String>() + attributes;
    let assembly = text(
        &format!(
            "llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={gpu} -mattr=+wavefrontsize{wave_size} --amdhsa-code-object-version=6"
        ),
        source,
    );
    assembly.lines().filter_map(|line| line.strip_prefix("; Occupancy: ")?.parse().ok()).collect()
}

#[test]
fn llvm_fits_as_many_waves_for_their_vgprs() {
    let counts = [32, 49, 65, 73, 97, 120, 129, 169, 256];
    for entry in Gpu::ALL.iter().filter(|entry| entry.read_as.is_none() && entry.generation().is_some()) {
        let has_wave64 = entry.generation() != Some(gpu_table::Generation::Gfx1250);
        for wave_size in
            [32, 64].into_iter().filter(|&size| size == entry.architecture.wave_size || (size == 64 && has_wave64))
        {
            let ours = counts.map(|count| entry.waves_by_vgprs(count, wave_size));
            assert_eq!(llvm_occupancy(entry, wave_size, &counts), ours, "{entry}, wave{wave_size}");
            for waves in 2..entry.architecture.wave_slots {
                let most = entry.vgprs_for_waves(waves, wave_size);
                assert!(
                    entry.waves_by_vgprs(most, wave_size) >= waves && entry.waves_by_vgprs(most + 1, wave_size) < waves
                );
            }
        }
    }
}

#[test]
fn lds_and_sgprs_come_in_blocks() {
    let (mi300, mi350) = (gpu("gfx942"), gpu("gfx950"));
    assert_eq!([0, 1, 32_768, 32_769].map(|bytes| mi300.workgroups_by_lds(bytes)), [None, Some(128), Some(2), Some(1)]);
    assert_eq!([53_760, 53_761, 139_520].map(|bytes| mi350.workgroups_by_lds(bytes)), [3, 2, 1].map(Some));
    assert_eq!([2, 3].map(|workgroups| mi350.lds_for_workgroups(workgroups)), [81_920, 53_760]);
    assert_eq!([16, 96, 97].map(|sgprs| mi300.waves_by_sgprs(sgprs)), [8, 8, 7]);
    assert_eq!((mi300.sgprs_for_waves(8), gpu("gfx1100").sgprs_for_waves(8)), (Some(96), None));
    assert_eq!(gpu("gfx1100").waves_by_sgprs(106), 16);
}

#[test]
fn llvm_mca_gives_each_cdna_matrix_operation_as_many_cycles() {
    const CYCLES_A_PASS: f64 = 4.0;
    for (name, opcodes) in [("gfx908", 20), ("gfx90a", 27), ("gfx942", 46), ("gfx950", 66)] {
        // Every VOP3P opcode, with registers that any shape accepts, and 4-bit inputs where there is a choice.
        let accumulators = if name == "gfx908" { 0 } else { 0x8000 };
        let encode = |opcode: u64| {
            let formats = if matches!(opcode, 0x2d | 0x2e) { 4 << 8 | 4 << 61 } else { 0 };
            let word = 0xd380_0000 | opcode << 16 | accumulators | (0x100 | 0x110 << 9 | 0x140 << 18) << 32 | formats;
            format!("{:?}\n", word.to_le_bytes())
        };
        let listing =
            text(&format!("llvm-mc-22 -triple=amdgcn -mcpu={name} --disassemble"), (0x2d..128).map(encode).collect());
        let operations: Vec<_> = listing.lines().filter(|line| line.contains("mfma")).collect();
        assert_eq!(operations.len(), opcodes, "{name}");

        let report = text(
            &format!("llvm-mca-22 -mtriple=amdgcn -mcpu={name} -iterations=1 -resource-pressure=0"),
            operations.join("\n"),
        );
        let passes = report
            .lines()
            .filter(|line| line.contains("mfma"))
            .map(|line| line.split_whitespace().nth(2).unwrap().parse::<f64>());
        let theirs: Vec<_> = operations
            .iter()
            .zip(passes)
            .map(|(&line, passes)| (line, Some((passes.unwrap() * CYCLES_A_PASS) as u32)))
            .collect();
        let ours: Vec<_> = operations.iter().map(|&line| (line, gpu(name).architecture.matrix_cycles(line))).collect();
        assert_eq!(ours, theirs, "{name}");
    }
}

#[test]
fn other_matrix_operations_take_their_published_cycles() {
    for (name, text, cycles) in [
        ("gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4 v[2:5], v[74:77], v[78:81], 0, v1, v2 cbsz:4 blgp:2", Some(16)),
        ("gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4 v[2:5], v[74:77], v[78:85], 0, v1, v2 cbsz:4 blgp:1", Some(32)),
        ("gfx950", "v_mfma_f32_32x32x64_f8f6f4 v[0:15], v[16:23], v[24:27], 0 blgp:4", Some(64)),
        ("gfx950", "v_mfma_ld_scale_b32 v0, v1", None),
        ("gfx950", "v_add_f32_e32 v0, v1, v2", None),
        ("gfx1100", "v_wmma_i32_16x16x16_iu8", Some(32)),
        ("gfx1151", "v_wmma_i32_16x16x16_iu4", Some(16)),
        ("gfx1201", "v_wmma_f32_16x16x16_bf16", Some(16)),
        ("gfx1201", "v_wmma_f32_16x16x16_fp8_bf8", Some(8)),
        ("gfx1201", "v_swmmac_f16_16x16x32_f16", Some(16)),
        ("gfx1201", "v_swmmac_i32_16x16x64_iu4", Some(8)),
        ("gfx1250", "v_wmma_f32_16x16x32_f16", None),
    ] {
        assert_eq!(gpu(name).architecture.matrix_cycles(text), cycles, "{text} on {name}");
    }
}

#[test]
fn mnemonics_have_the_class_of_their_chapter_in_the_manuals() {
    for (class, mnemonics) in [
        (Class::Matrix, "v_mfma_f32_4x4x1f32 v_smfmac_f32_16x16x32_f16 v_wmma_scale_f32_16x16x128_f8f6f4"),
        (Class::Valu, "v_mov_b64 v_dual_mov_b32 v_accvgpr_read_b32 v_max_f32"),
        (Class::Lds, "ds_read_u8 ds_bvh_stack_rtn_b32 lds_param_load"),
        (Class::Vmem, "flat_load_dword buffer_wbl2 image_bvh_intersect_ray scratch_store_b32 tensor_load_to_lds"),
        (Class::Smem, "s_load_b64 s_buffer_load_dword s_dcache_wb s_memrealtime"),
        (Class::Salu, "s_add_u32 s_setreg_b32 s_getpc_b64 s_lshl_b32 s_cmp_eq_u32"),
        (Class::Branch, "s_branch s_cbranch_execz s_setpc_b64 s_swap_pc_i64 s_call_b64 s_rfe_b64"),
        (Class::Wait, "s_waitcnt s_waitcnt_vscnt s_wait_loadcnt_dscnt s_wait_idle"),
        (Class::Barrier, "s_barrier s_barrier_signal_isfirst s_barrier_wait"),
        (Class::Other, "s_nop s_wait_alu s_waitcnt_depctr s_barrier_init s_sendmsg s_ttracedata_imm s_endpgm .long"),
    ] {
        for mnemonic in mnemonics.split(' ') {
            assert_eq!(Kind::of(&format!("\t{mnemonic} 0")).class(), class, "{mnemonic}");
        }
    }
}
