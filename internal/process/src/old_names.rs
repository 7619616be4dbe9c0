//! Names that other crates have yet to stop using.

use std::process::Command;

use crate::{Policy, ProcessScope, Program};

/// The former name of [`Program`].
pub struct Job;

impl Job {
    #[allow(clippy::new_ret_no_self)]
    pub fn new<'a>(command: Command, scope: &ProcessScope) -> Program<'a> {
        Program::new(command, scope, &Policy::trusted())
    }
}
