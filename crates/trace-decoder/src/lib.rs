//! Decodes AMD SQTT thread traces.
