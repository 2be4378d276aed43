//! The decoder, held against the truth of synthetic traces.

mod cases;
mod damage;
mod engine;
mod round_trip;
mod stitching;
mod support;
mod threads;
mod tokens;
mod windows;
