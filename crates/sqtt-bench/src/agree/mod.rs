//! Holds our library against AMD's, on real captures or on synthetic traces.

mod reading;
mod synthetic;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use trace_decoder::Code;

use crate::library::Library;
use crate::race::{Objects, files, is_trace};
use reading::Reading;

#[derive(clap::Args)]
pub struct Agree {
    /// Real captures, one folder each, with their code objects [default: synthetic traces]
    captures: Vec<PathBuf>,
    /// AMD's librocprof-trace-decoder.so
    #[arg(long)]
    amd: PathBuf,
    /// Leave the synthetic traces in this folder
    #[arg(long, conflicts_with = "captures")]
    keep: Option<PathBuf>,
}

impl Agree {
    pub fn run(self, ours: &Library) -> Result<()> {
        let mut judge = Judge { ours, theirs: &Library::open(&self.amd)?, cases: 0, failures: 0 };
        if self.captures.is_empty() {
            synthetic::compare(&mut judge, self.keep.as_deref())?;
        }
        for folder in &self.captures {
            let (traces, others): (Vec<_>, Vec<_>) = files(folder).into_iter().partition(|path| is_trace(path));
            ensure!(!traces.is_empty(), "there is no .att file in {}", folder.display());
            let traces = traces.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
            judge.case(&folder.display().to_string(), &traces, &mut Objects::open(&others), &[]);
        }
        let Judge { cases, failures, .. } = judge;
        ensure!(failures == 0, "{failures} of {cases} cases differ");
        println!("all {cases} cases agree");
        Ok(())
    }
}

struct Judge<'a> {
    ours: &'a Library,
    theirs: &'a Library,
    cases: usize,
    failures: usize,
}

impl Judge<'_> {
    /// Prints how many records of each kind the libraries have in common. Only the `known` kinds may differ.
    fn case(&mut self, name: &str, traces: &[Vec<u8>], code: &mut dyn Code, known: &[&str]) {
        let with_events = self.theirs.is_recent;
        let mut read = |library| Reading::of(library, traces, code, with_events);
        let (agrees, details) = match (read(self.ours), read(self.theirs)) {
            (Ok(ours), Ok(theirs)) => {
                let kinds = ours.compare(&theirs);
                let agrees = kinds.iter().all(|kind| kind.agrees() || known.contains(&kind.name));
                (agrees, kinds.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
            }
            (Err(error), _) => (false, format!("ours: {error}")),
            (_, Err(error)) => (false, format!("AMD's: {error}")),
        };
        println!("{:9} {name}: {details}", if agrees { "ok" } else { "DIFFERS" });
        self.cases += 1;
        self.failures += usize::from(!agrees);
    }
}
