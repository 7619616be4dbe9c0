//! What a task's programs are told about the task and the project.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::Command;

use galley_agent::ProjectVariables;
use galley_contract::{Error, ErrorKind, ProjectEnvironment};
use serde::{Deserialize, Serialize};

use crate::local::JobSite;
use crate::{EvidenceName, Result};

/// What a worker knows of the task that its checkout belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TaskContext {
    /// The first of the ports that are the task's own.
    pub first_port: Option<u16>,
    pub checkout: CheckoutRole,
}

/// What a checkout is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckoutRole {
    /// The executor writes in it.
    #[default]
    Executor,
    /// Only set-up and checks run in it.
    Checks,
}

impl CheckoutRole {
    /// The folder for the output of its set-up.
    pub fn setup_logs(self) -> EvidenceName {
        EvidenceName::new(match self {
            Self::Executor => "setup",
            Self::Checks => "setup-for-checks",
        })
    }

    /// The value of `GALLEY_CHECKOUT`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Executor => "executor",
            Self::Checks => "checks",
        }
    }
}

/// What agents' commands and the project's own commands all get.
pub(crate) fn project_variables(site: &JobSite, project: &ProjectEnvironment) -> ProjectVariables {
    let mut variables: BTreeMap<String, OsString> = BTreeMap::new();
    for (name, value) in &project.env {
        variables.insert(name.clone(), value.into());
    }
    variables.insert("GALLEY_TASK_ID".into(), site.key.owner.as_str().into());
    variables.insert("GALLEY_REPO".into(), site.repository.clone().into());
    if let Some(port) = site.context.first_port {
        variables.insert("GALLEY_PORT".into(), port.to_string().into());
    }
    let path = project.path.iter().map(|folder| site.top.join(folder));
    ProjectVariables {
        variables: variables.into_iter().collect(),
        path: path.collect(),
    }
}

/// Gives `command` the variables and the `PATH` of the project's own commands.
pub(crate) fn set_variables(
    command: &mut Command,
    site: &JobSite,
    project: &ProjectEnvironment,
) -> Result {
    let ProjectVariables {
        variables,
        mut path,
    } = project_variables(site, project);
    command.envs(variables);
    command.env("GALLEY_CHECKOUT", site.context.checkout.name());
    if path.is_empty() {
        return Ok(());
    }
    let own = project.env.get("PATH").map(OsString::from);
    if let Some(rest) = own.or_else(|| std::env::var_os("PATH")) {
        path.extend(std::env::split_paths(&rest));
    }
    let joined = std::env::join_paths(path).map_err(|error| {
        Error::from_source(ErrorKind::NeedsUser, error)
            .context("a folder in `path` cannot be put on PATH")
            .hint("Take the colon out of the name of the folder, or of the worktree")
    })?;
    command.env("PATH", joined);
    Ok(())
}
