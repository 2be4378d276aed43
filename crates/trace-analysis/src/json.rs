//! What every JSON output has in common.

use schemars::JsonSchema;
use serde::Serialize;

/// The `schema_version` of every JSON output.
pub const SCHEMA_VERSION: u32 = 1;

/// An answer of sqtt, with the version of its schema.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Versioned<T> {
    /// Rises when a field goes or changes its meaning. Fields may be added without it.
    schema_version: u32,
    #[serde(flatten)]
    answer: T,
}

impl<T> Versioned<T> {
    /// `answer` must be written as an object.
    pub fn new(answer: T) -> Self {
        Versioned { schema_version: SCHEMA_VERSION, answer }
    }
}
