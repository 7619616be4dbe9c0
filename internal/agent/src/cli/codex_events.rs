//! Reading the events of `codex exec --json`.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use fs_err::File;
use galley_contract::{OrLog, SessionTotals, Usage};
use galley_process::Activity;
use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::Value;

use super::{Call, Driver, Exit, Plan, Reply, Report, codex, items, text};
use crate::Limit;
use crate::activity::Narrator;
use crate::files::if_present;

/// What the events of one run have said so far.
#[derive(Default)]
pub(super) struct Codex {
    thread: Option<String>,
    open_items: BTreeSet<String>,
    last_message: String,
    /// The whole conversation's usage, or why the turn failed. `error` events occur in good runs
    /// too.
    end: Option<Result<SessionTotals, String>>,
    /// The error that it is trying to get past, until the model speaks again.
    last_error: Option<String>,
    worked: bool,
}

impl Driver for Codex {
    fn plan(&self, call: &Call) -> io::Result<Plan> {
        codex::plan(call)
    }

    fn read_line(&mut self, line: &str, narrator: &mut Narrator) -> Activity {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            return Activity::Output;
        };
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => self.thread = event["thread_id"].as_str().map(str::to_owned),
            ("turn.completed", _) => self.end = Some(Ok(totals(&event["usage"]))),
            ("turn.failed", _) => self.end = Some(Err(text(&event["error"]["message"]).to_owned())),
            ("error", _) => self.last_error = event["message"].as_str().map(str::to_owned),
            // A to-do list stays open for the whole turn, and is no tool call.
            (_, "error" | "todo_list") => {}
            ("item.started", kind) => {
                self.worked = true;
                self.last_error = None;
                // What it said before a tool call was not its answer. A command that only ends
                // later changes nothing.
                if self.end.is_none() && kind != "reasoning" {
                    self.last_message.clear();
                }
                self.open_items.insert(text(&item["id"]).to_owned());
                match kind {
                    "command_execution" => narrator.running(without_shell(text(&item["command"]))),
                    "file_change" => {
                        for file in items(&item["changes"]) {
                            narrator.touching("Editing", text(&file["path"]));
                        }
                    }
                    "mcp_tool_call" => narrator.message(&format!("Using {}", text(&item["tool"]))),
                    _ => {}
                }
            }
            ("item.completed", kind) => {
                self.worked = true;
                self.last_error = None;
                self.open_items.remove(text(&item["id"]));
                if kind == "agent_message" {
                    self.last_message = text(&item["text"]).to_owned();
                    narrator.message(&self.last_message);
                }
            }
            _ => {}
        }
        match (&self.end, self.open_items.is_empty()) {
            (Some(_), _) => Activity::Done,
            (None, true) => Activity::Waiting,
            (None, false) => Activity::Busy,
        }
    }

    fn report(&self, call: &Call, _: Exit) -> io::Result<Report> {
        let before = call.counted(self.thread.as_deref());
        let (reply, now) = match &self.end {
            Some(Ok(totals)) => (Some(Reply::Text(self.last_message.clone())), Some(*totals)),
            Some(Err(message)) => {
                let limited = limited(call, message);
                (
                    limited.or_else(|| Some(Reply::Failed(message.clone()))),
                    None,
                )
            }
            None => {
                let error = self.last_error.as_ref();
                (error.and_then(|message| limited(call, message)), None)
            }
        };
        let now = now
            .or_else(|| transcript_totals(call, self.thread.as_deref()?))
            .unwrap_or(before);
        // A command is announced some time after it starts, so a run can be stopped before it shows
        // any work.
        let worked = self.worked || now != before;
        // A total that fell has started again from nothing.
        let added = |now: u64, before| now.checked_sub(before).unwrap_or(now);
        let usage = Usage {
            input_tokens: added(now.input_tokens, before.input_tokens),
            output_tokens: added(now.output_tokens, before.output_tokens),
            unpriced_runs: u32::from(worked),
            ..Usage::default()
        };
        let session = match &self.thread {
            Some(id) if worked => call.session(id, now),
            _ => None,
        };
        Ok(Report {
            reply,
            usage,
            session,
            worked,
            denied: Vec::new(),
        })
    }
}

fn limited(call: &Call, message: &str) -> Option<Reply> {
    let limit = Limit::of_message(&call.invocation.agent.cli, message)?;
    let until = message
        .split_once("again at ")
        .and_then(|(_, time)| reset_time(time, &ZonedDateTime::now()));
    Some(Reply::Limited(Limit { until, ..limit }))
}

/// Reads "3:45 PM." or "Jan 2nd, 2027 3:45 PM.", which are local times, cut to the minute.
fn reset_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let text = text.trim().trim_end_matches('.');
    let text = ["st,", "nd,", "rd,", "th,"]
        .iter()
        .fold(text.to_owned(), |text, ordinal| text.replace(ordinal, ","));
    let named = DateTime::strptime("%b %d, %Y %I:%M %p", &text)
        .or_else(|_| Time::strptime("%I:%M %p", &text).map(|time| now.date().to_datetime(time)));
    let named = named.and_then(|time| time.to_zoned_datetime(now.time_zone().clone()));
    let lifts = named.and_then(|time| time.timestamp().checked_add(SignedDuration::from_mins(1)));
    let lifts = lifts.or_log("read the time at which a limit lifts");
    lifts.filter(|time| *time > now.timestamp())
}

fn totals(usage: &Value) -> SessionTotals {
    let count = |field: &str| usage[field].as_u64().unwrap_or(0);
    SessionTotals {
        input_tokens: count("input_tokens"),
        output_tokens: count("output_tokens"),
        cost_usd: 0.0,
    }
}

/// The tokens in Codex's own record of the conversation, since only a completed turn reports any.
fn transcript_totals(call: &Call, thread: &str) -> Option<SessionTotals> {
    let sessions = match call.invocation.sandbox {
        Some(confined) => confined.conversation.clone(),
        None => call
            .environment
            .folder("CODEX_HOME", ".codex")?
            .join("sessions"),
    };
    let transcript = find_transcript(&sessions, &format!("{thread}.jsonl"), 3)?;
    let file = if_present(File::open(transcript), "open Codex's transcript")?;
    let counts = BufReader::new(file)
        .lines()
        .map_while(|line| line.or_log("read Codex's transcript"))
        .filter(|line| line.contains("\"token_count\""));
    let counts = counts
        .filter_map(|line| serde_json::from_str::<Value>(&line).or_log("parse a token count"));
    counts
        .filter_map(|line| line.pointer("/payload/info/total_token_usage").map(totals))
        .last()
}

/// The newest transcript whose name has this ending. They are filed by year, month and day.
fn find_transcript(folder: &Path, ending: &str, depth: u8) -> Option<PathBuf> {
    let entries = if_present(fs_err::read_dir(folder), "list Codex's transcripts")?;
    let entries = entries.filter_map(|entry| entry.or_log("list Codex's transcripts"));
    // A confined run can write here, and a link or a pipe is no transcript.
    let is_plain = |entry: &fs_err::DirEntry| {
        entry
            .file_type()
            .is_ok_and(|it| it.is_file() || it.is_dir())
    };
    let paths: BTreeSet<PathBuf> = entries.filter(is_plain).map(|entry| entry.path()).collect();
    paths.into_iter().rev().find_map(|path| match depth {
        0 if path.to_string_lossy().ends_with(ending) => Some(path),
        0 => None,
        _ => find_transcript(&path, ending, depth - 1),
    })
}

/// A command without the shell around it: `/bin/bash -lc 'cargo test'` is `cargo test`.
fn without_shell(command: &str) -> &str {
    let Some((_, script)) = command
        .split_once("sh -lc ")
        .or_else(|| command.split_once("sh -c "))
    else {
        return command;
    };
    ['\'', '"']
        .iter()
        .find_map(|quote| script.strip_prefix(*quote)?.strip_suffix(*quote))
        .unwrap_or(script)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_time_is_local_and_never_in_the_past() {
        let now: ZonedDateTime = "2027-01-01T10:00+02:00[+02:00]".parse().unwrap();
        let read = |text| reset_time(text, &now).map(|time| time.to_string());
        assert_eq!(read("3:45 PM.").unwrap(), "2027-01-01T13:46:00Z");
        assert_eq!(
            read("Jan 2nd, 2027 12:05 AM.").unwrap(),
            "2027-01-01T22:06:00Z"
        );
        assert_eq!((read("9:00 AM."), read("some point")), (None, None));
    }
}
