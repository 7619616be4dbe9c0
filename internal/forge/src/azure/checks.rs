//! A pull request's failed builds and statuses, and their logs.

use std::collections::HashSet;

use galley_contract::one_line;
use serde_json::Value;

use super::Azure;
use crate::error::{Result, unless_refused};
use crate::forge::{FailedCheck, PullRequest};
use crate::http::{items, text};
use crate::sanitize::bounded_log;

const MAX_FAILED_STEPS: usize = 5;

impl Azure {
    /// The latest build of each pipeline, where it failed. It is empty when the token lacks the
    /// scope Build (read).
    pub(super) fn failed_builds(&self, pull: &PullRequest) -> Result<Vec<FailedCheck>> {
        let query = format!(
            "branchName=refs/pull/{}/merge&queryOrder=queueTimeDescending",
            pull.number
        );
        let builds = unless_refused(
            self.client
                .list(&format!("{}/_apis/build/builds?{query}", self.project)),
        )?;
        let mut seen = HashSet::new();
        let latest = builds
            .iter()
            .flatten()
            .filter(|build| seen.insert(build["definition"].to_string()));
        let failed = latest.filter(|build| {
            // A build runs on a trial merge; its parameters name the commit that was merged.
            let parameters: Value =
                serde_json::from_str(&text(&build["parameters"])).unwrap_or_default();
            let built = parameters["system.pullRequest.sourceCommitId"].as_str();
            build["result"] == "failed" && built.is_none_or(|commit| commit == pull.head.as_str())
        });
        Ok(Vec::from_iter(failed.map(|build| {
            FailedCheck {
                name: one_line(&text(&build["definition"]["name"]), 200),
                url: build["_links"]["web"]["href"]
                    .as_str()
                    .map(|url| one_line(url, 2_000)),
                summary: build_summary(build),
                run: build["id"].as_u64(),
                project: None,
            }
        })))
    }

    pub(super) fn failed_statuses(&self, pull: &PullRequest) -> Result<Vec<FailedCheck>> {
        let mut statuses = self
            .client
            .list(&format!("{}/{}/statuses", self.pulls, pull.number))?;
        statuses.sort_by_key(|status| std::cmp::Reverse(status["id"].as_u64()));
        let mut seen = HashSet::new();
        statuses.retain(|status| seen.insert(status["context"].to_string()));
        statuses.retain(|status| matches!(status["state"].as_str(), Some("failed" | "error")));
        if !statuses.is_empty() {
            let iteration = self.iteration(pull.number, &pull.head)?;
            statuses.retain(|status| {
                status["iterationId"]
                    .as_u64()
                    .is_none_or(|id| Some(id) == iteration)
            });
        }
        Ok(Vec::from_iter(statuses.iter().map(|status| FailedCheck {
            name: one_line(&text(&status["context"]["name"]), 200),
            url: status["targetUrl"].as_str().map(|url| one_line(url, 2_000)),
            summary: bounded_log(&text(&status["description"]), 4_000),
            run: None,
            project: None,
        })))
    }

    /// The logs of the steps that failed.
    pub(super) fn build_log(&self, build: u64) -> Result<String> {
        let build = format!("{}/_apis/build/builds/{build}", self.project);
        let timeline = self.client.get(&format!("{build}/timeline"))?;
        let failed = items(&timeline["records"])
            .iter()
            .filter(|step| step["type"] == "Task" && step["result"] == "failed");
        let mut lines = Vec::new();
        for step in failed.take(MAX_FAILED_STEPS) {
            if let Some(log) = step["log"]["id"].as_u64() {
                lines.push(format!("== {}", text(&step["name"])));
                let logged = self.client.list(&format!("{build}/logs/{log}"))?;
                lines.extend(logged.iter().map(text));
            }
        }
        Ok(lines.join("\n"))
    }
}

/// What is known of a failed build without its log. One whose YAML is invalid has no other.
fn build_summary(build: &Value) -> String {
    let mut lines = vec!["The build failed.".to_owned()];
    let faults = items(&build["validationResults"]).iter();
    lines.extend(faults.map(|fault| text(&fault["message"])));
    bounded_log(&lines.join("\n"), 4_000)
}
