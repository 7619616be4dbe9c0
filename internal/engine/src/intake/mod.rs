//! Reading a task file and checking what it means. Only the copying of inputs writes anything.

mod ids;
mod inputs;
mod source;
mod uncommitted;
mod validate;

pub(crate) use ids::{finished_twin, free_id, id_for_goal, id_in_use};
pub(crate) use inputs::{copy_inputs, input_copy};
pub use source::TaskSource;
pub(crate) use validate::{
    ValidatedTask, has_moved_to, inspect, preview_work_order, validate, validate_all,
};
