//! What a task's programs are told about the task and the project.

/// What a worker knows of the task that its checkout belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TaskContext {
    /// The first of the ports that are the task's own.
    pub first_port: Option<u16>,
    pub checkout: CheckoutRole,
}

/// What a checkout is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CheckoutRole {
    /// The executor writes in it.
    #[default]
    Executor,
    /// Only set-up and checks run in it.
    Checks,
}
