//! What each reviewer is shown.

use std::fs;
use std::path::{Path, PathBuf};

use galley_contract::{
    DiffMode, DiffPayload, ReviewRequest, ReviewSettings, SUPERVISOR, head_and_tail,
};
use galley_review::{Look, Subject};
use galley_store::At;
use galley_vcs::Patch;

use super::Sitting;
use crate::ActivityKind;
use crate::steps::Halt;

const RULES_FILES: [&str; 3] = [".galley/review.md", "REVIEW.md", ".codereview.md"];
const MAX_RULES: usize = 32 << 10;

const LOST_DELTA: &str = "The tree that was last reviewed is gone, or cannot be replayed onto today's base, so this is a full review.";

/// What every review's request starts from. `patch` is the file of the whole diff.
pub(crate) fn blank_request(
    settings: &ReviewSettings,
    subject: &Subject,
    round: u32,
    patch: PathBuf,
) -> ReviewRequest {
    ReviewRequest {
        round,
        reviewer: String::new(),
        focus: None,
        goal: String::new(),
        acceptance_criteria: Vec::new(),
        earlier_acceptance: Vec::new(),
        base: subject.base.clone(),
        tree: subject.tree.clone(),
        report: None,
        inputs: Vec::new(),
        skeletons: Vec::new(),
        checks: Vec::new(),
        excluded: Vec::new(),
        changed_paths: Vec::new(),
        outside_scope: Vec::new(),
        warnings: Vec::new(),
        rules: None,
        dimensions: settings.dimensions.clone(),
        blocking_severities: settings.policy.blocking_severities.clone(),
        guidance: settings.guidance.clone(),
        diff: DiffPayload {
            mode: DiffMode::Full,
            text: String::new(),
            omitted: Vec::new(),
            full_patch: patch,
        },
        open_findings: Vec::new(),
        dismissed_findings: Vec::new(),
        fault: None,
    }
}

impl Sitting<'_> {
    /// Adds the rules, and gives the patch a folder of its own: a reviewer may read all of that folder, and the
    /// executor's claims lie beside the original.
    pub(super) fn complete_common(&mut self) -> Result<(), Halt> {
        self.common.rules = self.rules()?;
        let alone = self.evidence.join("patch/diff.patch");
        copy(&self.common.diff.full_patch, &alone).at(&alone)?;
        self.common.diff.full_patch = alone;
        Ok(())
    }

    fn rules(&self) -> Result<Option<String>, Halt> {
        let (objects, mut found) = (self.repo.objects()?, Vec::new());
        for path in RULES_FILES.iter().filter_map(|name| name.parse().ok()) {
            found.extend(
                objects
                    .file(self.trusted, &path)?
                    .map(|text| String::from_utf8_lossy(&text).into_owned()),
            );
        }
        Ok((!found.is_empty()).then(|| head_and_tail(&found.join("\n\n"), MAX_RULES)))
    }

    pub(super) fn request(
        &self,
        name: &str,
        focus: Option<&String>,
        look: &Look,
        fault: Option<&String>,
    ) -> Result<ReviewRequest, Halt> {
        let mut request = self.common.clone();
        let delta = self.delta(look)?;
        let (mode, shown) = match (look, &delta) {
            (Look::Unchanged, _) => (DiffMode::Unchanged, None),
            (_, Some(delta)) => (DiffMode::Delta, Some(delta)),
            (_, None) => (DiffMode::Full, Some(self.whole)),
        };
        let last = self
            .ledger
            .standings()
            .get(name)
            .map(|standing| &standing.subject);
        let only_base_moved = last
            .is_some_and(|last| last.tree == self.subject.tree && last.base != self.subject.base);
        if mode == DiffMode::Full && (look.mode() == DiffMode::Delta || only_base_moved) {
            request.warnings.push(LOST_DELTA.to_owned());
            (self.tell)(ActivityKind::Warning, LOST_DELTA);
        }
        let files = shown.map_or(&[][..], |patch| &patch.files);
        let section = |file: &_| {
            shown
                .and_then(|patch| patch.text(file).ok())
                .unwrap_or_default()
        };
        request.diff = self.ledger.payload(
            name,
            mode,
            files,
            &self.whole.files,
            request.diff.full_patch,
            section,
        );
        (request.reviewer, request.focus, request.fault) =
            (name.to_owned(), focus.cloned(), fault.cloned());
        request.open_findings = self.ledger.findings_for(name, &self.settings.review);
        request.dismissed_findings = self.ledger.dismissed_findings();
        if name == SUPERVISOR && mode != DiffMode::Full {
            request.earlier_acceptance = self.ledger.acceptance().to_vec();
        }
        Ok(request)
    }

    /// What changed since a reviewer's last look, without what a new base brought in, if that can be told.
    fn delta(&self, look: &Look) -> Result<Option<Patch>, Halt> {
        let Look::Delta { tree, base } = look else {
            return Ok(None);
        };
        if !self.repo.objects()?.has_tree(tree) {
            return Ok(None);
        }
        let replayed = || {
            self.repo
                .replay(tree, base, &self.subject.base)
                .ok()
                .filter(|it| it.conflicts.is_empty())
        };
        let from = if *base == self.subject.base {
            Some(tree.clone())
        } else {
            replayed().map(|merge| merge.tree)
        };
        Ok(from
            .map(|from| self.repo.diff(&from, &self.subject.tree))
            .transpose()?)
    }
}

/// Not a link, or a reviewer that wrote to it would spoil the evidence.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if to.symlink_metadata().is_ok() {
        fs::remove_file(to)?;
    }
    fs::copy(from, to).map(drop)
}
