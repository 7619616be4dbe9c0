//! A merge request's failed jobs and statuses, and their logs.

use galley_contract::one_line;
use serde_json::Value;

use super::GitLab;
use crate::error::{Result, unless_refused};
use crate::forge::{FailedCheck, PullRequest};
use crate::http::{items, text};
use crate::sanitize::bounded_log;

/// The most pipelines that are read for one merge request, with those that others started.
const MAX_PIPELINES: usize = 20;

impl GitLab {
    pub(super) fn failures(&self, pull: &PullRequest) -> Result<Vec<FailedCheck>> {
        let answer = self.api.get(&self.pull_route(pull.number))?;
        let pipeline = &answer["head_pipeline"];
        if !self.tests_head(pipeline, pull)? {
            return Ok(Vec::new());
        }
        let mut failed = self.failed_jobs(pipeline)?;
        // Other systems report through statuses. The list has the pipeline's own jobs too.
        let route = format!(
            "projects/{}/repository/commits/{}/statuses?pipeline_id={}",
            pipeline["project_id"],
            text(&pipeline["sha"]),
            pipeline["id"]
        );
        let statuses = unless_refused(self.api.list(&route))?.unwrap_or_default();
        for status in statuses.iter().filter(|status| has_failed(status)) {
            let check = check(status, &status["target_url"], &text(&status["description"]));
            if !failed.iter().any(|job| job.name == check.name) {
                failed.push(check);
            }
        }
        // A pipeline whose file is invalid has no jobs.
        if failed.is_empty() && has_failed(pipeline) {
            let why = pipeline["yaml_errors"]
                .as_str()
                .unwrap_or("The pipeline failed.");
            failed.push(FailedCheck {
                name: "pipeline".to_owned(),
                ..check(pipeline, &pipeline["web_url"], why)
            });
        }
        Ok(failed)
    }

    /// Whether a pipeline ran on the present head, or on a trial merge of it.
    fn tests_head(&self, pipeline: &Value, pull: &PullRequest) -> Result<bool> {
        let head = pull.head.as_str();
        let Some(tested) = pipeline["sha"].as_str() else {
            return Ok(false);
        };
        let name = text(&pipeline["ref"]);
        let is_trial = name.starts_with("refs/merge-requests/") && !name.ends_with("/head");
        if tested == head || !is_trial {
            return Ok(tested == head);
        }
        let route = format!(
            "projects/{}/repository/commits/{tested}",
            pipeline["project_id"]
        );
        let merge = unless_refused(self.api.get(&route))?.unwrap_or_default();
        Ok(items(&merge["parent_ids"])
            .iter()
            .any(|parent| parent == head))
    }

    /// The failed jobs of a pipeline, and of the failed pipelines that it started.
    fn failed_jobs(&self, pipeline: &Value) -> Result<Vec<FailedCheck>> {
        let mut failed = Vec::new();
        let mut waiting = vec![pipeline.clone()];
        for _ in 0..MAX_PIPELINES {
            let Some(pipeline) = waiting.pop() else {
                break;
            };
            // It may be a fork's, or another project's that the token cannot read.
            let project = &pipeline["project_id"];
            let list = |kind: &str| -> Result<Vec<Value>> {
                let route = format!(
                    "projects/{project}/pipelines/{}/{kind}?scope=failed",
                    pipeline["id"]
                );
                let listed = unless_refused(self.api.list(&route))?.unwrap_or_default();
                Ok(listed.into_iter().filter(has_failed).collect())
            };
            for job in list("jobs")? {
                let why = format!("The job failed: {}", text(&job["failure_reason"]));
                failed.push(FailedCheck {
                    run: job["id"].as_u64(),
                    project: project.as_u64(),
                    ..check(&job, &job["web_url"], &why)
                });
            }
            let started = list("bridges")?
                .into_iter()
                .map(|mut bridge| bridge["downstream_pipeline"].take());
            waiting.extend(started.filter(Value::is_object));
        }
        Ok(failed)
    }

    /// A job's log, or nothing for a check that is no job.
    pub(super) fn trace(&self, check: &FailedCheck) -> Result<String> {
        let Some((project, job)) = check.project.zip(check.run) else {
            return Ok(String::new());
        };
        let trace = self
            .api
            .text(&format!("projects/{project}/jobs/{job}/trace"))?;
        Ok(without_sections(up_to_scripts_end(&trace)))
    }
}

fn has_failed(run: &Value) -> bool {
    run["status"] == "failed" && run["allow_failure"] != true
}

fn check(run: &Value, url: &Value, summary: &str) -> FailedCheck {
    FailedCheck {
        name: one_line(&text(&run["name"]), 200),
        url: url.as_str().map(|url| one_line(url, 2_000)),
        summary: bounded_log(summary, 4_000),
        run: None,
        project: None,
    }
}

/// A trace without what the runner does after the job's script, such as uploading and cleaning up.
fn up_to_scripts_end(trace: &str) -> &str {
    let ends_script = |start: &usize| {
        let mark = trace[*start..].split(['\r', '\n']).next();
        mark.is_some_and(|mark| mark.ends_with(":step_script"))
    };
    let mut starts = trace.match_indices("section_end:").map(|(start, _)| start);
    starts.find(ends_script).map_or(trace, |end| &trace[..end])
}

/// A trace without the marks by which GitLab's page folds it. Each ends with a carriage return.
fn without_sections(trace: &str) -> String {
    let mut log = String::with_capacity(trace.len());
    for part in trace.split_inclusive(['\r', '\n']) {
        let mark = part
            .find("section_start:")
            .or_else(|| part.find("section_end:"));
        match mark {
            Some(start) if part.ends_with('\r') => log += &part[..start],
            _ => log += part,
        }
    }
    log
}
