//! What a program may inherit from Galley, and where it runs.

use std::ffi::OsStr;
use std::process::Command;
use std::sync::Arc;

use galley_sandbox::Sandbox;

/// Git sets these for its hooks. They would point another git at the user's checkout.
const GIT_LOCATION: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// These would change the form of a patch that Galley has to read.
const GIT_DIFF_FORMAT: &[&str] = &["GIT_EXTERNAL_DIFF", "GIT_DIFF_OPTS"];

/// These are for pushing and for pull requests, which only Galley does.
const FORGE_TOKENS: &[&str] = &[
    "AZURE_DEVOPS_EXT_PAT",
    "SYSTEM_ACCESSTOKEN",
    "GITEA_TOKEN",
    "GITLAB_TOKEN",
];

/// These describe the conversation, or the outer run of Galley, in which a task was queued.
const OUTER_SESSION: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SSE_PORT",
    // It would lift Claude Code's refusal to bypass permissions for root.
    "IS_SANDBOX",
    "GALLEY_REQUEST",
    "GALLEY_RESULT",
    "GALLEY_MODEL",
    "GALLEY_EFFORT",
];

/// The inherited variables that a program is denied, and the sandbox that it runs in.
///
/// It has no default, so every caller has to say what kind of program it starts. One that may run
/// an agent's code has to name its sandbox, which is `None` only if the user has asked for none.
#[derive(Debug, Clone)]
pub struct Policy {
    withheld: &'static [&'static [&'static str]],
    pub(crate) sandbox: Option<Arc<Sandbox>>,
}

impl Policy {
    /// For an executor, a reviewer or any other agent.
    pub fn agent(sandbox: Option<Arc<Sandbox>>) -> Self {
        Self {
            withheld: &[GIT_LOCATION, FORGE_TOKENS, OUTER_SESSION],
            sandbox,
        }
    }

    /// For set-up, checks and git hooks, which run code that an agent may have written.
    pub fn project_code(sandbox: Option<Arc<Sandbox>>) -> Self {
        Self {
            withheld: &[GIT_LOCATION, FORGE_TOKENS],
            sandbox,
        }
    }

    /// For Galley's own git. It keeps the forge's tokens, which a credential helper may read.
    pub fn git() -> Self {
        Self {
            withheld: &[GIT_LOCATION, GIT_DIFF_FORMAT],
            sandbox: None,
        }
    }

    /// For the user's own tools, such as `gh` and the notification command, which inherit all.
    pub fn trusted() -> Self {
        Self {
            withheld: &[],
            sandbox: None,
        }
    }

    /// Whether the variable `name` is not inherited.
    ///
    /// A caller that builds the whole environment itself has to filter it with this, because a
    /// variable that is set on the command is always kept.
    pub fn withholds(&self, name: &OsStr) -> bool {
        self.names().any(|withheld| name == withheld)
    }

    /// Removes the withheld variables from `command`, except those that were set on it.
    pub(crate) fn apply(&self, command: &mut Command) {
        for name in self.names() {
            if !command.get_envs().any(|(set, _)| set == name) {
                command.env_remove(name);
            }
        }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.withheld.iter().copied().flatten().copied()
    }
}
