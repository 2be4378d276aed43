//! The decoder, held against the truth of synthetic traces.

mod ahead;
mod cases;
mod damage;
mod engine;
mod round_trip;
mod stitching;
mod support;
mod tokens;
mod windows;
