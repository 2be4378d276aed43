//! The commands that print JSON.

use std::num::NonZeroUsize;

use capture::{Capture, Unit, Verdict};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use trace_analysis::json::Versioned;
use trace_analysis::trip::{TripChoice, trip};

use crate::{error, warning};

/// A command with its own options.
pub enum Question {
    Check,
    Report,
    Explain { top: Option<NonZeroUsize> },
    Stats,
    Trip(TripChoice),
}

impl Question {
    pub fn parse(command: &str, keywords: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(match command {
            "check" => Self::Check,
            "report" => Self::Report,
            "explain" => Self::Explain { top: keywords.get_item("top")?.extract()? },
            "stats" => Self::Stats,
            "trip" => Self::Trip(TripChoice {
                address: keywords.get_item("loop")?.extract()?,
                which: keywords.get_item("trip")?.str()?.to_cow()?.parse().map_err(PyValueError::new_err)?,
                simd: keywords.get_item("simd")?.extract()?,
            }),
            _ => return Err(PyValueError::new_err(format!("there is no command {command:?}"))),
        })
    }

    /// The JSON, and a warning.
    pub fn answer(self, capture: &Capture) -> PyResult<(String, Option<String>)> {
        match self {
            Self::Check => json(trace_analysis::check(capture), |verdict| verdict),
            Self::Report => json(trace_analysis::report(capture), |report| &report.verdict),
            _ if capture.unit() != Unit::Cycles => {
                Err(error("a CPU capture has no instructions; report() shows its functions"))
            }
            Self::Explain { top } => {
                let mut explanation = trace_analysis::explain::explain(capture);
                if let (Ok(explanation), Some(top)) = (&mut explanation, top) {
                    explanation.truncate(top.get());
                }
                json(explanation, |explanation| &explanation.verdict)
            }
            Self::Trip(choice) => json(trip(capture, choice), |trip| &trip.verdict),
            Self::Stats => json(trace_analysis::stats(capture), |stats| &stats.verdict),
        }
    }
}

fn json<T: Serialize>(
    answer: Result<T, impl ToString>,
    verdict: fn(&T) -> &Verdict,
) -> PyResult<(String, Option<String>)> {
    let answer = answer.map_err(error)?;
    Ok((serde_json::to_string(&Versioned::new(&answer)).map_err(error)?, warning(verdict(&answer))))
}
