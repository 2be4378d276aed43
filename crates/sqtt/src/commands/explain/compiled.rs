//! The text for code without a trace.

use std::io::{self, Write};

use trace_analysis::explain::CompiledKernel;
use trace_analysis::wording::amount;

use super::answer::write_title;
use crate::extent::Extent;
use crate::table::{Column, Table, count, counted};
use crate::wording::{best_matrix_use, loop_place, mix, paragraph, resource_facts};

const MOST_KERNELS: usize = 8;
const MOST_LOOPS: usize = 3;

pub fn write(out: &mut dyn Write, kernels: &[CompiledKernel], extent: Extent) -> io::Result<()> {
    if extent == Extent::Usual && kernels.len() > MOST_KERNELS {
        return write_table(out, kernels);
    }
    let names = super::short_names(kernels.iter().map(|kernel| &*kernel.name), extent);
    for (index, kernel) in kernels.iter().take(extent.most(MOST_KERNELS)).enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_kernel(out, kernel, names.get(&kernel.name), extent)?;
    }
    Ok(())
}

fn write_kernel(out: &mut dyn Write, kernel: &CompiledKernel, name: &str, extent: Extent) -> io::Result<()> {
    let facts = [kernel.target.clone()].into_iter().chain(kernel.resources.iter().flat_map(resource_facts));
    write_title(out, name, &Vec::from_iter(facts))?;
    match kernel.resources {
        None => paragraph(out, 2, "It has no kernel descriptor, so its registers and LDS are not known.")?,
        Some(resources) if resources.lds_bytes == 0 && kernel.mix.contains_key(&trace_analysis::Class::Lds) => {
            paragraph(out, 2, &format!("{} LDS that the launch adds may lower that.", kernel.occupancy.message))?;
        }
        Some(_) => paragraph(out, 2, &kernel.occupancy.message)?,
    }
    paragraph(out, 2, &format!("instructions: {}", mix(&kernel.mix, kernel.scratch_accesses)))?;
    let (shown, others) = kernel.loops.split_at(kernel.loops.len().min(extent.most(MOST_LOOPS)));
    for found in shown {
        paragraph(out, 2, &format!("loop {}", loop_place(found.addresses, found.source.as_ref(), found.depth)))?;
        paragraph(out, 4, &mix(&found.mix, found.scratch_accesses))?;
        found.best_matrix_use.map_or(Ok(()), |best| paragraph(out, 4, &best_matrix_use(best)))?;
    }
    if !others.is_empty() {
        writeln!(out, "  and {} (see --all)", counted(others.len() as u64, "more loop"))?;
    }
    Ok(())
}

fn write_table(out: &mut dyn Write, kernels: &[CompiledKernel]) -> io::Result<()> {
    writeln!(out, "{} (choose with --kernel, or see --all)", counted(kernels.len() as u64, "kernel"))?;
    let numbers = ["VGPRs", "LDS", "scratch", "waves"].map(Column::right);
    let texts = [Column::left("limited by").optional(), Column::left("GPU").optional(), Column::name("kernel")];
    let mut table = Table::new(&[&numbers[..], &texts].concat());
    for CompiledKernel { name, target, resources, occupancy, .. } in kernels {
        let figures = resources.map(|it| [it.vgprs, it.lds_bytes, it.scratch_bytes.unwrap_or(0)]).unwrap_or_default();
        let figures = figures.map(|figure| if figure > 0 { count(figure.into()) } else { String::new() });
        let limiters = Vec::from_iter(occupancy.limiters.iter().map(|limiter| limiter.name())).join(", ");
        let waves = occupancy.limit.map(amount).unwrap_or_default();
        table.row(figures.into_iter().chain([waves, limiters, target.clone(), name.to_string()]));
    }
    table.write(out)
}
