//! Giving each of a job's runs a sandbox.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use galley_agent::{AgentSandbox, SandboxRequest};
use galley_contract::{Agent, Error, Permission, digest, slug};
use galley_sandbox::{Sandbox, Sandboxes, Spec};
use galley_vcs::Worktree;

use crate::context::project_variables;
use crate::local::JobSite;
use crate::{AgentCall, EvidenceName, Job, Question, Result, ShellSettings};

/// The folder among the evidence that holds confined agents' conversations.
pub const CONVERSATIONS: &str = "conversations";

/// The folder among the evidence in which confined `command` agents write their answers.
pub const OUTBOXES: &str = "outboxes";

/// How the runs in one checkout are confined.
pub(crate) struct Confiner {
    sandboxes: Arc<Sandboxes>,
    spec: Spec,
}

impl Confiner {
    /// `None` if the checkout's repository has no sandboxes.
    pub fn of(checkout: &Worktree, job: &Job) -> Result<Option<Self>> {
        let Some(sandboxes) = checkout.repo().sandboxes() else {
            return Ok(None);
        };
        let mut spec = checkout.sandbox_spec(sandboxes)?;
        // Set-up has to download what the runs without a network will need.
        spec.denies_network &= !matches!(job, Job::SetUp(_));
        Ok(Some(Self {
            spec,
            sandboxes: sandboxes.clone(),
        }))
    }

    /// Whether the user's settings let runs see `path`.
    pub fn lists(&self, path: &Path) -> bool {
        let mut listed = self.spec.read.iter().chain(&self.spec.write);
        listed.any(|folder| path.starts_with(folder))
    }
}

/// The folder that keeps the conversation of the confined agent called `name`.
///
/// It is what Claude Code calls `projects`, and Codex `sessions`.
pub fn conversation_folder(name: &str) -> EvidenceName {
    EvidenceName::new(CONVERSATIONS).join(folder_name(name))
}

/// An agent's name as a folder's. Two names never give the same one.
fn folder_name(name: &str) -> String {
    format!("{:.60}-{:.8}", slug(name), digest(name))
}

impl<'a> JobSite<'a> {
    /// The sandbox for one of the project's commands: the one that it shares, or else a new one.
    pub fn sandbox_for(&self, shell: &ShellSettings) -> Result<Option<Arc<Sandbox>>> {
        if self.shared_sandbox.is_some() {
            return Ok(self.shared_sandbox.clone());
        }
        let start = |it: &Confiner| it.sandboxes.start(&it.spec);
        self.confiner_for(shell)?.map(start).transpose()
    }

    /// The same site, where commands share one sandbox with the services if there are any.
    pub fn beside_services(&self, shell: &ShellSettings) -> Result<Self> {
        let mut site = self.clone();
        if !shell.project.services.is_empty() {
            site.shared_sandbox = self.sandbox_for(shell)?;
        }
        Ok(site)
    }

    /// The same site, where commands run in an agent's sandbox.
    pub fn beside_agent(&self, sandbox: Option<&AgentSandbox>) -> Self {
        Self {
            shared_sandbox: sandbox.map(|it| it.sandbox().clone()),
            ..self.clone()
        }
    }

    /// A new sandbox for `agent` to answer `call` in, which can also read `readable`.
    pub fn agent_sandbox(
        &self,
        call: &AgentCall,
        agent: &Agent,
        readable: Option<PathBuf>,
    ) -> Result<Option<AgentSandbox>> {
        let Some(confiner) = self.confiner_for(&call.shell)? else {
            return Ok(None);
        };
        let mut spec = confiner.spec.clone();
        // Services keep their files in the checkout. What else is written there is undone.
        spec.worktree_is_writable =
            call.permission != Permission::ReadOnly || call.needs_services();
        spec.read.extend(readable);
        if let Question::Verify(request) = &call.question {
            let patch = self.evidence.join(&request.full_patch);
            spec.read.extend(patch.parent().map(PathBuf::from));
        }
        if let Question::Review(request) = &call.question {
            let patch = self.evidence.join(&request.diff.full_patch);
            spec.read.extend(patch.parent().map(PathBuf::from));
            let logs = request
                .checks
                .iter()
                .map(|check| self.evidence.join(&check.log));
            spec.read.extend(logs.filter(|log| log.is_file()));
        }
        let request = SandboxRequest {
            cli: &agent.cli,
            model: agent.model.as_deref(),
            cwd: &self.folder(call.folder.as_ref())?,
            timeout: Duration::from_millis(call.timeout_ms),
            is_interactive: false,
            conversation: self.evidence.join(conversation_folder(&call.name)),
            outbox: self.evidence.join(OUTBOXES).join(folder_name(&call.name)),
            project: &project_variables(self, &call.shell.project),
            scope: self.scope,
        };
        AgentSandbox::start(&confiner.sandboxes, spec, &request).map(Some)
    }

    /// Refuses a job that is to be confined in a checkout that has no sandboxes.
    fn confiner_for(&self, shell: &ShellSettings) -> Result<Option<&'a Confiner>> {
        if shell.needs_sandbox && self.confiner.is_none() {
            return Err(Error::internal(
                "this job has to run in a sandbox, and was given none",
            ));
        }
        Ok(self.confiner)
    }
}
