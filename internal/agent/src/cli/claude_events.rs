//! Reading Claude Code's `stream-json` events.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use galley_contract::{Cli, Permission, Usage, one_line};
use galley_process::{Activity, mask_credentials};
use galley_review::redact;
use serde_json::Value;

use super::claude_refusal::{Allowance, ApiError};
use super::tokens::{Tokens, result_tokens, tokens};
use super::{Call, Driver, Exit, Plan, Reply, Report, claude, items, text};
use crate::activity::Narrator;
use crate::{Billing, LimitKind};

/// The retries after which a refused login ends the run. Claude Code would retry a refused login
/// for minutes. A token that only needed refreshing works by then.
const AUTH_RETRIES: u64 = 3;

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
    refusal: ApiError,
    allowance: Allowance,
    /// The ids of the commands that run in the background.
    background: BTreeSet<String>,
    /// The ids of the commands that were put there only because they were slow.
    slow: BTreeSet<String>,
    /// The result of the latest turn. A command that ends in the background starts another turn.
    result: Option<Value>,
    /// Whether that turn ended with a command still to wait for.
    result_is_interim: bool,
    /// The last result of any turn, which has the cost so far.
    last_result: Value,
    /// The last structured answer of any turn.
    answer: Option<Value>,
    denials: Vec<Value>,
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
                self.result = None;
                return self.state();
            }
            ("system", "background_tasks_changed") => {
                let tasks = items(&event["tasks"]).iter();
                self.background = tasks.map(|task| text(&task["task_id"]).into()).collect();
                if self.result.is_some() {
                    return self.state_after_result();
                }
            }
            ("system", "api_retry") => {
                self.refusal = ApiError::of(&event);
                narrator.message(&format!(
                    "Retrying after an API error: {}",
                    text(&event["error"]).replace('_', " ")
                ));
                if self.refusal.kind == Some(LimitKind::Auth)
                    && event["attempt"].as_u64() >= Some(AUTH_RETRIES)
                {
                    return Activity::Done;
                }
            }
            ("rate_limit_event", _) => self.allowance.update(&event["rate_limit_info"]),
            ("assistant", _) if event["error"].is_string() => self.refusal = ApiError::of(&event),
            ("assistant", _) => return self.read_model_event(&event, narrator),
            ("user", _) => {
                for block in items(&event["message"]["content"]) {
                    self.open_tools.remove(text(&block["tool_use_id"]));
                }
                let tool = &event["tool_use_result"];
                if tool["timedOutAfterMs"].is_number() {
                    self.slow.insert(text(&tool["backgroundTaskId"]).into());
                }
                return self.state();
            }
            ("result", _) => {
                self.reported = self.reported.plus(result_tokens(&event));
                self.messages.clear();
                self.denials
                    .extend_from_slice(items(&event["permission_denials"]));
                if is_success(&event) && !event["structured_output"].is_null() {
                    self.answer = Some(event["structured_output"].clone());
                }
                self.last_result = event.clone();
                self.result = Some(event);
                self.result_is_interim = self.awaits_background();
                if self.result_is_interim {
                    narrator.message("Waiting for a command that runs in the background");
                }
                return self.state_after_result();
            }
            _ => {}
        }
        Activity::Output
    }

    fn report(&self, call: &Call, exit: Exit) -> io::Result<Report> {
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
                usage.unpriced_runs = u32::from(!self.messages.is_empty());
            }
            None => usage.unpriced_runs = u32::from(self.worked),
        }
        let session = match &self.session {
            Some(id) if self.worked => call.session(id, counted),
            _ => None,
        };
        Ok(Report {
            reply: self.reply(cli, exit),
            usage,
            session,
            worked: self.worked,
            denied: self.denied(call),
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
        let total = self.last_result["total_cost_usd"].as_f64();
        total.filter(|total| *total >= 0.0)
    }

    fn read_model_event(&mut self, event: &Value, narrator: &mut Narrator) -> Activity {
        let message = &event["message"];
        self.worked = true;
        self.refusal = ApiError::default();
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
        if self.result.is_some() {
            self.state_after_result()
        } else if self.open_tools.is_empty() {
            Activity::Waiting
        } else {
            Activity::Busy
        }
    }

    fn state_after_result(&self) -> Activity {
        if self.awaits_background() {
            Activity::Busy
        } else {
            Activity::Done
        }
    }

    /// Whether the turn has ended, but the work goes on when a command in the background does.
    ///
    /// Once there is an answer, only a slow command is waited for. One that the model itself put in
    /// the background may be a server, which never ends.
    fn awaits_background(&self) -> bool {
        if !self.result.as_ref().is_some_and(is_success) {
            false
        } else if self.answer.is_some() {
            !self.background.is_disjoint(&self.slow)
        } else {
            !self.background.is_empty()
        }
    }

    fn is_subscription(&self, call: &Call) -> bool {
        let models = self.last_result["modelUsage"].as_object();
        let models = models.into_iter().flatten();
        let mut providers = models.filter_map(|(_, usage)| usage["provider"].as_str());
        self.has_no_api_key
            && !self.allowance.used_overage
            && providers.all(|provider| provider == "firstParty")
            && !matches!(claude::billing(call.environment), Billing::ApiKey(_))
    }

    /// What `edit` denied, each once.
    fn denied(&self, call: &Call) -> Vec<String> {
        if call.permission() != Permission::Edit {
            return Vec::new();
        }
        let describe = |denial| describe_denial(denial, call.invocation.worktree);
        super::summarize_denials(self.denials.iter().map(describe))
    }

    fn reply(&self, cli: &Cli, exit: Exit) -> Option<Reply> {
        let answer = self.answer.clone().map(Reply::Structured);
        let Some(result) = &self.result else {
            let limit = self.refusal.limit(cli, "", &self.allowance);
            return limit.map(Reply::Limited).or(answer);
        };
        let errors: Vec<_> = items(&result["errors"]).iter().map(text).collect();
        let errors = errors.join("; ");
        let said = result["result"].as_str().unwrap_or(&errors);
        if text(&result["terminal_reason"]).starts_with("aborted") {
            return Some(Reply::Failed("it was interrupted".into()));
        }
        if is_success(result) {
            // What it said while it waited was not its last word, even if it ended the command
            // as it was stopped.
            if self.result_is_interim && exit != Exit::Code(0) {
                return answer;
            }
            return answer.or_else(|| Some(Reply::Text(said.to_owned())));
        }
        let refusal = self.refusal.or(ApiError::of(result));
        if let Some(limit) = refusal.limit(cli, said, &self.allowance) {
            return Some(Reply::Limited(limit));
        }
        Some(match text(&result["subtype"]) {
            "error_max_structured_output_retries" => {
                Reply::Unusable(format!("the answer is invalid: {said}"))
            }
            "error_max_budget_usd" => {
                Reply::Failed("it reached max_budget_usd, the cap on one run".into())
            }
            subtype if said.is_empty() => Reply::Failed(subtype.to_owned()),
            _ => Reply::Failed(said.to_owned()),
        })
    }
}

fn is_success(result: &Value) -> bool {
    result["is_error"] == false && result["subtype"] == "success"
}

/// The tool and what it was to be used on, such as "Write .npmrc".
fn describe_denial(denial: &Value, worktree: &Path) -> String {
    let fields = [
        "file_path",
        "notebook_path",
        "url",
        "query",
        "command",
        "path",
    ];
    let input = &denial["tool_input"];
    let target = fields.iter().find_map(|field| input[field].as_str());
    let target = Path::new(target.unwrap_or(""));
    let target = target.strip_prefix(worktree).unwrap_or(target);
    let target = mask_credentials(target.as_os_str());
    let line = format!("{} {target}", text(&denial["tool_name"]));
    one_line(redact(&line).trim(), 160)
}
