//! zlib and zstd, for compressed bundles and compressed debug sections.

use std::io::Read;

use crate::{Error, Result};

/// The most that one compressed offload bundle, or one compressed section, may decompress to.
pub const MAX_BUNDLE_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub(crate) enum Method {
    Zlib,
    Zstd,
}

/// Decompresses one stream of `size` bytes, and leaves `input` just after it.
pub(crate) fn decompress(method: Method, input: &mut &[u8], size: u64) -> Result<Vec<u8>> {
    if size > MAX_BUNDLE_BYTES {
        return Err(Error::TooLarge(size));
    }
    let failed = |error: &dyn std::fmt::Display| Error::Decompression(error.to_string());
    let decoder: Box<dyn Read + '_> = match method {
        Method::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(input)),
        Method::Zstd => Box::new(
            ruzstd::decoding::StreamingDecoder::new_with_max_window_size(input, MAX_BUNDLE_BYTES)
                .map_err(|error| failed(&error))?,
        ),
    };
    // The buffer grows with the data, so a header that lies about the size allocates nothing.
    let mut output = Vec::new();
    decoder.take(size + 1).read_to_end(&mut output).map_err(|error| failed(&error))?;
    if output.len() as u64 != size {
        return Err(failed(&format_args!("the data is not the {size} bytes that its header states")));
    }
    Ok(output)
}
