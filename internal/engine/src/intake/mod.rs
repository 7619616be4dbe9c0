//! From a task file to a task in the queue: reading it, checking what it means, and admitting it.

mod admit;
mod inputs;
mod inspect;
mod profiles;

pub(crate) use admit::Arrival;
pub(crate) use inputs::copy_of;
pub use inspect::Draft;
pub use profiles::{ProfileFiles, ProfileKind};
