//! One call of `parse` or `parse_data`.

use std::sync::Mutex;

use trace_decoder::{Code, Decoder, Header};

use crate::abi::{self, Info, Record, Result, Status};
use crate::callbacks::{Callback, Consumer, DataFn};
use crate::delivery::{Buffers, Delivery};
use crate::handle::{Settings, lock};
use crate::markers::{Descriptions, Markers};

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

pub(crate) fn parse(input: Input<'_>, code: &mut dyn Code, settings: &Settings, consumer: Consumer) -> Result {
    let mut workspace = lock(&POOL).pop().unwrap_or_default();
    let result = workspace.decode_all(input, code, settings, consumer);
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
        settings: &Settings,
        mut consumer: Consumer,
    ) -> Result {
        let (mut sent_frequency, mut traces, mut descriptions) = (false, 0, Descriptions::default());
        while let Some(trace) = input.next_trace()? {
            let header = Header::parse(trace).map_err(|_| Status::INVALID_SHADER_DATA)?;
            let markers = settings
                .filter
                .wants(abi::Marker::TYPE)
                .then(|| Markers::new(trace, &settings.code, &mut descriptions));
            let mut delivery = Delivery::begin(&mut consumer, &mut self.buffers, header, settings, markers);
            let summary = self.decoder.decode(trace, code, &mut delivery);
            delivery.finish(self.decoder.program());
            traces += 1;
            if traces == 2 && settings.finds_hidden_latency {
                consumer.send(&mut [Info::ANALYSIS_MULTIPLE_BUFFERS]);
            }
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
