//! Running one task in this process, as `galley run` does.

use std::slice;
use std::time::Duration;

use galley_config::Report;
use galley_contract::{ActivityKind, OrLog, Status, TaskId};
use galley_process::KeepAwake;
use galley_task::Actor;

use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{DaemonControl, Result, TaskSource, driver, intake, requests, tasks, waiting};

/// How often a task that has to wait is looked at.
const TICK: Duration = Duration::from_millis(200);

/// Queues the task of `source` and runs it. Each report of warnings goes to `warn`.
pub(crate) fn run(
    services: &Services,
    source: &TaskSource,
    control: &DaemonControl,
    warn: impl Fn(&Report) + Sync,
) -> Result<TaskId> {
    let (validated, report) = intake::inspect(services, source, source.parse(), None)?;
    let Some(task) = validated else {
        return Err(report.into());
    };
    warn(&report);
    std::thread::scope(|threads| {
        // This looks at every file of the user's checkout, which the task need not wait for.
        threads.spawn(|| {
            let found = intake::uncommitted_warning(services, &task, slice::from_ref(source));
            warn(
                &found
                    .or_log("look for uncommitted changes")
                    .unwrap_or_default(),
            );
        });
        let claimed =
            requests::admit_validated(services, source, task.clone(), None, Actor::Terminal)?;
        run_until_stopped(services, claimed, control)
    })
}

fn run_until_stopped(
    services: &Services,
    claimed: ClaimedTask,
    control: &DaemonControl,
) -> Result<TaskId> {
    let id = claimed.id.clone();
    let mut held = Some(claimed);
    let _awake = KeepAwake::start();
    let mut last_reported = None;
    while !control.is_stopping() {
        let summary = services
            .tasks
            .summary(&id)?
            .ok_or_else(|| tasks::never_queued(&id))?;
        let wait = waiting::explain(services, &summary);
        if !summary.is_active() || wait.as_ref().is_some_and(|wait| wait.is_lasting) {
            break;
        }
        // The claim is let go while the task waits, so a daemon on the same root may take it over.
        let claimed = match (held.take(), &wait) {
            (_, Some(_)) => None,
            (Some(claimed), None) => Some(claimed),
            (None, None) => ClaimedTask::try_claim(services, &id)?,
        };
        if let Some(mut claimed) = claimed {
            driver::drive(services, &mut claimed, &control.signal())?;
            continue;
        }
        let taken_over = (summary.status == Status::Running).then(|| {
            format!("a daemon has taken it over; follow it with `galley task logs {id} -f`")
        });
        if let Some(why) = wait.map(|wait| wait.text).or(taken_over)
            && last_reported.as_ref() != Some(&why)
        {
            services
                .reporter
                .emit(Some(&id), ActivityKind::Step, &format!("Waiting: {why}"));
            last_reported = Some(why);
        }
        std::thread::sleep(TICK);
    }
    Ok(id)
}
