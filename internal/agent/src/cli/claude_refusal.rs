//! Reading why the service refused Claude Code, and what a subscription's limits are.

use galley_contract::Cli;
use jiff::Timestamp;
use serde_json::Value;

use super::text;
use crate::limit::wording;
use crate::{Limit, LimitKind};

/// A `rateLimitType` that ends in one of these is the limit of that model alone.
const MODELS: [&str; 3] = ["_opus", "_sonnet", "_haiku"];

/// An error of the API, as an event gave it.
#[derive(Clone, Copy, Default)]
pub(super) struct ApiError {
    status: Option<u64>,
    /// The kind that the event's own codes stand for.
    pub kind: Option<LimitKind>,
}

impl ApiError {
    /// Reads an `api_retry`, an `assistant` event that has an `error`, or a `result`.
    pub fn of(event: &Value) -> Self {
        let status = event["api_error_status"].as_u64();
        let status = status.or(event["error_status"].as_u64());
        let named = kind_of_code(text(&event["api_error"])).or(kind_of_code(text(&event["error"])));
        let kind = match status {
            Some(500..) => Some(LimitKind::Outage),
            Some(status) => named.or(LimitKind::of_status(status)),
            // A request that is retried with no status got no response.
            None if event["subtype"] == "api_retry" => named.or(Some(LimitKind::Outage)),
            None => named,
        };
        Self { status, kind }
    }

    /// This error, with what it lacks taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            status: self.status.or(other.status),
            kind: self.kind.or(other.kind),
        }
    }

    /// The limit that this error is, if it is one. `said` is the program's text for it.
    pub fn limit(self, cli: &Cli, said: &str, allowance: &Allowance) -> Option<Limit> {
        let kind = match self.kind {
            // A subscriber who may spend no more only has to wait for the plan's allowance.
            Some(LimitKind::Rate) if allowance.resets.is_some() => LimitKind::Rate,
            None if self.status.is_none() => return None,
            _ => wording::kind_of(said, self.status, self.kind)?,
        };
        let said = match self.status {
            Some(status) if said.is_empty() => format!("status {status}"),
            _ => said.to_owned(),
        };
        let mut limit = Limit::new(kind, cli, &said, None);
        if kind == LimitKind::Rate {
            limit.until = allowance.resets;
            limit.model_only = allowance.is_model_only;
        }
        Some(limit)
    }
}

fn kind_of_code(code: &str) -> Option<LimitKind> {
    match code {
        "rate_limit" => Some(LimitKind::Rate),
        "server_error" | "overloaded" | "connection_failed" => Some(LimitKind::Outage),
        "authentication_failed" | "cloud_credential_error" => Some(LimitKind::Auth),
        "billing_error" => Some(LimitKind::Billing),
        "account_on_hold"
        | "oauth_org_not_allowed"
        | "org_disabled_credential"
        | "verification_required" => Some(LimitKind::Account),
        _ => None,
    }
}

/// What `rate_limit_event`s have said of a subscription.
#[derive(Default)]
pub(super) struct Allowance {
    /// When the limit lifts, while one is in force.
    resets: Option<Timestamp>,
    is_model_only: bool,
    /// Whether any of the run went past the plan, and so was paid for.
    pub used_overage: bool,
}

impl Allowance {
    /// Takes in an event's `rate_limit_info`.
    pub fn update(&mut self, info: &Value) {
        let is_overage = info["isUsingOverage"] == true || info["overageInUse"] == true;
        self.used_overage |= is_overage;
        if info["status"] == "rejected" && !is_overage {
            let name = text(&info["rateLimitType"]);
            self.resets = reset_time(info);
            self.is_model_only = MODELS.iter().any(|model| name.ends_with(model));
        } else {
            self.resets = None;
            self.is_model_only = false;
        }
    }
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
