//! Running checks on another tree, where nothing that was built from the present one may help them.

use galley_contract::{OrLog, RepoPath};
use galley_vcs::Start;

use super::{ASIDE, CleanCheckout, RECORD};
use crate::Result;
use crate::checks::outputs;

impl CleanCheckout<'_> {
    /// Does `work` on another tree, with what checks have built from the present one out of the
    /// way. That is put back afterwards, so that builds stay warm.
    ///
    /// `work` is told whether anything was put aside. The inner error is a set-up that failed.
    pub fn on_other_tree<T>(
        &mut self,
        start: &Start,
        work: impl FnOnce(&mut Self, bool) -> Result<T>,
    ) -> Result<Result<T, String>> {
        let top = self.plan.site.path.clone();
        let aside = self.plan.site.private.with_file_name(ASIDE);
        outputs::remove(&aside)?;
        let used = self.used_setup_entries()?;
        let built = self.tree_bound_entries()?;
        let had_built = used.iter().chain(&built).any(|entry| !is_cache(entry));
        for entry in used.iter().chain(&built) {
            outputs::transfer(entry, &top, &aside)?;
        }
        let mut failure = self.prepare(start)?;
        let is_missing = |entry: &RepoPath| !top.join(entry.as_path()).exists();
        if failure.is_none() && used.iter().any(is_missing) {
            failure = self.set_up_again(start)?;
        }
        let outcome = match failure {
            Some(failure) => Err(failure),
            None => Ok(work(self, had_built)?),
        };
        let others = self.tree_bound_entries()?;
        self.remove(&others)?;
        let keep = self.kept_folders();
        let warm = built.iter().filter(|entry| outputs::is_warm(entry, &keep));
        // It is gone if the checkout had to be made anew.
        if aside.exists() {
            for entry in used.iter().chain(warm) {
                outputs::transfer(entry, &aside, &top).or_log("put a build folder back");
            }
        }
        outputs::remove(&aside)?;
        Ok(outcome)
    }

    /// The ignored entries that checks have made, and that would make another tree look like this
    /// one.
    fn tree_bound_entries(&mut self) -> Result<Vec<RepoPath>> {
        let keep = self.kept_folders();
        let mut entries = self.built_entries()?;
        entries.retain(|entry| !outputs::fits_any_tree(&self.plan.site.path, entry, &keep));
        Ok(entries)
    }

    /// The ignored entries that set-up made, and that checks have since written to.
    fn used_setup_entries(&self) -> Result<Vec<RepoPath>> {
        let Some(set_up) = &self.record.set_up else {
            return Ok(Vec::new());
        };
        let top = &self.plan.site.path;
        let keep = self.kept_folders();
        // The record is written when set-up ends.
        let record = fs_err::metadata(self.plan.site.private.with_file_name(RECORD))?;
        let is_used = |entry: &&RepoPath| {
            entry.file_name() != b"__pycache__"
                && !outputs::fits_any_tree(top, entry, &keep)
                && outputs::has_changed_since(&top.join(entry.as_path()), &record)
        };
        Ok(set_up.ignored.iter().filter(is_used).cloned().collect())
    }
}

/// Whether an ignored entry only saves time, so that no check can depend on another having made it.
fn is_cache(entry: &RepoPath) -> bool {
    entry.file_name().starts_with(b".") || entry.file_name() == b"__pycache__"
}
