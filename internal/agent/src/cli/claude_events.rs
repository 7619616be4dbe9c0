//! Reading Claude Code's `stream-json` events.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use galley_contract::{Cli, Usage};
use galley_process::Activity;
use jiff::Timestamp;
use serde_json::Value;

use super::{Call, Driver, Exit, Plan, Reply, Report, claude, items, text};
use crate::activity::Narrator;
use crate::{Billing, Limit, LimitKind};
use galley_contract::SessionTotals;

/// Claude Code would retry a refused login for minutes. A token that only needed refreshing works by then.
const AUTH_RETRIES: u64 = 3;

#[derive(Default)]
pub(super) struct Claude {
    session: Option<String>,
    has_no_api_key: bool,
    open_tools: BTreeSet<String>,
    /// Input and output tokens of the messages since the last result, by id, for a run that never gets to one.
    messages: BTreeMap<String, (u64, u64)>,
    /// The tokens that results have reported.
    reported: (u64, u64),
    /// The API's last refusal, until the model speaks again.
    refusal: Option<(LimitKind, String)>,
    resets: Option<Timestamp>,
    result: Option<Value>,
    worked: bool,
}

impl Driver for Claude {
    fn plan(&self, call: &Call) -> io::Result<Plan> {
        claude::plan(call)
    }

    fn hear(&mut self, line: &str, narrator: &mut Narrator) -> Activity {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            return Activity::Output;
        };
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                self.session = event["session_id"].as_str().map(str::to_owned);
                self.has_no_api_key = event["apiKeySource"] == "none";
            }
            ("system", "api_retry") => {
                self.refusal = refusal(&event["error"], &event["error_status"]);
                narrator.say(&format!(
                    "Retrying after an API error: {}",
                    text(&event["error"]).replace('_', " ")
                ));
                if matches!(self.refusal, Some((LimitKind::Auth, _)))
                    && event["attempt"].as_u64() >= Some(AUTH_RETRIES)
                {
                    return Activity::Done;
                }
            }
            ("rate_limit_event", _) => {
                let info = &event["rate_limit_info"];
                self.resets = Some(info)
                    .filter(|info| info["status"] == "rejected")
                    .and_then(reset_time);
            }
            ("assistant", _) if event["error"].is_string() => {
                self.refusal = refusal(&event["error"], &event["api_error_status"]);
            }
            ("assistant", _) => return self.hear_model(&event, narrator),
            ("user", _) => {
                for block in items(&event["message"]["content"]) {
                    self.open_tools.remove(text(&block["tool_use_id"]));
                }
                return self.state();
            }
            ("result", _) => {
                let (input, output) = result_tokens(&event);
                self.reported = (
                    self.reported.0.saturating_add(input),
                    self.reported.1.saturating_add(output),
                );
                self.messages.clear();
                self.result = Some(event);
                return Activity::Done;
            }
            _ => {}
        }
        Activity::Output
    }

    fn report(&self, call: &Call, _: Exit) -> io::Result<Report> {
        let cli = &call.invocation.agent.cli;
        let mut counted = call.counted(self.session.as_deref());
        let (input_tokens, output_tokens) = (self.messages.values())
            .fold(self.reported, |sum, more| {
                (sum.0.saturating_add(more.0), sum.1.saturating_add(more.1))
            });
        let mut usage = Usage {
            input_tokens,
            output_tokens,
            ..Usage::default()
        };

        // For another provider's models the figure is a guess from Anthropic's prices.
        let priced = self
            .result
            .as_ref()
            .filter(|_| self.worked && *cli == Cli::Claude);
        match priced
            .and_then(|result| result["total_cost_usd"].as_f64())
            .filter(|total| *total >= 0.0)
        {
            Some(total) => {
                let cost = if total >= counted.cost_usd {
                    total - counted.cost_usd
                } else {
                    total
                };
                usage.cost_usd = Some(cost);
                usage.notional_usd = if self.is_subscription(call) {
                    cost
                } else {
                    0.0
                };
                counted = SessionTotals {
                    cost_usd: total,
                    ..counted
                };
            }
            None => usage.unpriced_runs = u32::from(self.worked),
        }
        let session = self
            .session
            .as_deref()
            .filter(|_| self.worked)
            .and_then(|id| call.session(id, counted));
        Ok(Report {
            reply: self.reply(cli),
            usage,
            session,
            worked: self.worked,
        })
    }
}

impl Claude {
    fn hear_model(&mut self, event: &Value, narrator: &mut Narrator) -> Activity {
        let message = &event["message"];
        (self.worked, self.refusal) = (true, None);
        let is_new = self
            .messages
            .insert(text(&message["id"]).to_owned(), tokens(&message["usage"]))
            .is_none();
        if is_new && event["parent_tool_use_id"].is_null() {
            // Every earlier tool has ended, even one whose result was too long to read.
            self.open_tools.clear();
        }
        for block in items(&message["content"]) {
            if block["type"] != "tool_use" {
                narrator.say(text(&block["text"]));
                continue;
            }
            self.open_tools.insert(text(&block["id"]).to_owned());
            let input = &block["input"];
            match text(&block["name"]) {
                "Read" => narrator.touching("Reading", text(&input["file_path"])),
                "Write" => narrator.touching("Writing", text(&input["file_path"])),
                "Edit" | "MultiEdit" => narrator.touching("Editing", text(&input["file_path"])),
                "Bash" => narrator.running(text(&input["command"])),
                "Grep" | "Glob" => {
                    narrator.say(&format!("Searching for {}", text(&input["pattern"])))
                }
                "StructuredOutput" => {}
                tool => narrator.say(&format!("Using {tool}")),
            }
        }
        self.state()
    }

    fn state(&self) -> Activity {
        if self.open_tools.is_empty() {
            Activity::Waiting
        } else {
            Activity::Busy
        }
    }

    fn is_subscription(&self, call: &Call) -> bool {
        let models = self
            .result
            .iter()
            .filter_map(|result| result["modelUsage"].as_object())
            .flatten();
        let mut providers = models.filter_map(|(_, usage)| usage["provider"].as_str());
        self.has_no_api_key
            && providers.all(|provider| provider == "firstParty")
            && !matches!(claude::billing(call.environment), Billing::ApiKey(_))
    }

    fn reply(&self, cli: &Cli) -> Option<Reply> {
        let limited = |kind, said: &str| {
            Reply::Limited(Limit::new(
                kind,
                cli,
                said,
                self.resets.filter(|_| kind == LimitKind::Rate),
            ))
        };
        let Some(result) = &self.result else {
            return self
                .refusal
                .as_ref()
                .map(|(kind, said)| limited(*kind, said));
        };
        let errors = items(&result["errors"])
            .iter()
            .map(text)
            .collect::<Vec<_>>()
            .join("; ");
        let said = result["result"].as_str().unwrap_or(&errors);
        if text(&result["terminal_reason"]).starts_with("aborted") {
            return Some(Reply::Failed("it was interrupted".into()));
        }
        if result["is_error"] == false && result["subtype"] == "success" {
            return Some(match &result["structured_output"] {
                Value::Null => Reply::Text(said.to_owned()),
                answer => Reply::Structured(answer.clone()),
            });
        }
        let by_status = result["api_error_status"]
            .as_u64()
            .and_then(LimitKind::of_status);
        Some(
            match (
                self.refusal.as_ref().map(|(kind, _)| *kind).or(by_status),
                text(&result["subtype"]),
            ) {
                (Some(kind), _) => limited(kind, said),
                (_, "error_max_structured_output_retries") => {
                    Reply::Unusable(format!("the answer is invalid: {said}"))
                }
                (_, "error_max_budget_usd") => {
                    Reply::Failed("it reached max_budget_usd, the cap on one run".into())
                }
                (_, subtype) => {
                    Reply::Failed(if said.is_empty() { subtype } else { said }.to_owned())
                }
            },
        )
    }
}

fn refusal(error: &Value, status: &Value) -> Option<(LimitKind, String)> {
    let kind = match text(error) {
        "rate_limit" | "overloaded" => LimitKind::Rate,
        "authentication_failed" => LimitKind::Auth,
        "billing_error" => LimitKind::Billing,
        _ => LimitKind::of_status(status.as_u64()?)?,
    };
    Some((
        kind,
        status
            .as_u64()
            .map(|status| format!("status {status}"))
            .unwrap_or_default(),
    ))
}

/// It comes in seconds or in milliseconds.
fn reset_time(info: &Value) -> Option<Timestamp> {
    let time = info["resetsAt"].as_f64()? as i64;
    if time > 100_000_000_000 {
        Timestamp::from_millisecond(time).ok()
    } else {
        Timestamp::from_second(time).ok()
    }
}

fn sum(usage: &Value, fields: &[&str]) -> u64 {
    fields
        .iter()
        .filter_map(|field| usage[field].as_u64())
        .fold(0, u64::saturating_add)
}

fn tokens(usage: &Value) -> (u64, u64) {
    let input = sum(
        usage,
        &[
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ],
    );
    (input, sum(usage, &["output_tokens"]))
}

/// `usage` leaves subagents out, so it is only for versions that lack the fuller figure.
fn result_tokens(result: &Value) -> (u64, u64) {
    let models = result["model_usage_since_last_result"]
        .as_object()
        .filter(|models| !models.is_empty());
    let Some(models) = models else {
        return tokens(&result["usage"]);
    };
    let total = |fields: &[&str]| {
        models
            .values()
            .map(|usage| sum(usage, fields))
            .fold(0, u64::saturating_add)
    };
    (
        total(&[
            "inputTokens",
            "cacheCreationInputTokens",
            "cacheReadInputTokens",
        ]),
        total(&["outputTokens"]),
    )
}
