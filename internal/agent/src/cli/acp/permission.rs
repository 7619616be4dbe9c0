//! Answering an agent's requests for permission, by its role and the kind of tool.
//!
//! An agent decides for itself what to ask about, so this saves attempts and guarantees nothing.
//! The sandbox and the gates after the run do that.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, SelectedPermissionOutcome,
    ToolKind,
};
use galley_contract::{PathRules, Permission, RepoPath};

use super::connection::excerpt;
use super::turn::Tool;
use crate::cli::{Call, Purpose, text};
use crate::paths;

/// Why a tool call is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    ReadOnly,
    ForbiddenPath,
    OutsideWorktree,
    /// `edit` does not cover this kind of tool.
    Kind,
}

impl Refusal {
    pub fn reason(self) -> &'static str {
        match self {
            Self::ReadOnly => "this run is read-only",
            Self::ForbiddenPath => "the task forbids that path",
            Self::OutsideWorktree => "that is outside the worktree",
            Self::Kind => "the task does not allow that kind of tool",
        }
    }

    /// Whether it is an editor's refusal that `allow_tools` would lift.
    pub fn can_be_allowed(self) -> bool {
        matches!(self, Self::OutsideWorktree | Self::Kind)
    }
}

/// What the agent of one run may do.
pub(super) struct Rules {
    permission: Permission,
    is_confined: bool,
    /// The kinds of tool that the task allows beside those of its permission.
    allowed_kinds: Vec<String>,
    forbidden: PathRules,
    cwd: PathBuf,
    /// Its real path.
    worktree: PathBuf,
}

impl Rules {
    pub fn new(call: &Call) -> Self {
        let invocation = call.invocation;
        let allowed_kinds = match call.purpose {
            Purpose::Work => invocation.agent.allow_tools.clone(),
            Purpose::Review | Purpose::Pick => Vec::new(),
        };
        Self {
            permission: call.permission(),
            is_confined: call.is_confined(),
            allowed_kinds,
            forbidden: invocation.forbidden.clone(),
            cwd: invocation.cwd.to_owned(),
            worktree: paths::followed(invocation.worktree),
        }
    }

    /// Why `tool` may not run, if it may not.
    pub fn refusal(&self, tool: &Tool) -> Option<Refusal> {
        let writes = matches!(
            tool.kind,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move
        );
        let kind = name_of(tool.kind);
        let is_listed = self
            .allowed_kinds
            .iter()
            .any(|it| it.eq_ignore_ascii_case(&kind));
        if matches!(
            tool.kind,
            ToolKind::Read | ToolKind::Search | ToolKind::Think
        ) {
            return None;
        }
        if self.permission == Permission::ReadOnly {
            return (writes || !is_listed).then_some(Refusal::ReadOnly);
        }
        // Deleting a forbidden file is how an agent takes a mistake back.
        if matches!(tool.kind, ToolKind::Edit | ToolKind::Move)
            && tool.paths.iter().any(|path| self.is_forbidden(path))
        {
            return Some(Refusal::ForbiddenPath);
        }
        if is_listed || self.is_confined || self.permission == Permission::SandboxFullAccess {
            return None;
        }
        match tool.kind {
            _ if writes => {
                let leaves = tool.paths.iter().any(|it| self.in_worktree(it).is_none());
                leaves.then_some(Refusal::OutsideWorktree)
            }
            ToolKind::Execute | ToolKind::SwitchMode => None,
            _ => Some(Refusal::Kind),
        }
    }

    /// Where `path` leads, from the top of the worktree, unless it leaves that.
    fn in_worktree(&self, path: &Path) -> Option<PathBuf> {
        let real = paths::followed(&self.cwd.join(path));
        Some(real.strip_prefix(&self.worktree).ok()?.to_owned())
    }

    fn is_forbidden(&self, path: &Path) -> bool {
        let Some(inside) = self.in_worktree(path) else {
            return false;
        };
        let path = RepoPath::new(inside.as_os_str().as_bytes());
        inside.starts_with(".git") || path.is_ok_and(|path| self.forbidden.covers(&path))
    }

    /// The tool's kind, as `allow_tools` takes it, and what it was to work on.
    pub fn describe(&self, tool: &Tool) -> String {
        let subject = match (&tool.command, tool.paths.first()) {
            (Some(command), _) => command.clone(),
            (None, Some(path)) => {
                let inside = self.in_worktree(path);
                inside.as_ref().unwrap_or(path).display().to_string()
            }
            (None, None) => tool.title.clone(),
        };
        format!("{} ({})", name_of(tool.kind), excerpt(&subject))
    }
}

/// The protocol's word for a kind of tool.
fn name_of(kind: ToolKind) -> String {
    text(&serde_json::json!(kind)).to_owned()
}

/// Picks an option by its kind, since ids differ between agents. One that holds only once comes
/// first: an agent may write the other into the user's settings.
pub(super) fn choose(options: &[PermissionOption], is_allowed: bool) -> RequestPermissionOutcome {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};

    let kinds = if is_allowed {
        [AllowOnce, AllowAlways]
    } else {
        [RejectOnce, RejectAlways]
    };
    let offered = |kind| options.iter().find(|option| option.kind == kind);
    match kinds.into_iter().find_map(offered) {
        Some(option) => {
            let selected = SelectedPermissionOutcome::new(option.option_id.clone());
            RequestPermissionOutcome::Selected(selected)
        }
        None => RequestPermissionOutcome::Cancelled,
    }
}
