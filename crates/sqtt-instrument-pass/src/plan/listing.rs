//! The backend's assembly for a GPU, read as functions and loops with estimated cycles.

use gpu_table::{Class, Generation, Gpu, Kind};
use marker_format::{MarkerId, Word};
use rustc_hash::FxHashMap;

use super::path::whole_path;

/// How often a loop is taken to run for each time that the code around it does.
pub const ASSUMED_TRIPS: u32 = 8;
/// Every marker's assembly has a comment that starts like this.
pub const MARKER_COMMENT: &str = "; sqtt ";
/// That of a marker with a row in the funcmap, or an exit. Its word follows.
pub const LISTED_COMMENT: &str = "; sqtt marker ";

/// The functions of one module, in order.
#[derive(Debug, Default)]
pub struct Listing(pub Vec<Body>);

/// A kernel, or a function that is not inlined everywhere.
#[derive(Debug, Default)]
pub struct Body {
    pub symbol: String,
    pub is_kernel: bool,
    /// The whole body first, then its loops, each after the loop around it.
    pub regions: Vec<Region>,
    /// These are `None` where the backend leaves them to the assembler.
    pub vgprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub scratch_bytes: Option<u32>,
    /// Waves per SIMD.
    pub occupancy: Option<u32>,
    /// Scalar registers that are spilled into lanes of vector ones.
    pub lane_spills: u32,
}

/// A loop or a whole body. Its figures include the loops inside it.
#[derive(Debug, Default)]
pub struct Region {
    /// The index of the region around it.
    pub parent: Option<usize>,
    /// `file:line` of its last branch, which for a loop is where the source has the loop.
    pub source: Option<String>,
    pub instructions: u32,
    pub waits: u32,
    pub markers: u32,
    /// The cycles to issue one trip, with [`ASSUMED_TRIPS`] of each inner loop. Time spent waiting is not known.
    pub cycles: u64,
    /// The part of them that markers take.
    pub marker_cycles: u64,
    /// That part by ID. An exit names no ID, so an enter counts for two unless it is an exit as well.
    pub cycles_by_id: FxHashMap<MarkerId, u64>,
}

impl Listing {
    pub fn parse(assembly: &str, gpu: &Gpu) -> Self {
        let mut bodies: Vec<Body> = Vec::new();
        let mut lines = assembly.lines().map(str::trim);
        let files = lines.clone().filter_map(file).collect();
        while let Some(line) = lines.next() {
            if let Some(symbol) = line.strip_prefix(".type").and_then(|rest| rest.trim().strip_suffix(",@function")) {
                let code: Vec<_> = lines.by_ref().take_while(|line| !line.starts_with(".Lfunc_end")).collect();
                bodies.push(Body::parse(symbol.trim_matches('"'), &code, &files, gpu));
            } else if let Some(body) = bodies.last_mut() {
                body.read_summary(line);
            }
        }
        Self(bodies)
    }
}

impl Body {
    /// Takes a figure from the comments that follow the code.
    fn read_summary(&mut self, line: &str) {
        let Some((key, value)) = line.strip_prefix("; ").and_then(|comment| comment.split_once(':')) else { return };
        let number = value.trim().parse().ok();
        match key {
            "Kernel info" => self.is_kernel = true,
            "NumVgprs" | "TotalNumVgprs" => self.vgprs = number,
            "NumSgprs" | "TotalNumSgprs" => self.sgprs = number,
            "ScratchSize" => self.scratch_bytes = number,
            "Occupancy" => self.occupancy = number,
            _ => {}
        }
    }

    fn parse(symbol: &str, code: &[&str], files: &FxHashMap<&str, String>, gpu: &Gpu) -> Self {
        let (regions, region_of_header) = loops(code);
        let mut body = Self { symbol: symbol.to_owned(), regions, ..Self::default() };
        let (mut region, mut source) = (0, None);
        let mut lines = code.iter().copied();
        while let Some(line) = lines.next() {
            let header = line.split_once("in Loop: Header=").and_then(|(_, rest)| rest.split(' ').next());
            if let Some(label) = header.or(block_label(line)) {
                region = region_of_header.get(label).copied().unwrap_or(0);
            } else if line.starts_with(".loc") {
                source = place(line).or(source);
            } else if line == ";;#ASMSTART" {
                let text: Vec<_> = lines.by_ref().take_while(|&line| line != ";;#ASMEND").collect();
                body.add(region, &text, gpu);
            } else if is_instruction(line) {
                body.add(region, &[line], gpu);
                body.lane_spills += u32::from(line.starts_with("v_writelane"));
                if Kind::of(line) == Kind::ConditionalBranch {
                    body.regions[region].source =
                        source.and_then(|(file, line)| Some(format!("{}:{line}", files.get(file)?)));
                    // What follows the branch back, in the same block, runs only after the loop.
                    let target = line.split_once(".L").and_then(|(_, label)| region_of_header.get(label.trim()));
                    if target == Some(&region) {
                        region = body.regions[region].parent.unwrap_or(0);
                    }
                }
            }
        }
        body
    }

    /// Counts one instruction, or one piece of inline assembly, in `region` and all around it.
    fn add(&mut self, region: usize, lines: &[&str], gpu: &Gpu) {
        let instructions = || lines.iter().copied().filter(|line| is_instruction(line));
        let is_marker = lines.iter().any(|line| line.starts_with(MARKER_COMMENT));
        let word = lines.iter().find_map(|line| line.strip_prefix(LISTED_COMMENT)?.parse().ok()).map(Word::from_bits);
        let mut cycles: u64 = instructions().map(|line| u64::from(issue_cycles(line, gpu))).sum();
        let mut next = Some(region);
        while let Some(region) = next.map(|index| &mut self.regions[index]) {
            region.instructions += instructions().count() as u32;
            region.waits += instructions().filter(|line| Kind::of(line) == Kind::Wait).count() as u32;
            region.markers += u32::from(is_marker);
            region.cycles += cycles;
            region.marker_cycles += if is_marker { cycles } else { 0 };
            if let Some(word) = word.filter(|&word| word != Word::EXIT) {
                *region.cycles_by_id.entry(word.id).or_default() += if word.exit { cycles } else { 2 * cycles };
            }
            // Bounded, so that a nest of any depth cannot overflow.
            cycles = (cycles * u64::from(ASSUMED_TRIPS)).min(u32::MAX.into());
            next = region.parent;
        }
    }
}

/// `BB0_2` of `.LBB0_2:`, or nothing of `; %bb.3:`, which starts a block that nothing jumps to.
fn block_label(line: &str) -> Option<&str> {
    if line.starts_with("; %bb.") {
        return Some("");
    }
    Some(line.strip_prefix(".L")?.split_once(':')?.0).filter(|label| label.starts_with("BB"))
}

/// The regions, and the index of each loop by its header's label. A header's comment lists the loops around it,
/// outermost first, and then says that it is a header.
fn loops<'a>(code: &[&'a str]) -> (Vec<Region>, FxHashMap<&'a str, usize>) {
    let (mut regions, mut indices) = (vec![Region::default()], FxHashMap::default());
    let (mut label, mut parent) = ("", 0);
    for line in code {
        if let Some(next) = block_label(line) {
            (label, parent) = (next, 0);
        }
        let outer = line.split_once("Parent Loop ").and_then(|(_, rest)| rest.split(' ').next());
        if let Some(header) = outer.or(line.contains("Loop Header: Depth=").then_some(label)) {
            parent = *indices.entry(header).or_insert_with(|| {
                regions.push(Region { parent: Some(parent), ..Region::default() });
                regions.len() - 1
            });
        }
    }
    (regions, indices)
}

/// The number and path of `.file 1 "folder" "name"`, in which the folder may be missing.
fn file(line: &str) -> Option<(&str, String)> {
    let mut parts = line.strip_prefix(".file")?.split('"');
    let (number, first) = (parts.next()?.trim(), parts.next()?);
    Some((number, parts.nth(1).map_or_else(|| first.to_owned(), |name| whole_path(first, name))))
}

/// The file's number and the line of `.loc 1 12 3`, unless the line is 0.
fn place(line: &str) -> Option<(&str, &str)> {
    let mut fields = line.split_whitespace().skip(1);
    Some((fields.next()?, fields.next()?)).filter(|&(_, line)| line != "0")
}

fn is_instruction(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_lowercase())
        && Kind::of(line) != Kind::Unknown
        && !gpu_table::split(line).0.ends_with(':')
}

/// For how long an instruction keeps its wave from issuing the next.
fn issue_cycles(text: &str, gpu: &Gpu) -> u32 {
    // A wave of gfx9 gets its turn every fourth cycle, and one of RDNA every cycle.
    let turn = if gpu.generation() == Some(Generation::Gfx9) { 4 } else { 1 };
    let turns = match (Kind::of(text), text.strip_prefix("s_nop ")) {
        (_, Some(count)) => count.trim().parse().map_or(1, |count: u32| count + 1),
        (Kind::Untraced | Kind::Padding, _) => 0,
        // The addresses of a wave take longer to pass to the memory pipelines than its operands to the ALU.
        (Kind::Vmem | Kind::Flat, _) => 4,
        (Kind::Lds, _) => 2,
        // The waves of a workgroup seldom arrive together. Real kernels wait from 4 cycles to over 100.
        (Kind::Barrier | Kind::BarrierWait, _) => 16,
        _ => 1,
    };
    let matrix = (Kind::of(text).class() == Class::Matrix).then(|| gpu.architecture.matrix_cycles(text));
    matrix.flatten().unwrap_or(turn * turns)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str = "
        .type k,@function
        k:                          ; @k
        ; %bb.0:
            s_load_dword s0, s[0:1], 0x0
            s_branch .LBB0_2
        .LBB0_1:                    ;   in Loop: Header=BB0_2 Depth=1
            .file 1 \"/src\" \"k.hip\" md5 0x1
            .loc 1 7 3
            .loc 1 0 3
            s_cbranch_scc1 .LBB0_5
        .LBB0_2:                    ; =>This Loop Header: Depth=1
                                    ;     Child Loop BB0_3 Depth 2
            ;;#ASMSTART
            ; sqtt marker 6
            s_mov_b32 m0, 6
            s_nop 0
            s_ttracedata
            .Lsqtt1:
            ;;#ASMEND
        .LBB0_3:                    ;   Parent Loop BB0_2 Depth=1
                                    ; =>  This Inner Loop Header: Depth=2
            v_mfma_f32_32x32x8_f16 v[0:15], v[16:17], v[18:19], v[0:15]
            s_waitcnt lgkmcnt(0)
        ; %bb.4:                    ; %named
                                    ;   in Loop: Header=BB0_2 Depth=1
            s_branch .LBB0_1
        .LBB0_5:
            s_endpgm
        .Lfunc_end0:
        ; Kernel info:
        ; TotalNumSgprs: 12
        ; NumVgprs: 20
        ; TotalNumVgprs: 24
        ; ScratchSize: k.private_seg_size
        ; Occupancy: 8";

    #[test]
    fn loops_nest_and_inner_ones_count_several_times() {
        let listing = Listing::parse(KERNEL, Gpu::named("gfx942").unwrap());
        let [body] = &listing.0[..] else { panic!("{listing:?}") };
        assert_eq!((body.vgprs, body.sgprs, body.scratch_bytes, body.occupancy), (Some(24), Some(12), None, Some(8)));
        let figures: Vec<_> = body.regions.iter().map(|r| (r.parent, r.instructions, r.markers, r.cycles)).collect();
        let (inner, outer) = (32 + 4, 5 * 4 + 8 * 36);
        assert_eq!(figures, [(None, 10, 1, 3 * 4 + 8 * outer), (Some(0), 7, 1, outer), (Some(1), 2, 0, inner)]);
        let outer = &body.regions[1];
        assert_eq!(
            (outer.source.as_deref(), outer.waits, outer.cycles_by_id[&MarkerId(1)]),
            (Some("/src/k.hip:7"), 1, 24)
        );
    }
}
