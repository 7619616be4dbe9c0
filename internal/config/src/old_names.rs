//! Names that other crates still use.

pub type Fault = crate::Diagnostic;
