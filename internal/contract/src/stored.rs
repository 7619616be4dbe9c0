//! The version that every stored format carries.

/// A type that Galley stores as JSON, beside a `version` field.
pub trait Stored {
    /// The version that this build writes. It reads this one and earlier ones.
    const VERSION: u32;
}
