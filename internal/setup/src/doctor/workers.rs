//! Whether jobs can get to workers: Temporal, the workers on its queue, and the remote.

use galley_contract::{WorkersSettings, count, some_of};
use galley_engine::WorkersView;
use galley_vcs::Repo;

use super::Diagnosis;

const TEMPORAL: &str = "workers";
const REMOTE: &str = "job remote";

pub(super) fn workers_health(repo: Option<&Repo>, settings: &WorkersSettings) -> Vec<Diagnosis> {
    let view = WorkersView::ask(&settings.temporal);
    let mut found = vec![match &view.problem {
        Some(problem) => {
            let (cause, remedy) = problem
                .rsplit_once(". ")
                .unwrap_or((problem, "See to that"));
            Diagnosis::fault(TEMPORAL, cause, remedy)
        }
        None => {
            let names = some_of(view.workers.iter().map(|it| &it.name), 10);
            let workers = count(view.workers.len(), "worker");
            let detail = format!(
                "{workers} on the queue {}: {names}. They use their own agent programs and logins",
                view.queue
            );
            Diagnosis::ok(TEMPORAL, detail)
        }
    }];
    found.extend(repo.map(|repo| remote_health(repo, &settings.remote)));
    found
}

fn remote_health(repo: &Repo, remote: &str) -> Diagnosis {
    let tried = repo.resolve("HEAD").and_then(|head| match head {
        Some(head) => repo.check_may_push_to(remote, &head),
        None => Ok(()),
    });
    match tried {
        Ok(()) => Diagnosis::ok(REMOTE, format!("you can push to {remote}")),
        Err(error) => {
            let remedy = "Correct `workers.remote`, or give git a login for it";
            Diagnosis::of_error(REMOTE, &error.into(), remedy)
        }
    }
}
