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

/// The retries after which a refused login ends the run. Claude Code would retry a refused login
/// for minutes. A token that only needed refreshing works by then.
const AUTH_RETRIES: u64 = 3;

#[derive(Clone, Copy, Default)]
struct Tokens {
    input: u64,
    output: u64,
}

impl Tokens {
    fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            output: self.output.saturating_add(more.output),
        }
    }
}

/// What the events of one run have said so far.
#[derive(Default)]
pub(super) struct Claude {
    session: Option<String>,
    has_no_api_key: bool,
    open_tools: BTreeSet<String>,
    /// The tokens of the messages since the last result, by id, for a run that never gets to one.
    messages: BTreeMap<String, Tokens>,
    /// The tokens that results have reported.
    reported: Tokens,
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

    fn read_line(&mut self, line: &str, narrator: &mut Narrator) -> Activity {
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
                narrator.message(&format!(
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
                self.resets = if info["status"] == "rejected" {
                    reset_time(info)
                } else {
                    None
                };
            }
            ("assistant", _) if event["error"].is_string() => {
                self.refusal = refusal(&event["error"], &event["api_error_status"]);
            }
            ("assistant", _) => return self.read_model_event(&event, narrator),
            ("user", _) => {
                for block in items(&event["message"]["content"]) {
                    self.open_tools.remove(text(&block["tool_use_id"]));
                }
                return self.state();
            }
            ("result", _) => {
                self.reported = self.reported.plus(result_tokens(&event));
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
        let unreported = self.messages.values().copied();
        let tokens = unreported.fold(self.reported, Tokens::plus);
        let mut usage = Usage {
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            ..Usage::default()
        };
        match self.total_cost(cli) {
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
                counted.cost_usd = total;
            }
            None => usage.unpriced_runs = u32::from(self.worked),
        }
        let session = match &self.session {
            Some(id) if self.worked => call.session(id, counted),
            _ => None,
        };
        Ok(Report {
            reply: self.reply(cli),
            usage,
            session,
            worked: self.worked,
            denied: Vec::new(),
        })
    }
}

impl Claude {
    /// What the whole conversation has cost, if that is known.
    fn total_cost(&self, cli: &Cli) -> Option<f64> {
        // For another provider's models the figure is a guess from Anthropic's prices.
        if !self.worked || *cli != Cli::Claude {
            return None;
        }
        let total = self.result.as_ref()?["total_cost_usd"].as_f64();
        total.filter(|total| *total >= 0.0)
    }

    fn read_model_event(&mut self, event: &Value, narrator: &mut Narrator) -> Activity {
        let message = &event["message"];
        self.worked = true;
        self.refusal = None;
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
                narrator.message(text(&block["text"]));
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
                    narrator.message(&format!("Searching for {}", text(&input["pattern"])))
                }
                "StructuredOutput" => {}
                tool => narrator.message(&format!("Using {tool}")),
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
            let until = if kind == LimitKind::Rate {
                self.resets
            } else {
                None
            };
            Reply::Limited(Limit::new(kind, cli, said, until))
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
        let refused = self.refusal.as_ref().map(|(kind, _)| *kind).or(by_status);
        let reply = match (refused, text(&result["subtype"])) {
            (Some(kind), _) => limited(kind, said),
            (_, "error_max_structured_output_retries") => {
                Reply::Unusable(format!("the answer is invalid: {said}"))
            }
            (_, "error_max_budget_usd") => {
                Reply::Failed("it reached max_budget_usd, the cap on one run".into())
            }
            (_, subtype) => Reply::Failed(if said.is_empty() { subtype } else { said }.to_owned()),
        };
        Some(reply)
    }
}

fn refusal(error: &Value, status: &Value) -> Option<(LimitKind, String)> {
    let kind = match text(error) {
        "rate_limit" | "overloaded" => LimitKind::Rate,
        "authentication_failed" => LimitKind::Auth,
        "billing_error" => LimitKind::Billing,
        _ => LimitKind::of_status(status.as_u64()?)?,
    };
    let said = status.as_u64().map(|status| format!("status {status}"));
    Some((kind, said.unwrap_or_default()))
}

/// When a limit lifts. The time comes in seconds or in milliseconds.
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

fn tokens(usage: &Value) -> Tokens {
    let input = sum(
        usage,
        &[
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ],
    );
    Tokens {
        input,
        output: sum(usage, &["output_tokens"]),
    }
}

/// The tokens that a result reports. `usage` leaves subagents out, so it is only for versions that
/// lack the fuller figure.
fn result_tokens(result: &Value) -> Tokens {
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
    Tokens {
        input: total(&[
            "inputTokens",
            "cacheCreationInputTokens",
            "cacheReadInputTokens",
        ]),
        output: total(&["outputTokens"]),
    }
}
