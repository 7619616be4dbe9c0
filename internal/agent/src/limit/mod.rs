//! A provider's refusal to work, which is no fault of the task.

pub(crate) mod wording;

use galley_contract::{AcpProgram, Cli, one_line};
use galley_review::redact;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A refusal by a provider.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    pub kind: LimitKind,
    /// When it lifts, if the program said.
    pub until: Option<Timestamp>,
    /// What happened and how to mend it.
    pub message: String,
    /// Whether it holds only for the model that was asked, so that others still work.
    #[serde(default)]
    pub model_only: bool,
}

/// Why a provider refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    /// A rate or usage limit. It passes by itself.
    Rate,
    /// There is no network, the connection dropped, or the service failed. It passes by itself.
    Outage,
    /// The login is missing, lost or refused.
    Auth,
    /// The account has no credit, or has reached its spend limit.
    Billing,
    /// The account is suspended, or is not allowed to do this.
    Account,
}

impl Limit {
    /// A limit with advice for `cli`. `said` is the program's own account.
    pub(crate) fn new(kind: LimitKind, cli: &Cli, said: &str, until: Option<Timestamp>) -> Self {
        let name = cli.name();
        let said = one_line(&redact(said), 300);
        let said = if said.is_empty() {
            said
        } else {
            format!(" ({said})")
        };
        let message = match kind {
            LimitKind::Rate => {
                format!("{name} is rate limited or busy{said}; its work goes on when that passes")
            }
            LimitKind::Outage => {
                format!("{name} cannot reach its service{said}; its work goes on when it can")
            }
            LimitKind::Account => format!(
                "{name}'s account is suspended or restricted{said}; \
                 settle that with the provider, or sign in to another account"
            ),
            LimitKind::Billing => {
                format!(
                    "{name} has no credit left or is at its spend limit{said}; \
                 add credit, or raise the account's limit or plan"
                )
            }
            LimitKind::Auth => {
                let remedy = match cli {
                    Cli::Claude => {
                        "run `claude auth login`, or correct ANTHROPIC_API_KEY where Galley runs"
                    }
                    Cli::Codex => "run `codex login`, or correct its API key where Galley runs",
                    Cli::Glm => "correct glm_api_key in daemon.yaml",
                    Cli::Kimi => "correct kimi_api_key in daemon.yaml",
                    Cli::Grok => "run `grok login`, or correct XAI_API_KEY where Galley runs",
                    Cli::Command { .. } | Cli::Acp { .. } => match cli.acp_program() {
                        Some(AcpProgram::Gemini) => {
                            "run `gemini` and sign in, or correct GEMINI_API_KEY where Galley runs"
                        }
                        Some(AcpProgram::OpenCode) => {
                            "run `opencode auth login`, or correct its API key where Galley runs"
                        }
                        Some(AcpProgram::Qwen) => {
                            "run `qwen` and sign in, or correct its API key where Galley runs"
                        }
                        None => "sign in to it again",
                    },
                };
                format!("{name} failed authentication{said}; {remedy}")
            }
        };
        Self {
            kind,
            until,
            message,
            model_only: false,
        }
    }

    /// The limit that an error names, for programs whose errors carry only a message. Never give
    /// this a model's text.
    pub(crate) fn of_message(cli: &Cli, message: &str) -> Option<Self> {
        let kind = wording::kind_of(message, wording::status_in(message), None)?;
        Some(Self {
            model_only: kind == LimitKind::Rate && wording::names_one_model(message),
            ..Self::new(kind, cli, message, None)
        })
    }
}

impl LimitKind {
    /// Whether it lasts until a person does what the limit's message says.
    pub fn needs_person(self) -> bool {
        match self {
            Self::Rate | Self::Outage => false,
            Self::Auth | Self::Billing | Self::Account => true,
        }
    }

    pub(crate) fn of_status(status: u64) -> Option<Self> {
        match status {
            401 | 403 => Some(Self::Auth),
            402 => Some(Self::Billing),
            429 => Some(Self::Rate),
            408 | 500..=599 => Some(Self::Outage),
            _ => None,
        }
    }
}
