//! Any program as an agent.

use std::io;

use galley_process::Activity;
use jiff::{SignedDuration, Timestamp};

use super::{Call, Driver, Exit, Plan, Reply, Report};
use crate::activity::Narrator;
use crate::evidence::{REQUEST, RESULT, STDOUT};
use crate::{Limit, LimitKind};

/// The exit code with which a program says that it is rate limited: `EX_TEMPFAIL`.
const RATE_LIMITED: i32 = 75;
const DEFAULT_WAIT_S: f64 = 60.0;
const MAX_WAIT_S: f64 = 30.0 * 24.0 * 3600.0;

pub(super) struct AnyProgram {
    pub argv: Vec<String>,
}

impl Driver for AnyProgram {
    fn plan(&self, call: &Call) -> io::Result<Plan> {
        let agent = call.invocation.agent;
        let mut plan = Plan::default();
        plan.args(self.argv.iter().skip(1));
        let result = match call.invocation.sandbox {
            Some(confined) => confined.result_file(),
            None => call.evidence.path(RESULT),
        };
        plan.set
            .push(("GALLEY_REQUEST", call.readable(REQUEST)?.into()));
        plan.set.push(("GALLEY_RESULT", result.into()));
        if let Some(model) = &agent.model {
            plan.set.push(("GALLEY_MODEL", model.into()));
        }
        if let Some(effort) = &agent.effort {
            plan.set.push(("GALLEY_EFFORT", effort.into()));
        }
        Ok(plan)
    }

    fn read_line(&mut self, line: &str, narrator: &mut Narrator) -> Activity {
        narrator.message(line);
        Activity::Output
    }

    fn report(&self, call: &Call, exit: Exit) -> io::Result<Report> {
        let file = Some(call.evidence.read(RESULT)?).filter(|text| !text.trim().is_empty());
        let stdout = || call.evidence.read(STDOUT);
        let reply = match (exit, file) {
            (Exit::Code(0), Some(file)) => Some(Reply::Required(file)),
            (Exit::Code(0), None) => Some(Reply::Text(stdout()?)),
            (Exit::Code(RATE_LIMITED), file) => {
                let wait = retry_after(&file.map_or_else(stdout, Ok)?).unwrap_or(DEFAULT_WAIT_S);
                let wait = SignedDuration::from_secs_f64(wait.min(MAX_WAIT_S));
                let until = Timestamp::now().checked_add(wait).ok();
                Some(Reply::Limited(Limit::new(
                    LimitKind::Rate,
                    &call.invocation.agent.cli,
                    "exit code 75",
                    until,
                )))
            }
            (Exit::Code(_) | Exit::Signal, _) => None,
            (Exit::Idle | Exit::Cut, Some(file)) if retry_after(&file).is_some() => None,
            (Exit::Idle | Exit::Cut, Some(file)) => Some(Reply::Unfinished(file)),
            // It printed its answer and hung. One that was still talking may only have been showing
            // some JSON.
            (Exit::Idle, None) => Some(Reply::Unfinished(stdout()?)),
            (Exit::Cut, None) => None,
        };
        Ok(Report::unpriced(reply))
    }
}

/// The seconds that an answer gives as `retry_after_s`.
fn retry_after(answer: &str) -> Option<f64> {
    let (_, value) = answer.rsplit_once("\"retry_after_s\"")?;
    let value = value.trim_start().strip_prefix(':')?;
    let value = value.trim_start().trim_start_matches('"');
    let number = value.split([',', '}', '"']).next()?;
    number.trim().parse().ok().filter(|seconds| *seconds >= 0.0)
}
