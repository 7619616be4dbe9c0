//! The public form of a task's landing.

use galley_contract::{CommitId, Folder, Status, TreeId};
use galley_task::{LandingRun, Task};
use serde::{Deserialize, Serialize};

use crate::Summary;

/// How far a task has got onto a local branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LandingView {
    pub status: LandingStatus,
    pub branch: Option<String>,
    /// Whether `branch` is another than the one that the task started from.
    pub other_branch: bool,
    /// Why it is held.
    pub reason: Option<String>,
    /// The tree that the reviewers, or a person, last accepted.
    pub reviewed_tree: TreeId,
    /// The commit that they saw it against.
    pub reviewed_base: CommitId,
    pub landed_tree: Option<TreeId>,
    pub landed_commit: Option<CommitId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LandingStatus {
    /// `galley task land` is at work on it, or was interrupted.
    UnderWay,
    /// It was asked to land, and has not.
    Held,
    Landed,
    MergedByHand,
}

impl LandingView {
    /// `None` unless the task's last commit has landed, or has been asked to.
    pub(crate) fn of(task: &Task) -> Option<Self> {
        let landing = &task.landing;
        let judgement = &landing.acceptance.as_ref()?.judgement;
        let landed = landing.landed.as_ref();
        let branch = landed
            .map(|landed| &landed.branch)
            .or(landing.branch.as_ref());
        let status = match landed {
            _ if landing.run != LandingRun::Idle => LandingStatus::UnderWay,
            Some(landed) if landed.by_hand => LandingStatus::MergedByHand,
            Some(_) => LandingStatus::Landed,
            None if branch.is_none() && landing.held.is_none() => return None,
            None if task.is_active() => return None,
            None => LandingStatus::Held,
        };
        Some(Self {
            status,
            branch: branch
                .map(String::as_str)
                .or(task.starting_branch())
                .map(str::to_owned),
            other_branch: branch.is_some_and(|branch| Some(&**branch) != task.starting_branch()),
            reason: landing.held.clone(),
            reviewed_tree: judgement.tree.clone(),
            reviewed_base: judgement.base.clone(),
            landed_tree: landed.map(|landed| landed.tree.clone()),
            landed_commit: landed.map(|landed| landed.commit.clone()),
        })
    }

    /// Where the task has landed, in a few words.
    pub fn headline(&self) -> Option<String> {
        let commit = self.landed_commit.as_ref()?.short();
        let branch = self.branch.as_ref()?;
        Some(match self.status {
            LandingStatus::MergedByHand => format!("Merged into {branch} by hand, as {commit}"),
            _ => format!("Landed on {branch} as {commit}"),
        })
    }

    /// How the landed tree relates to the reviewed one, in a sentence.
    pub fn relation(&self) -> Option<String> {
        let landed = self.landed_tree.as_ref()?;
        let reviewed = self.reviewed_tree.short();
        Some(if *landed == self.reviewed_tree {
            format!("Its tree {reviewed} is the one that was reviewed.")
        } else if self.status == LandingStatus::MergedByHand {
            format!(
                "Tree {reviewed} was reviewed. Galley has not checked the merged tree {}.",
                landed.short()
            )
        } else {
            format!(
                "Its tree {} is the patch of the reviewed tree {reviewed}, line for line, on a \
                 newer base. The checks ran on both.",
                landed.short()
            )
        })
    }
}

impl Summary {
    /// Whether it is accepted, with a commit and no pull request.
    pub fn is_ready_to_land(&self) -> bool {
        self.status == Status::Accepted && self.commit.is_some() && self.pr.is_none()
    }

    /// Whether `galley task land` is at work on it, or was interrupted.
    pub fn is_landing(&self) -> bool {
        let landing = self.landing.as_ref();
        landing.is_some_and(|landing| landing.status == LandingStatus::UnderWay)
    }

    /// Whether `galley task land` has anything to do for it.
    pub fn is_waiting_to_land(&self) -> bool {
        self.is_ready_to_land() || self.is_landing()
    }

    /// The record of its landing, once a local branch holds its last commit or a copy of that.
    pub fn landed(&self) -> Option<&LandingView> {
        let landing = self.landing.as_ref();
        landing.filter(|landing| self.accepted && landing.landed_commit.is_some())
    }

    /// The command that lands it where it was last asked to, or else where it started.
    pub fn land_command(&self) -> String {
        let command = format!("galley task land {}", self.id);
        let other = self.landing.as_ref().filter(|landing| landing.other_branch);
        match other.and_then(|landing| landing.branch.as_ref()) {
            Some(branch) => {
                // Only a NUL cannot be quoted, and git allows none in a name.
                let branch = shlex::try_quote(branch).unwrap_or_default();
                format!("{command} --into {branch}")
            }
            None => command,
        }
    }

    /// What has kept it off its branch, in a sentence, if it was meant to land.
    pub fn why_not_landed(&self) -> Option<String> {
        let landing = self.landing.as_ref()?;
        if self.status == Status::Accepted {
            return Some(format!("It has not landed: {}", landing.reason.as_ref()?));
        }
        let branch = landing.branch.as_ref()?;
        let has_stopped = self.status.folder() == Folder::Failed;
        (has_stopped && landing.status == LandingStatus::Held).then(|| {
            format!(
                "It stopped while it was landing on {branch}. Once it is accepted again, land it \
                 with `{}`.",
                self.land_command()
            )
        })
    }
}
