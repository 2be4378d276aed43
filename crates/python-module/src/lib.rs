//! `sqtt._native`, the part of the Python package that calls the library crates. `python/sqtt` gives it its shape.

mod answer;
mod arrow;
mod options;
mod stream;
mod waiting;

use std::path::PathBuf;
use std::sync::Arc;

use capture::{Capture, Grade, Trace, Verdict};
use pyo3::exceptions::{PyException, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use trace_export::tables::Table;

use answer::Question;
use waiting::interruptible;

/// The C library's allocator hands each batch's memory back to the system, and the next one then pays for fresh pages,
/// which takes longer than decoding. This one reuses them, and asks for huge ones.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::create_exception!(sqtt, Error, PyException, "A capture cannot be read, or cannot give what was asked for.");
pyo3::create_exception!(sqtt, CaptureWarning, PyUserWarning, "The verdict on a capture is not `ok`.");

fn error(cause: impl ToString) -> PyErr {
    Error::new_err(cause.to_string())
}

/// What to tell the user about a verdict, unless it is `ok`.
fn warning(verdict: &Verdict) -> Option<String> {
    let first = verdict.problems.first().map(|problem| format!(": {problem}")).unwrap_or_default();
    let text = format!("the capture is {}{first}. check() lists each problem and what to do", verdict.verdict);
    (verdict.verdict != Grade::Ok).then_some(text)
}

/// An open capture.
#[pyclass(frozen, module = "sqtt._native")]
struct Reader {
    capture: Arc<Capture>,
}

/// The file, size, process, dispatch, engine and thread name of a trace.
type TraceFields = (PathBuf, u64, String, Option<u64>, Option<u32>, Option<String>);

#[pymethods]
impl Reader {
    #[new]
    fn open(py: Python<'_>, options: options::Keywords) -> PyResult<Self> {
        let options = options.parse()?;
        let capture = interruptible(py, &options.cancel, || Capture::open(&options).map_err(error))?;
        Ok(Self { capture: Arc::new(capture) })
    }

    /// Whether Ctrl-C has stopped it, after which it must be opened again.
    fn is_cancelled(&self) -> bool {
        self.capture.options().cancel.is_raised()
    }

    fn traces(&self) -> Vec<TraceFields> {
        let fields = |trace: &Trace| {
            let dispatch = &self.capture.dispatches()[trace.dispatch];
            let process = dispatch.process.clone();
            (trace.path.clone(), trace.size, process, dispatch.id, trace.engine, trace.thread_name.clone())
        };
        self.capture.traces().iter().map(fields).collect()
    }

    /// The JSON that the command of this name prints, and a warning.
    fn answer(&self, py: Python<'_>, command: &str, keywords: &Bound<'_, PyAny>) -> PyResult<(String, Option<String>)> {
        let question = Question::parse(command, keywords)?;
        interruptible(py, &self.capture.options().cancel, || question.answer(&self.capture))
    }

    /// Writes the page, and returns a warning.
    fn write_page(&self, py: Python<'_>, path: PathBuf) -> PyResult<Option<String>> {
        let write = || {
            trace_export::html_page(&self.capture, &path, &self.capture.name()).map(|page| page.verdict).map_err(error)
        };
        Ok(warning(&interruptible(py, &self.capture.options().cancel, write)?))
    }

    /// A capsule of Arrow's stream interface.
    fn stream<'py>(&self, py: Python<'py>, table: &str) -> PyResult<Bound<'py, PyCapsule>> {
        let stream = stream::Stream::new(Arc::clone(&self.capture), table_named(table)?);
        PyCapsule::new_with_value(py, stream.export(), c"arrow_array_stream")
    }
}

/// A capsule of Arrow's schema interface.
#[pyfunction]
fn schema<'py>(py: Python<'py>, table: &str) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = arrow_schema::ffi::FFI_ArrowSchema::try_from(arrow::schema(table_named(table)?)).map_err(error)?;
    PyCapsule::new_with_value(py, schema, c"arrow_schema")
}

#[pyfunction]
fn columns(table: &str) -> PyResult<Vec<&'static str>> {
    Ok(table_named(table)?.columns().iter().map(|column| column.name).collect())
}

fn table_named(name: &str) -> PyResult<Table> {
    let found = Table::ALL.into_iter().find(|table| table.name() == name);
    found.ok_or_else(|| PyValueError::new_err(format!("there is no table {name:?}")))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{CaptureWarning, Error, Reader, columns, schema};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
