//! Reading a task file and checking what it means. Only the copying of inputs writes anything.

mod batch;
mod dependencies;
mod generated;
mod ids;
mod inputs;
mod source;
mod uncommitted;
mod validate;

pub use batch::Batch;
pub(crate) use batch::validate_all;
pub use generated::TaskOverrides;
pub(crate) use generated::{from_goal, from_model, from_stream};
pub(crate) use ids::{finished_twin, free_id, id_for_goal, id_in_use};
pub(crate) use inputs::{copy_inputs, input_copy};
pub use source::TaskSource;
pub(crate) use uncommitted::uncommitted_warning;
pub(crate) use validate::{
    ValidatedTask, default_base, has_moved_to, inspect, preview_work_order, validate,
};
