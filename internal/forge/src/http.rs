//! What every forge does with a request: obey rate limits, try a read again, and name a refusal.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use galley_contract::{CommitId, OrLog, one_line};
use galley_process::ProcessScope;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::error::{Error, Result};

/// The most pages of one list that are read, in case they never end.
pub(crate) const MAX_PAGES: usize = 1_000;
const MAX_TRIES: u32 = 3;
const MAX_WAIT: Duration = Duration::from_secs(3_600);

/// A forge's answer to one request.
#[derive(Debug, Clone, Default)]
pub(crate) struct Response {
    pub status: u16,
    /// The headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Response {
    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.body)
            .map_err(|error| Error::Unexpected(format!("it is not JSON: {error}")))
    }

    fn number(&self, header: &str) -> Option<u64> {
        self.headers.get(header)?.parse().ok()
    }

    fn is_rate_limited(&self) -> bool {
        let spent = || self.asked_wait().is_some() || self.body.contains("rate limit");
        self.status == 429 || (self.status == 403 && spent())
    }

    /// The wait that the headers ask for, if any.
    fn asked_wait(&self) -> Option<Duration> {
        let now = jiff::Timestamp::now().as_second().unsigned_abs();
        let seconds = if let Some(seconds) = self.number("retry-after") {
            seconds
        } else if self.number("x-ratelimit-remaining") == Some(0) {
            self.number("x-ratelimit-reset")?.saturating_sub(now).max(1)
        } else {
            return None;
        };
        Some(Duration::from_secs(seconds).min(MAX_WAIT))
    }

    /// How long the next request has to wait after this answer.
    fn wait_before_next(&self) -> Duration {
        match self.asked_wait() {
            Some(wait) => wait,
            None if self.is_rate_limited() => Duration::from_secs(60),
            None => Duration::ZERO,
        }
    }

    /// The forge's own words for a refusal.
    fn message(&self) -> String {
        let answer = self.json().or_log("read a refusal").unwrap_or_default();
        let details = items(&answer["errors"])
            .iter()
            .map(|error| error.get("message").unwrap_or(error));
        let parts = [
            &answer["message"],
            &answer["error"],
            &answer["error_description"],
        ]
        .into_iter()
        .chain(details)
        .filter(|part| !part.is_null());
        let parts: Vec<_> = parts
            .map(|part| {
                part.as_str()
                    .map_or_else(|| part.to_string(), str::to_owned)
            })
            .collect();
        one_line(&parts.join(": "), 400)
    }
}

/// Sends requests one at a time, and never sooner than the forge asked.
pub(crate) struct Pacer {
    longest_wait: Duration,
    scope: ProcessScope,
    not_before: Mutex<Instant>,
}

impl Pacer {
    pub fn new(longest_wait: Duration, scope: &ProcessScope) -> Self {
        Self {
            longest_wait,
            scope: scope.clone(),
            not_before: Mutex::new(Instant::now()),
        }
    }

    /// Sleeps, unless the work is cancelled meanwhile.
    pub fn pause(&self, wait: Duration) -> Result<()> {
        let until = Instant::now() + wait;
        while !self.scope.should_stop() {
            match until.checked_duration_since(Instant::now()) {
                Some(left) => sleep(left.min(Duration::from_millis(50))),
                None => return Ok(()),
            }
        }
        Err(Error::Unavailable("Galley was told to stop".into()))
    }

    /// Sends a request until it has an answer, and logs each try.
    ///
    /// `request` names it in logs and errors, so it must hold no secret. A request that is not
    /// `repeatable` is sent again only when the forge said that it did nothing.
    pub fn run(
        &self,
        request: &str,
        repeatable: bool,
        send: impl Fn() -> Result<Response>,
    ) -> Result<Response> {
        let mut not_before = lock(&self.not_before);
        let mut wait_left = self.longest_wait;
        let mut tries = 0;
        loop {
            let wait = not_before.saturating_duration_since(Instant::now());
            wait_left = wait_left
                .checked_sub(wait)
                .ok_or(Error::RateLimited(wait))?;
            self.pause(wait)?;
            tries += 1;
            let started = Instant::now();
            let sent = send();
            let ms = started.elapsed().as_millis();
            match &sent {
                Ok(response) => {
                    tracing::debug!(status = response.status, ms, "{request}");
                    *not_before = Instant::now() + response.wait_before_next();
                }
                Err(error) => tracing::debug!(ms, "{request} failed: {error}"),
            }
            let error = match sent {
                Ok(response) if response.is_rate_limited() && tries < MAX_TRIES => continue,
                Ok(response) if response.is_rate_limited() => {
                    return Err(Error::RateLimited(
                        not_before.saturating_duration_since(Instant::now()),
                    ));
                }
                Ok(response) if matches!(response.status, 200..300 | 304) => return Ok(response),
                Ok(Response {
                    status: status @ (408 | 500..),
                    ..
                }) => Error::Unavailable(format!("status {status} for {request}")),
                Ok(response) => Error::Refused {
                    request: request.to_owned(),
                    status: response.status,
                    message: response.message(),
                },
                Err(error) => error,
            };
            if !(repeatable && error.is_temporary() && tries < MAX_TRIES) {
                return Err(error);
            }
            self.pause(wait_left.min(Duration::from_millis(250) * tries))?;
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `text` made safe as one segment of a path, or one value of a query.
pub(crate) fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(crate) fn commit(value: &Value) -> Option<CommitId> {
    value.as_str()?.parse().ok()
}

/// `value`, or an error that says that the answer has no `what`.
pub(crate) fn required<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| Error::Unexpected(format!("it has no {what}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait_after(status: u16, headers: &[(&str, &str)], body: &str) -> u64 {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        let response = Response {
            status,
            headers,
            body: body.into(),
        };
        match Pacer::new(Duration::ZERO, &ProcessScope::new())
            .run("GET x", true, || Ok(response.clone()))
        {
            Err(Error::RateLimited(wait)) => wait.as_secs().div_ceil(60),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_stop_ends_a_wait() {
        let pacer = Pacer::new(MAX_WAIT, &ProcessScope::new().stop_when(|| true));
        assert!(matches!(
            pacer.pause(Duration::from_secs(30)),
            Err(Error::Unavailable(_))
        ));
    }

    #[test]
    fn the_wait_is_retry_after_then_the_reset_then_a_minute() {
        let reset = (jiff::Timestamp::now().as_second() + 600).to_string();
        let spent = [
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", &reset),
            ("retry-after", "300"),
        ];
        assert_eq!(wait_after(403, &spent, ""), 5);
        assert_eq!(wait_after(403, &spent[..2], ""), 10);
        assert_eq!(
            wait_after(403, &[], "You have exceeded a secondary rate limit"),
            1
        );
        assert_eq!(
            wait_after(429, &[("retry-after", "18446744073709551615")], ""),
            60
        );
    }
}
