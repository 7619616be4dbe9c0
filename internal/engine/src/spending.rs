//! The limits on money: counting what each run cost, and pausing a provider that refuses work.

use galley_agent::{Billing, Limit, LimitKind, Outcome, Run};
use galley_contract::{Agent, Failure, FailureKind, Limits, OrLog, Phase, Usage};
use galley_store::{ProviderPause, Root};
use galley_task::WaitReason;
use jiff::{SignedDuration, Timestamp};

use crate::error::{StepError, StepResult};
use crate::services::Services;
use crate::{Result, waiting, words};

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_secs(60);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_hours(1);
/// Trying a service that cannot be reached costs nothing, so that is done more often.
const FIRST_OUTAGE_BACKOFF: SignedDuration = SignedDuration::from_secs(15);
const MAX_OUTAGE_BACKOFF: SignedDuration = SignedDuration::from_mins(10);
/// A login may be mended without telling Galley, so it is tried again now and then, for free.
const LOGIN_RETRY: SignedDuration = SignedDuration::from_mins(30);
const MIN_PAUSE: SignedDuration = SignedDuration::from_secs(1);

/// Stops a task that has used up what its file allows.
pub(crate) fn check_task_caps(limits: &Limits, usage: Usage, phase: Phase) -> StepResult {
    let stop = |spent: String, key: &str| {
        let message = format!(
            "The task has used {spent}. To go on, raise `execution_policy.{key}` in its file."
        );
        Err(StepError::Stop(Failure::new(
            phase,
            FailureKind::SpendLimit,
            message,
        )))
    };
    if let Some(cap) = limits.max_cost_usd
        && usage.metered_usd() >= cap
    {
        return stop(
            format!("${:.2} of its ${cap:.2}", usage.metered_usd()),
            "max_cost_usd",
        );
    }
    if let Some(cap) = limits.max_tokens
        && usage.tokens() >= cap
    {
        return stop(
            format!("{} of its {cap} tokens", usage.tokens()),
            "max_tokens",
        );
    }
    Ok(())
}

/// The names of the pauses that hold `agent` back: its provider's, and its model's.
fn pause_names(agent: &Agent) -> [String; 2] {
    let provider = agent.cli.provider();
    let model = agent.model.as_deref().unwrap_or("default model");
    let of_model = format!("{provider} ({model})");
    [provider, of_model]
}

/// The name of the pause that `limit` brings about.
fn pause_name(agent: &Agent, limit: &Limit) -> String {
    let [provider, of_model] = pause_names(agent);
    if limit.model_only { of_model } else { provider }
}

/// Lifts the pauses of the providers that could not be reached.
pub(crate) fn retry_outages(root: &Root) -> Result {
    for pause in root.provider_pauses()?.iter().filter(|pause| pause.outage) {
        root.resume_provider(&pause.provider)?;
    }
    Ok(())
}

/// The pause that holds `agent` itself back, and when it ends.
fn pause_of(services: &Services, agent: &Agent) -> Option<(Timestamp, String)> {
    pause_names(agent).into_iter().find_map(|name| {
        let pause = services
            .root
            .last_pause(&name)
            .or_log("read a provider's pause")??;
        (pause.until > Timestamp::now()).then_some((pause.until, name))
    })
}

/// The first of `agent` and its fallbacks that is not paused, or else `agent`. The others are the
/// answer's fallbacks.
pub(crate) fn agent_to_run(services: &Services, agent: &Agent) -> Agent {
    let mut others: Vec<Agent> = agent
        .with_fallbacks()
        .map(|it| Agent {
            fallback: Vec::new(),
            ..it.clone()
        })
        .collect();
    let first_free = others
        .iter()
        .position(|it| pause_of(services, it).is_none());
    let chosen = others.remove(first_free.unwrap_or(0));
    Agent {
        fallback: others,
        ..chosen
    }
}

/// If `agent` and all its fallbacks are paused, the pause that ends first.
pub(crate) fn awaited_pause(services: &Services, agent: &Agent) -> Option<WaitReason> {
    let pauses: Option<Vec<_>> = agent
        .with_fallbacks()
        .map(|it| pause_of(services, it))
        .collect();
    let (_, name) = pauses?.into_iter().min()?;
    Some(WaitReason::Provider(name))
}

/// What to wait for, now that `agent` has met `limit`. `None` if a fallback can go on at once.
pub(crate) fn wait_after(services: &Services, agent: &Agent, limit: &Limit) -> Option<WaitReason> {
    if agent
        .fallback
        .iter()
        .any(|it| pause_of(services, it).is_none())
    {
        return None;
    }
    let own = || WaitReason::Provider(pause_name(agent, limit));
    Some(awaited_pause(services, agent).unwrap_or_else(own))
}

/// Has the task wait if `agent` and its fallbacks are paused, or the day's cap is reached.
pub(crate) fn check_available(services: &Services, agent: &Agent) -> StepResult {
    match awaited_pause(services, agent) {
        Some(reason) => Err(StepError::Wait(reason)),
        None => wait_while(services, WaitReason::DailySpend),
    }
}

pub(crate) fn wait_while(services: &Services, reason: WaitReason) -> StepResult {
    match waiting::explain_reason(services, &reason) {
        Some(_) => Err(StepError::Wait(reason)),
        None => Ok(()),
    }
}

/// `agent`, allowed to spend no more in one run than the task has left, if its runs are metered.
pub(crate) fn capped(agent: &Agent, limits: &Limits, usage: Usage) -> Agent {
    let mut agent = agent.clone();
    if let Some(cap) = limits.max_cost_usd
        && let Billing::ApiKey(_) = galley_agent::billing(&agent.cli)
    {
        let left = cap - usage.metered_usd();
        agent.max_budget_usd = Some(agent.max_budget_usd.map_or(left, |own| own.min(left)));
    }
    agent
}

/// Books a run's cost against the day, and notes what it says about its provider.
///
/// `key` names the run across restarts, so that it counts once.
pub(crate) fn book<A>(root: &Root, agent: &Agent, key: &str, run: &Run<A>) -> Result {
    if run.usage.tokens() > 0 || run.usage.cost_usd.is_some() {
        root.charge(words::today(), key, run.usage)?;
    }
    let now = Timestamp::now();
    match &run.outcome {
        Outcome::Limited(limit) => {
            let name = pause_name(agent, limit);
            let last = root.last_pause(&name)?;
            root.pause_provider(&pause(name, limit, last, now))?;
        }
        Outcome::Answered(_) => {
            for name in pause_names(agent) {
                // A run that began before a pause which is still in force says nothing about it.
                if root
                    .last_pause(&name)?
                    .is_some_and(|pause| pause.until <= now)
                {
                    root.resume_provider(&name)?;
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn pause(
    provider: String,
    limit: &Limit,
    last: Option<ProviderPause>,
    now: Timestamp,
) -> ProviderPause {
    let needs_person = limit.kind.needs_person();
    // Tasks that ran side by side all meet the same limit, which counts once.
    let strikes = match &last {
        Some(last) => last.strikes.saturating_add(u32::from(last.until <= now)),
        None => 1,
    };
    let (first, longest) = match limit.kind {
        LimitKind::Outage => (FIRST_OUTAGE_BACKOFF, MAX_OUTAGE_BACKOFF),
        _ => (FIRST_BACKOFF, MAX_BACKOFF),
    };
    let backoff = (first * (1 << strikes.saturating_sub(1).min(6))).min(longest);
    let after = |wait| now.saturating_add(wait).unwrap_or(now);
    let wanted = limit
        .until
        .unwrap_or(after(if needs_person { LOGIN_RETRY } else { backoff }));
    // "Try again now" is believed only once.
    let earliest = if strikes > 1 { after(MIN_PAUSE) } else { now };
    let until = wanted
        .max(earliest)
        .max(last.map_or(now, |last| last.until));
    ProviderPause {
        provider,
        until,
        reason: limit.message.clone(),
        needs_person,
        strikes,
        outage: limit.kind == LimitKind::Outage,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_backoff_doubles_with_each_refusal_after_a_pause_and_has_a_ceiling() {
        let limit = Limit {
            kind: LimitKind::Rate,
            until: None,
            message: String::new(),
            model_only: false,
        };
        let mut now = Timestamp::UNIX_EPOCH;
        let mut last = None;
        let mut minutes = Vec::new();
        for _ in 0..8 {
            let first = pause("claude".into(), &limit, last, now);
            let beside_it = pause("claude".into(), &limit, Some(first.clone()), now);
            assert_eq!(beside_it, first);
            minutes.push(first.until.duration_since(now).as_mins());
            now = first.until;
            last = Some(first);
        }
        assert_eq!(minutes, [1, 2, 4, 8, 16, 32, 60, 60]);
    }
}
