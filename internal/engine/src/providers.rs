//! Pausing a provider that refuses work, and counting what each run cost.

use galley_agent::{Limit, LimitKind, Outcome, Run};
use galley_contract::Agent;
use galley_store::{Error, ProviderPause};
use jiff::{SignedDuration, Timestamp};

use crate::Engine;
use crate::history::Hold;

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_secs(60);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_hours(1);
/// A login may be mended without telling Galley, so it is tried again now and then. That costs nothing.
const LOGIN_RETRY: SignedDuration = SignedDuration::from_mins(30);
const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(1);

impl Engine {
    /// What forbids running `agent` just now.
    pub(crate) fn hold_on(&self, agent: &Agent) -> Option<Hold> {
        [Hold::Provider(agent.cli.provider()), Hold::DailySpend]
            .into_iter()
            .find(|hold| self.held_by(hold).is_some())
    }

    /// Books a run, which `key` names across restarts: its cost against the day, and its news about the provider.
    pub(crate) fn account_for<A>(
        &self,
        agent: &Agent,
        key: &str,
        run: &Run<A>,
    ) -> Result<(), Error> {
        if run.usage.tokens() > 0 || run.usage.cost_usd.is_some() {
            self.root.charge(crate::words::today(), key, run.usage)?;
        }
        let provider = agent.cli.provider();
        let last = self.root.last_pause(&provider)?;
        match &run.outcome {
            Outcome::Limited(limit) => {
                self.root
                    .pause_provider(&pause(provider, limit, last, Timestamp::now()))
            }
            // A run that began before the pause says nothing about the limit.
            Outcome::Answered(_) if last.is_some_and(|pause| pause.until <= Timestamp::now()) => {
                self.root.resume_provider(&provider)
            }
            _ => Ok(()),
        }
    }
}

fn pause(
    provider: String,
    limit: &Limit,
    last: Option<ProviderPause>,
    now: Timestamp,
) -> ProviderPause {
    let needs_person = limit.kind != LimitKind::Rate;
    // Tasks that ran side by side all meet the same limit; it counts once.
    let strikes = last.as_ref().map_or(1, |last| {
        last.strikes.saturating_add(u32::from(last.until <= now))
    });
    let backoff = (FIRST_BACKOFF * (1 << strikes.saturating_sub(1).min(6))).min(MAX_BACKOFF);
    let after = |wait| now.saturating_add(wait).unwrap_or(now);
    let until = limit
        .until
        .unwrap_or(after(if needs_person { LOGIN_RETRY } else { backoff }));
    // "Try again now" is believed once.
    let until = until
        .max(if strikes > 1 {
            after(SHORTEST_PAUSE)
        } else {
            now
        })
        .max(last.map_or(now, |last| last.until));
    ProviderPause {
        provider,
        until,
        reason: limit.message.clone(),
        needs_person,
        strikes,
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
        };
        let (mut now, mut last, mut minutes) = (Timestamp::UNIX_EPOCH, None, Vec::new());
        for _ in 0..8 {
            let first = pause("claude".into(), &limit, last, now);
            let beside_it = pause("claude".into(), &limit, Some(first.clone()), now);
            assert_eq!(beside_it, first);
            minutes.push(first.until.duration_since(now).as_mins());
            (now, last) = (first.until, Some(first));
        }
        assert_eq!(minutes, [1, 2, 4, 8, 16, 32, 60, 60]);
    }
}
