//! Taking the measurements that an eval still lacks.

use std::path::PathBuf;

use galley_contract::{ActivityKind, Error, OrLog, Settings, Usage};
use galley_store::{repo_key, write_versioned};
use galley_task::WaitReason;
use galley_vcs::Excerpt;

use super::cases::Case;
use super::record::{Blocker, Lineup, Measurement, Record};
use super::{Eval, EvalView, Side};
use crate::activity::Progress;
use crate::error::{StepError, StepResult};
use crate::scratch::{self, remove_folder};
use crate::{DaemonControl, Result, branch_review, sandboxes, spending, waiting};

/// One run of the command.
struct Run<'a> {
    eval: &'a Eval,
    control: &'a DaemonControl,
    max_cost_usd: Option<f64>,
    spent: Usage,
}

impl Eval {
    /// Takes the missing measurements, one call at a time, until all are there or it has to stop.
    ///
    /// No call starts once this run has been billed `max_cost_usd`.
    pub fn run(&self, max_cost_usd: Option<f64>, control: &DaemonControl) -> Result<EvalView> {
        let services = &self.services;
        let lock = format!("eval-{}", repo_key(self.repo.main_root()));
        let _lock = services.root.try_lock(&lock)?.ok_or_else(|| {
            Error::busy("another `galley eval` is running in this repository")
                .hint("Wait for it to end")
        })?;
        scratch::clear_abandoned(services);
        let mut run = Run {
            eval: self,
            control,
            max_cost_usd,
            spent: Usage::default(),
        };
        let sandboxes = sandboxes::of(&services.root, &self.settings, None)?;
        sandboxes::check(sandboxes.as_ref(), run.progress())?;
        let ending = run.measure_all();
        remove_folder(&run.excerpt_folder()).or_log("remove an eval's repository");
        let stopped = match ending {
            Ok(()) => None,
            Err(_) if control.is_stopping() => Some("It was interrupted".to_owned()),
            Err(StepError::Wait(reason)) => {
                Some(match waiting::explain_reason(services, &reason) {
                    Some(wait) => format!("It has to wait: {}", wait.text),
                    None => "An agent is rate limited".to_owned(),
                })
            }
            Err(StepError::Stop(failure)) => Some(failure.message),
            Err(error) => return Err(error.into_error()),
        };
        Ok(EvalView {
            stopped,
            usage: run.spent,
            ..self.view()?
        })
    }
}

impl Run<'_> {
    fn measure_all(&mut self) -> StepResult {
        let cases = &self.eval.cases;
        for (number, case) in (1..).zip(cases) {
            for (side, words) in [
                (Side::Planted, "the planted fault"),
                (Side::Control, "the control"),
            ] {
                let commit = case.commit.short();
                let title = format!("Case {number} of {}, from {commit}: {words}", cases.len());
                self.measure_change(case, side, &title)?;
            }
        }
        Ok(())
    }

    fn measure_change(&mut self, case: &Case, side: Side, title: &str) -> StepResult {
        let eval = self.eval;
        let file = eval.record_file(case, side);
        let mut record = Record::read(&file)?;
        let mut excerpt = None;
        let mut complete = |record: &mut Record, lineup: Lineup| -> StepResult {
            if !record.lacks(&lineup) {
                return Ok(());
            }
            self.check_limits(&lineup)?;
            let excerpt = match &mut excerpt {
                Some(excerpt) => excerpt,
                none => {
                    self.progress().emit(ActivityKind::Step, title);
                    none.insert(self.make_excerpt(case, side)?)
                }
            };
            let measurement = self.measure(excerpt, &lineup)?;
            record.measurements.insert(lineup.key(), measurement);
            Ok(write_versioned(&file, &*record)?)
        };
        for name in eval.panel(case) {
            complete(&mut record, eval.alone(name))?;
        }
        let together = eval.together(case, &record);
        complete(&mut record, together)?;
        if let Some(verified) = eval.verified(case, &record) {
            complete(&mut record, verified)?;
        }
        Ok(())
    }

    fn check_limits(&self, lineup: &Lineup) -> StepResult {
        if self.control.is_stopping() {
            return Err(StepError::Interrupted);
        }
        // Putting answers together calls nobody.
        if !lineup.answers.is_empty() && lineup.review.verifier.is_none() {
            return Ok(());
        }
        let billed = self.spent.metered_usd();
        if let Some(cap) = self.max_cost_usd.filter(|cap| billed >= *cap) {
            return Err(StepError::Stop(galley_contract::Failure::new(
                galley_contract::Phase::Supervisor,
                galley_contract::FailureKind::SpendLimit,
                format!("It has cost ${billed:.2}, and --max-cost-usd is ${cap:.2}"),
            )));
        }
        spending::wait_while(&self.eval.services, WaitReason::DailySpend)
    }

    fn make_excerpt(&self, case: &Case, side: Side) -> Result<Excerpt> {
        let folder = self.excerpt_folder();
        remove_folder(&folder)?;
        let (from, to) = match side {
            Side::Planted => (&case.fixed, &case.faulty),
            Side::Control => (&case.faulty, &case.fixed),
        };
        Ok(self.eval.repo.excerpt(from, to, &folder)?)
    }

    fn measure(&mut self, excerpt: &Excerpt, lineup: &Lineup) -> StepResult<Measurement> {
        let services = &self.eval.services;
        let settings = Settings {
            review: lineup.review.clone(),
            ..self.eval.settings.clone()
        };
        let signal = self.control.signal();
        let scope = services
            .new_scope()
            .stop_when(move || signal.is_immediate());
        let folder = self.excerpt_folder();
        let given = &lineup.answers;
        let mut round =
            branch_review::single_round(services, scope, &folder, excerpt, &settings, given)?;
        self.spent += round.usage;
        let mut measurement = Measurement {
            calls: round.calls,
            usage: round.usage,
            duration_ms: round.duration_ms,
            ..Measurement::default()
        };
        let blockers = match round.blockers {
            Err(StepError::Stop(_)) => {
                let text = "It gave no usable answer in two tries, and so found nothing";
                self.progress().emit(ActivityKind::Warning, text);
                measurement.unanswered = true;
                return Ok(measurement);
            }
            other => other?,
        };
        // A review goes on without a paused verifier, but that would be no measure of it.
        if let Some(verifier) = &lineup.review.verifier
            && round.calls > 0
            && let Some(pause) = spending::awaited_pause(services, verifier)
        {
            return Err(StepError::Wait(pause));
        }
        if given.is_empty() {
            measurement.answer = round.answers.pop();
        }
        for finding in blockers {
            measurement.blockers.push(Blocker {
                file: finding.file,
                line: finding.line,
                title: finding.title,
            });
        }
        Ok(measurement)
    }

    /// The repository of the change at hand. Its name is the same for all, so it tells nothing.
    fn excerpt_folder(&self) -> PathBuf {
        self.eval.folder.join("repository")
    }

    fn progress(&self) -> Progress<'_> {
        Progress {
            reporter: &self.eval.services.reporter,
            task: None,
        }
    }
}
