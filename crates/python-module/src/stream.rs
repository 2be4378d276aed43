//! One table of a capture, behind Arrow's C stream interface.
//!
//! A consumer may ask for batches from any thread, with or without the GIL. Only the thread that made the stream ever
//! takes the GIL here: another might wait for it for ever, while its holder waits for that thread.

use std::ffi::{CString, c_int, c_void};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, ThreadId};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use capture::Capture;
use pyo3::prelude::*;
use trace_export::tables::{self, Batch, Table};

use crate::arrow::Converter;
use crate::waiting::{PANICKED, SIGNAL_INTERVAL, worker};
use crate::{CaptureWarning, warning};

/// How many batches may wait for the consumer.
const BATCHES_AHEAD: usize = 8;

enum Message {
    Batch(Batch),
    /// With a warning.
    End(Result<Option<String>, capture::Error>),
}

pub struct Stream {
    capture: Arc<Capture>,
    table: Table,
    converter: Converter,
    python_thread: ThreadId,
    /// Reading starts at the first batch, since some consumers make a stream only to see its schema.
    messages: Option<Receiver<Message>>,
    has_ended: bool,
}

impl Stream {
    pub fn new(capture: Arc<Capture>, table: Table) -> Self {
        let converter = Converter::new(table);
        Self { capture, table, converter, python_thread: thread::current().id(), messages: None, has_ended: false }
    }

    pub fn export(self) -> FFI_ArrowArrayStream {
        FFI_ArrowArrayStream::new(Box::new(self))
    }

    /// The reading thread stops when it finds that the receiver is gone.
    fn start(&self) -> std::io::Result<Receiver<Message>> {
        let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
        let (capture, table) = (Arc::clone(&self.capture), self.table);
        worker().spawn(move || {
            let pass_on = |batch| match sender.send(Message::Batch(batch)) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            };
            let verdict = tables::read(&capture, table, &pass_on);
            sender.send(Message::End(verdict.map(|verdict| warning(&verdict)))).ok();
        })?;
        Ok(receiver)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let mut messages = self.messages.take().map_or_else(|| self.start(), Ok)?;
        let is_python_thread = thread::current().id() == self.python_thread;
        loop {
            let waiting = &mut messages;
            let receive = move || waiting.recv_timeout(SIGNAL_INTERVAL);
            let message = match is_python_thread {
                true => Python::attach(|py| py.check_signals().map(|()| py.detach(receive))),
                false => Ok(receive()),
            };
            match message {
                Ok(Ok(Message::Batch(batch))) => {
                    self.messages = Some(messages);
                    return self.converter.convert(batch).map(Some);
                }
                Ok(Ok(Message::End(Ok(None)))) => return Ok(None),
                Ok(Ok(Message::End(Ok(Some(text))))) => return warn(text, is_python_thread).map(|()| None),
                Ok(Ok(Message::End(Err(error)))) => return Err(failure(error)),
                Ok(Err(RecvTimeoutError::Timeout)) => {}
                Ok(Err(RecvTimeoutError::Disconnected)) => return Err(failure(PANICKED)),
                Err(interrupt) => {
                    self.capture.options().cancel.raise();
                    // The interface carries only text, so the exception is raised once Python runs again.
                    on_main_thread(Box::new(|_| Err(interrupt)));
                    return Err(failure("interrupted"));
                }
            }
        }
    }
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.has_ended { None } else { self.next_batch().transpose() };
        self.has_ended = !matches!(next, Some(Ok(_)));
        next
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.converter.schema)
    }
}

/// The interface hands this to C as a string, so it must hold no zero.
fn failure(cause: impl ToString) -> ArrowError {
    ArrowError::ExternalError(without_zeros(cause).into())
}

fn without_zeros(text: impl ToString) -> String {
    text.to_string().replace('\0', "\\0")
}

fn warn(text: String, is_python_thread: bool) -> Result<(), ArrowError> {
    let warn =
        move |py: Python<'_>| PyErr::warn(py, &py.get_type::<CaptureWarning>(), &CString::new(without_zeros(text))?, 1);
    if is_python_thread {
        return Python::attach(|py| warn(py).map_err(failure));
    }
    on_main_thread(Box::new(warn));
    Ok(())
}

type Call = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

/// Has the interpreter make `call` between two instructions of its main thread, and raise its error there.
#[allow(unsafe_code)]
fn on_main_thread(call: Call) {
    extern "C" fn run(call: *mut c_void) -> c_int {
        // SAFETY: the pointer is the box below, and Python passes it once.
        let call = unsafe { Box::from_raw(call.cast::<Call>()) };
        Python::attach(|py| call(py).map_err(|error| error.restore(py)).map_or(-1, |()| 0))
    }
    // SAFETY: this function of Python's may be called from any thread, without the GIL.
    unsafe { pyo3::ffi::Py_AddPendingCall(Some(run), Box::into_raw(Box::new(call)).cast()) };
}
