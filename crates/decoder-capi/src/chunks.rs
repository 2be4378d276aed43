//! Keeps the chunks of a quick scan in order, whichever threads bring them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use trace_decoder::{Header, Scanner};

use crate::abi::{Result, Status};
use crate::callbacks::Consumer;
use crate::convert;
use crate::handle::{LoadedCode, lock};

/// How many chunks can still be cut after later ones have been scanned. A double-buffered trace has no end.
const KEPT_CHUNKS: usize = 4096;
/// How long a chunk waits for its predecessor while no other chunk finishes.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Chunks {
    /// The engine's state at the start of each chunk but the first.
    starts: Mutex<BTreeMap<u64, Scanner>>,
    advanced: Condvar,
}

impl Chunks {
    pub(crate) fn scan(&self, index: u64, chunk: &[u8], loaded: &LoadedCode, mut consumer: Consumer) -> Result {
        let next = index.checked_add(1).ok_or(Status::INVALID_ARGUMENT)?;
        let mut scanner = if index == 0 { first(chunk)? } else { self.wait_for(index)? };
        let architecture = loaded.architecture(scanner.header());
        let mut events = Vec::new();
        scanner.scan(chunk, |event| events.push(event));

        // The next chunk need not wait for this one's callbacks.
        let mut starts = lock(&self.starts);
        if index == 0 {
            starts.clear();
        }
        starts.insert(next, scanner);
        if starts.len() > KEPT_CHUNKS {
            starts.pop_first();
        }
        drop(starts);
        self.advanced.notify_all();

        events.iter().for_each(|event| convert::send_event(&mut consumer, event, architecture));
        consumer.result()
    }

    /// Forgets the state that the scan of this chunk left.
    pub(crate) fn flush(&self, index: u64) -> Result {
        let state = index.checked_add(1).and_then(|next| lock(&self.starts).remove(&next));
        state.map(drop).ok_or(Status::INVALID_ARGUMENT)
    }

    fn wait_for(&self, index: u64) -> Result<Scanner> {
        let mut starts = lock(&self.starts);
        let mut gave_up = false;
        loop {
            match starts.get(&index) {
                Some(scanner) => return Ok(scanner.clone()),
                None if gave_up => return Err(Status::OUT_OF_RESOURCES),
                None => {}
            }
            let (guard, wait) = self.advanced.wait_timeout(starts, PATIENCE).unwrap_or_else(PoisonError::into_inner);
            (starts, gave_up) = (guard, wait.timed_out());
        }
    }

    pub(crate) fn standalone(&self, index: u64, chunk: &[u8], bytes: Range<u64>) -> Result<Vec<u8>> {
        // AMD's library refuses a cut that is no longer than a header.
        if bytes.end > chunk.len() as u64 || bytes.end.saturating_sub(bytes.start) <= Header::SIZE as u64 {
            return Err(Status::INVALID_ARGUMENT);
        }
        let scanner = match index {
            0 => first(chunk)?,
            _ => lock(&self.starts).get(&index).cloned().ok_or(Status::INVALID_ARGUMENT)?,
        };
        Ok(scanner.standalone(chunk, bytes.start as usize..bytes.end as usize))
    }
}

fn first(chunk: &[u8]) -> Result<Scanner> {
    match Header::parse(chunk) {
        Ok(header) => Ok(Scanner::new(header)),
        Err(trace_decoder::Error::TooShort(_)) => Err(Status::INVALID_ARGUMENT),
        Err(_) => Err(Status::INVALID_SHADER_DATA),
    }
}
