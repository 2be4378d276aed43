//! Source paths.

pub use code_object::file_name;
pub use marker_resolver::Sources;
