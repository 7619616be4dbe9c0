//! Pipelines. The runs on one commit are the jobs of a child of that commit's pipeline.
//!
//! A run whose name starts with `external` is a commit status instead, and one whose name starts
//! with `optional` may fail.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{PROJECT_ID, page};
use crate::forge::server::{Request, Response};
use crate::forge::state::{Check, State};

/// What a child pipeline's id has above its parent's.
const CHILD: u64 = 1 << 40;

/// A merge request's `head_pipeline`. As on GitLab, it lags behind a push.
pub fn latest(state: &State, number: u64) -> Value {
    let last = state.checks.iter().rfind(|run| run.number == number);
    last.map_or(Value::Null, |run| pipeline(state, run, run.id))
}

pub fn serve(state: &State, request: &Request, route: &[&str]) -> Option<Response> {
    let run = |id: u64| state.checks.iter().find(|run| run.id == id % CHILD);
    let scope = request.query("scope").or(request.query("scope[]"));
    let listed = |mut all: Vec<Value>| {
        all.retain(|each| scope.as_ref().is_none_or(|scope| each["status"] == *scope));
        page(request, all)
    };
    Some(match route {
        ["pipelines", id, kind] => {
            let id: u64 = id.parse().ok()?;
            let run = run(id)?;
            match (*kind, id > CHILD) {
                ("jobs", true) => {
                    let runs = runs(state, &run.commit).filter(|run| !is_external(run));
                    listed(runs.map(job).collect())
                }
                ("bridges", false) => {
                    let child = pipeline(state, run, id + CHILD);
                    let status = &child["status"];
                    listed(vec![
                        json!({"id": id, "status": status, "downstream_pipeline": child}),
                    ])
                }
                _ => listed(Vec::new()),
            }
        }
        ["repository", "commits", commit, "statuses"] => listed(
            runs(state, commit)
                .filter(|run| is_external(run))
                .map(job)
                .collect(),
        ),
        ["jobs", id, "trace"] => {
            let log = run(id.parse().ok()?)?.log.as_ref()?;
            Response::text(&format!(
                "section_start:1:step_script\r\x1b[0K{log}\n\x1b[0Ksection_end:2:step_script\r\x1b[0K\
                 section_start:2:cleanup_file_variables\r\x1b[0KCleaning up project directory\n"
            ))
        }
        _ => return None,
    })
}

/// The last run of each name on a commit.
fn runs<'a>(state: &'a State, commit: &str) -> impl Iterator<Item = &'a Check> {
    let runs = state.checks.iter().filter(|run| run.commit == commit);
    BTreeMap::from_iter(runs.map(|run| (&run.name, run))).into_values()
}

fn is_external(run: &Check) -> bool {
    run.name.starts_with("external")
}

fn may_fail(run: &Check) -> bool {
    run.name.starts_with("optional")
}

fn status(failed: bool) -> &'static str {
    if failed { "failed" } else { "success" }
}

fn pipeline(state: &State, run: &Check, id: u64) -> Value {
    let failed = runs(state, &run.commit).any(|run| run.log.is_some() && !may_fail(run));
    json!({
        "id": id, "project_id": PROJECT_ID, "sha": run.commit, "status": status(failed),
        "ref": state.pull(run.number).branch,
    })
}

fn job(run: &Check) -> Value {
    json!({
        "id": run.id, "name": run.name, "status": status(run.log.is_some()),
        "allow_failure": may_fail(run), "failure_reason": "script_failure",
        "description": if is_external(run) { run.log.as_ref() } else { None },
        "web_url": format!("https://ci.example.test/{}", run.id),
    })
}
