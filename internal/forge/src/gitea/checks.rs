//! A pull request's failed statuses, and whether it conflicts with its base.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use galley_contract::{CommitId, one_line};
use serde_json::Value;

use super::Gitea;
use crate::error::{Result, unless_refused};
use crate::forge::FailedCheck;
use crate::http::{lock, text};
use crate::sanitize::bounded_log;

/// How long Gitea is given to try a merge.
const MERGE_TRIAL: Duration = Duration::from_secs(60);

impl Gitea {
    pub(super) fn failed_statuses(&self, head: &CommitId) -> Result<Vec<FailedCheck>> {
        // The combined status would drop superseded ones itself, but does not say if it has pages.
        let route = format!("{}/statuses/{head}", self.repo);
        let mut statuses = unless_refused(self.api.list(&route))?.unwrap_or_default();
        statuses.sort_by_key(|status| std::cmp::Reverse(status["id"].as_u64()));
        let mut seen = std::collections::HashSet::new();
        statuses.retain(|status| seen.insert(text(&status["context"])));
        statuses.retain(|status| matches!(status["status"].as_str(), Some("failure" | "error")));
        let is_of_a_job = |status: &Value| text(&status["target_url"]).contains("/actions/runs/");
        let jobs = if statuses.iter().any(is_of_a_job) {
            unless_refused(self.jobs(head))?.unwrap_or_default()
        } else {
            Vec::new()
        };
        let mut failed = Vec::new();
        for status in &statuses {
            // A status of Gitea Actions names its job only by the path of the job's page.
            let target = text(&status["target_url"]);
            let job = jobs
                .iter()
                .find(|job| is_of_a_job(status) && text(&job["html_url"]).ends_with(&target));
            let url = job.map_or(target, |job| text(&job["html_url"]));
            failed.push(FailedCheck {
                name: one_line(&text(&status["context"]), 200),
                url: Some(one_line(&url, 2_000)).filter(|url| !url.is_empty()),
                summary: bounded_log(&text(&status["description"]), 4_000),
                run: job.and_then(|job| job["id"].as_u64()),
                project: None,
            });
        }
        Ok(failed)
    }

    /// The jobs that Gitea Actions has for a commit. Only the repository's owners may list them.
    fn jobs(&self, head: &CommitId) -> Result<Vec<Value>> {
        let runs = format!("{}/actions/runs", self.repo);
        let mut jobs = Vec::new();
        for run in self
            .api
            .list_at(&format!("{runs}?head_sha={head}"), "/workflow_runs")?
        {
            jobs.extend(
                self.api
                    .list_at(&format!("{runs}/{}/jobs", run["id"]), "/jobs")?,
            );
        }
        Ok(jobs)
    }
}

/// Tells a conflict from a merge that Gitea is still trying, both of which it calls not mergeable.
#[derive(Default)]
pub(super) struct Conflicts {
    /// For each pull request that is not mergeable, its head and base, and since when.
    unmergeable: Mutex<HashMap<Option<u64>, (String, Instant)>>,
}

impl Conflicts {
    pub fn judge(&self, pull: &Value, now: Instant) -> Option<bool> {
        let number = pull["number"].as_u64();
        let mut unmergeable = lock(&self.unmergeable);
        let earlier = unmergeable.remove(&number);
        if pull["mergeable"] == true {
            return Some(false);
        }
        // A draft is never mergeable.
        if pull["draft"] == true || pull["state"] != "open" {
            return None;
        }
        let commits = format!("{} {}", pull["head"]["sha"], pull["base"]["sha"]);
        let since = match earlier {
            Some((same, since)) if same == commits => since,
            _ => now,
        };
        unmergeable.insert(number, (commits, since));
        (now.duration_since(since) >= MERGE_TRIAL).then_some(true)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_stays_unmergeable_conflicts() {
        let conflicts = Conflicts::default();
        let start = Instant::now();
        let judge = |minute: u32, head: &str, mergeable: bool, draft: bool| {
            let pull = json!({
                "number": 1, "state": "open", "head": {"sha": head},
                "mergeable": mergeable, "draft": draft,
            });
            conflicts.judge(&pull, start + MERGE_TRIAL * minute)
        };
        assert_eq!(judge(0, "a", false, false), None);
        assert_eq!(judge(1, "a", false, false), Some(true));
        assert_eq!(judge(2, "b", false, false), None);
        assert_eq!(judge(3, "b", true, false), Some(false));
        assert_eq!(judge(4, "b", false, false), None);
        assert_eq!(judge(9, "b", false, true), None);
    }
}
