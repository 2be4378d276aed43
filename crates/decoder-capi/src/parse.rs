//! One call of `parse` or `parse_data`.

use std::sync::Mutex;

use trace_decoder::{Code, Decoder, Header};

use crate::abi::{self, Result, Status};
use crate::callbacks::{Callback, Consumer, DataFn};
use crate::delivery::{Buffers, Delivery};
use crate::handle::{LoadedCode, lock};

/// How much record memory is kept for later calls. Touching fresh pages costs more than decoding into them.
const MAX_POOLED_BYTES: usize = 256 << 20;

static POOL: Mutex<Vec<Workspace>> = Mutex::new(Vec::new());

#[derive(Default)]
struct Workspace {
    decoder: Decoder,
    buffers: Buffers,
}

/// Where a call's traces come from.
pub(crate) enum Input<'a> {
    Buffer(&'a [u8]),
    Callback(Callback<DataFn>),
}

impl Input<'_> {
    fn next_trace(&mut self) -> Result<Option<&[u8]>> {
        match self {
            Self::Buffer(bytes) => Ok(Some(std::mem::take(bytes)).filter(|bytes| !bytes.is_empty())),
            Self::Callback(callback) => callback.next_trace(),
        }
    }
}

pub(crate) fn parse(input: Input<'_>, code: &mut dyn Code, loaded: &LoadedCode, consumer: Consumer) -> Result {
    let mut workspace = lock(&POOL).pop().unwrap_or_default();
    let result = workspace.decode_all(input, code, loaded, consumer);
    // The next caller's load IDs may mean other code.
    workspace.decoder.forget_code();

    let mut pool = lock(&POOL);
    if pool.iter().chain([&workspace]).map(|kept| kept.buffers.capacity_bytes()).sum::<usize>() <= MAX_POOLED_BYTES {
        pool.push(workspace);
    }
    result
}

impl Workspace {
    fn decode_all(
        &mut self,
        mut input: Input<'_>,
        code: &mut dyn Code,
        loaded: &LoadedCode,
        mut consumer: Consumer,
    ) -> Result {
        let mut sent_frequency = false;
        while let Some(trace) = input.next_trace()? {
            let header = Header::parse(trace).map_err(|_| Status::INVALID_SHADER_DATA)?;
            let mut delivery = Delivery::begin(&mut consumer, &mut self.buffers, header, loaded);
            let summary = self.decoder.decode(trace, code, &mut delivery);
            delivery.finish();
            consumer.result()?;
            let hertz = summary.map_err(|_| Status::INVALID_SHADER_DATA)?.reference_hertz;
            if let (Some(hertz), false) = (hertz, sent_frequency) {
                sent_frequency = true;
                consumer.send(&mut [abi::Frequency(hertz)]);
                consumer.result()?;
            }
        }
        Ok(())
    }
}
