//! The arguments that choose one trip of a loop.

use trace_analysis::trip::{TripChoice, Which};

const HEADING: &str = "Trip";

#[derive(clap::Args)]
pub struct TripArgs {
    /// The loop that holds this address [default: the one with the most time of its own]
    #[arg(long = "loop", value_name = "ADDRESS", value_parser = address, help_heading = HEADING)]
    address: Option<u64>,

    /// Which trip: of the median length, the slowest, or by its number from 1 [default: median]
    #[arg(long, value_name = "median|slowest|N", help_heading = HEADING)]
    trip: Option<Which>,

    /// Only the waves of this SIMD
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..4), help_heading = HEADING)]
    simd: Option<u8>,
}

impl TripArgs {
    /// `None` if no argument was given.
    pub fn choice(&self) -> Option<TripChoice> {
        let is_given = self.address.is_some() || self.trip.is_some() || self.simd.is_some();
        is_given.then(|| TripChoice { address: self.address, which: self.trip.unwrap_or_default(), simd: self.simd })
    }
}

/// Listings show addresses in hexadecimal, and JSON in decimal.
fn address(text: &str) -> Result<u64, &'static str> {
    let text = text.to_lowercase();
    let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
    number.map_err(|_| "expected an address such as 0x1f74")
}
