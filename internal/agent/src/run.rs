//! One question put to an agent, at most once.

use std::io;

use galley_contract::{Cli, Usage, head_and_tail, printable};
use galley_process::Ending;
use galley_review::redact;

use crate::activity::Narrator;
use crate::answer::{self, Answer};
use crate::cli::{self, Call, Exit, Reply, Report};
use crate::environment::Environment;
use crate::evidence::{
    Evidence, Keys, PLAN, PlanRecord, RECEIPT, RECORD, REQUEST, RESULT, RunRecord, STDERR, STDOUT,
};
use crate::files::if_present;
use crate::launch::{launch, shortage_in};
use crate::question::Question;
use crate::{Invocation, Outcome, Run};

/// The most bytes of a crashed program's last words that go into the message.
const MAX_MESSAGE_BYTES: usize = 1500;

/// What the evidence folder holds of this very run.
enum Earlier<A> {
    Finished(Run<A>),
    /// `uncounted` is what it had used when Galley was killed.
    Unfinished {
        uncounted: Usage,
    },
}

impl<A: Answer> Question<A> {
    /// Runs the agent, unless the evidence holds this very run, finished.
    pub fn ask(&self, invocation: &Invocation, environment: &Environment) -> io::Result<Run<A>> {
        let evidence = Evidence::open(invocation.dir, Keys::of(invocation.daemon))?;
        let resume = invocation.resume.filter(|session| {
            session.fits(invocation.agent) && session.cwd == invocation.cwd.to_string_lossy()
        });
        let call = Call {
            invocation,
            environment,
            evidence: &evidence,
            purpose: self.purpose,
            prompt_file: self.prompt_file,
            schema: self.schema,
            reads: self.reads.as_deref(),
            resume: resume.cloned(),
        };
        let run = match self.recall(&call)? {
            Earlier::Finished(run) => Run {
                had_other_prompt: evidence.read(self.prompt_file)?
                    != evidence.keys.hide(&self.prompt_for(&call)),
                ..run
            },
            Earlier::Unfinished { uncounted } => {
                evidence.set_aside([self.prompt_file, self.answer_file])?;
                call.empty_outbox()?;
                self.start(&call, uncounted)?
            }
        };
        if let Outcome::Answered(answer) = &run.outcome {
            evidence.write_json(self.answer_file, answer)?;
        }
        Ok(run)
    }

    /// Reads what an earlier start left, and recovers an answer that was given but not recorded.
    fn recall(&self, call: &Call) -> io::Result<Earlier<A>> {
        let evidence = call.evidence;
        let nothing = Earlier::Unfinished {
            uncounted: Usage::default(),
        };
        if let Some(record) = evidence.read_record::<RunRecord<A>>(RECORD)? {
            let run = record.run;
            if record.key != call.invocation.key || !run.outcome.is_finished() {
                return Ok(nothing);
            }
            return Ok(match run.outcome {
                // Whatever kept Galley from counting the crash, such as a full disk, may have
                // caused it.
                Outcome::Crashed(_) => Earlier::Unfinished {
                    uncounted: run.usage,
                },
                _ => Earlier::Finished(run),
            });
        }
        let Some(plan) = evidence.read_record::<PlanRecord>(PLAN)? else {
            return Ok(nothing);
        };
        // Galley was killed while the program ran, or just after.
        call.collect_result()?;
        evidence.scrub()?;
        call.clear_scratch();
        if plan.key != call.invocation.key {
            return Ok(nothing);
        }
        let call = Call {
            resume: plan.resumed,
            ..*call
        };
        let mut driver = cli::driver(&call);
        let mut narrator = Narrator::new(&|_| {}, call.invocation.worktree);
        let stdout = evidence.read(STDOUT)?;
        for line in stdout.lines() {
            driver.read_line(line, &mut narrator);
        }
        // A power cut can keep the receipt, and leave zeros in place of what came before it.
        let is_damaged = stdout.ends_with('\0') || evidence.read(RESULT)?.ends_with('\0');
        let exit = if evidence.path(RECEIPT).exists() && !is_damaged {
            Exit::Code(0)
        } else {
            Exit::Cut
        };
        let Report {
            reply,
            usage,
            session,
            denied,
            ..
        } = driver.report(&call, exit)?;
        // A failure may have been part of the same crash, so only a run that reached its answer is
        // kept.
        let Some(answer) = reply.and_then(|reply| self.read(reply)) else {
            // What a resumed conversation used will show in its totals when it is resumed again.
            let is_lost = call.resume.is_none() && usage.tokens() > 0;
            return Ok(if is_lost {
                Earlier::Unfinished { uncounted: usage }
            } else {
                nothing
            });
        };
        let modified = |name| {
            let time = fs_err::metadata(evidence.path(name)).and_then(|file| file.modified());
            if_present(time, "read when a file was written")
        };
        let elapsed = modified(STDOUT)
            .zip(modified(PLAN))
            .and_then(|(end, start)| end.duration_since(start).ok());
        let run = Run {
            outcome: answer,
            usage,
            session,
            duration_ms: elapsed.unwrap_or_default().as_millis() as u64,
            denied,
            had_other_prompt: false,
        };
        keep(
            &call,
            "was recovered from its output after Galley was interrupted",
            run,
        )
        .map(Earlier::Finished)
    }

    /// The prompt, with the limits of the call's sandbox.
    fn prompt_for(&self, call: &Call) -> String {
        let limits = call.invocation.sandbox.map_or("", |it| &it.limits);
        format!("{}{limits}", self.prompt)
    }

    /// Starts the program and records the run, adding `uncounted` to what it used.
    fn start(&self, call: &Call, uncounted: Usage) -> io::Result<Run<A>> {
        let evidence = call.evidence;
        let prompt = self.prompt_for(call);
        evidence.write(self.prompt_file, &prompt)?;
        let request = self.request.as_ref();
        let request = request.map_err(|error| io::Error::other(error.to_string()))?;
        evidence.write_json(REQUEST, request)?;
        let mut driver = cli::driver(call);
        let launched = launch(call, &mut *driver, &evidence.keys.hide(&prompt));
        let scrubbed = call.collect_result().and_then(|()| evidence.scrub());
        let finished = match launched? {
            Ok(finished) => finished,
            Err(reason) => {
                let outcome = Outcome::Crashed(evidence.keys.hide(&reason).into_owned());
                let run = Run {
                    outcome,
                    usage: uncounted,
                    session: call.resume.clone(),
                    duration_ms: 0,
                    denied: Vec::new(),
                    had_other_prompt: false,
                };
                return keep(call, "did not start", run);
            }
        };
        scrubbed?;
        let exit = match finished.ending {
            Ending::Exited(code) => Exit::Code(code),
            Ending::Signalled(_) => Exit::Signal,
            Ending::Idle => Exit::Idle,
            Ending::TimedOut | Ending::Stopped | Ending::Lingered => Exit::Cut,
        };
        let Report {
            reply,
            mut usage,
            session,
            worked,
            denied,
        } = driver.report(call, exit)?;
        usage += uncounted;
        let outcome = self.outcome(call, finished.ending, reply)?;
        if matches!(outcome, Outcome::Crashed(_))
            && !worked
            && let Some(shortage) = shortage_in(&evidence.read(STDERR)?)
        {
            return Err(shortage);
        }
        let outcome = match outcome {
            Outcome::Crashed(reason) if call.resume.is_some() && !worked => {
                Outcome::ResumeFailed(reason)
            }
            outcome => outcome,
        };
        // A run that was refused before any work leaves the conversation as it was.
        let session = match outcome {
            Outcome::ResumeFailed(_) => session,
            _ => session.or_else(|| call.resume.clone()),
        };
        let run = Run {
            outcome,
            usage,
            session,
            duration_ms: finished.elapsed.as_millis() as u64,
            denied,
            had_other_prompt: false,
        };
        keep(call, &finished.ending.to_string(), run)
    }

    /// What the way in which the program ended and its reply amount to.
    fn outcome(&self, call: &Call, ending: Ending, reply: Option<Reply>) -> io::Result<Outcome<A>> {
        let cut_short = match ending {
            Ending::TimedOut => Some(Outcome::TimedOut),
            Ending::Idle => Some(Outcome::Idle),
            Ending::Stopped => Some(Outcome::Stopped),
            Ending::Exited(_) | Ending::Signalled(_) | Ending::Lingered => None,
        };
        // The others' standard output is a stream of events, which would explain nothing to a
        // person.
        let is_command = matches!(call.invocation.agent.cli, Cli::Command { .. });
        let name = call.invocation.agent.cli.name();
        Ok(match (reply, cut_short) {
            (Some(Reply::Limited(limit)), _) if ending != Ending::Stopped => {
                Outcome::Limited(limit)
            }
            // What a program says as it is being ended is not its considered last word.
            (Some(Reply::Text(text)), Some(cut_short)) => {
                self.read(Reply::Unfinished(text)).unwrap_or(cut_short)
            }
            (reply, Some(cut_short)) => reply
                .and_then(|reply| self.read(reply))
                .unwrap_or(cut_short),
            (Some(Reply::Failed(reason)), None) => {
                crashed(call, format!("{name} failed: {reason}"), &[STDERR])?
            }
            (reply, None) => match reply.and_then(|reply| self.read(reply)) {
                Some(outcome) => outcome,
                None if ending == Ending::Exited(0) => {
                    crashed(call, format!("{name} ended with no result"), &[STDERR])?
                }
                None if is_command => crashed(call, format!("{name} {ending}"), &[STDERR, STDOUT])?,
                None => crashed(call, format!("{name} {ending}"), &[STDERR])?,
            },
        })
    }

    /// The answer, good or bad, if the reply amounts to one.
    fn read(&self, reply: Reply) -> Option<Outcome<A>> {
        let answer = match reply {
            Reply::Structured(value) => answer::from_value(value),
            Reply::Required(text) => answer::required(&text, &self.prompt),
            Reply::Text(text) => answer::from_text(&text, &self.prompt),
            Reply::Unfinished(text) => Ok(answer::required(&text, &self.prompt).ok()?),
            Reply::Unusable(fault) => Err(message(&fault)),
            Reply::Limited(_) | Reply::Failed(_) => return None,
        };
        Some(answer.map_or_else(Outcome::BadAnswer, Outcome::Answered))
    }
}

/// Records the run in the evidence, durably, so that not even a power cut has it paid for twice.
fn keep<A: Answer>(call: &Call, ending: &str, run: Run<A>) -> io::Result<Run<A>> {
    let record = RunRecord {
        key: call.invocation.key.clone(),
        ending: ending.to_owned(),
        run,
    };
    call.evidence.write_durable_record(RECORD, &record)?;
    call.empty_outbox()?;
    Ok(record.run)
}

/// A crash whose message is `headline`, then the end of the first of `logs` that has anything in
/// it.
fn crashed<A>(call: &Call, headline: String, logs: &[&str]) -> io::Result<Outcome<A>> {
    let headline = message(&headline);
    for log in logs {
        let log = call.evidence.read(log)?;
        // Secrets are found in a wider piece than is shown, so that the cut cannot split one.
        let tail = printable(&redact(tail(log.trim(), 16 * MAX_MESSAGE_BYTES)));
        let tail = self::tail(&tail, MAX_MESSAGE_BYTES);
        if !tail.is_empty() && !headline.contains(tail) {
            return Ok(Outcome::Crashed(format!("{headline}: {tail}")));
        }
    }
    Ok(Outcome::Crashed(headline))
}

fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

fn message(text: &str) -> String {
    head_and_tail(&printable(&redact(text)), MAX_MESSAGE_BYTES)
}
