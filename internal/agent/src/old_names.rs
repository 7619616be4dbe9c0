//! Names that other crates still use.

pub use galley_contract::Session;

pub type Job<'a> = crate::Invocation<'a>;
