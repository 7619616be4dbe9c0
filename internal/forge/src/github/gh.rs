//! Requests to GitHub through `gh api`, which holds the login.

use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use galley_contract::one_line;
use galley_process::{Ending, Policy, ProcessScope, Program};
use serde_json::{Value, json};

use crate::Options;
use crate::error::{Error, Result};
use crate::http::{MAX_PAGES, Pacer, Response, items, lock, text};

const OPERATIONS: &str = include_str!("operations.graphql");
const MAX_CREATIONS_A_MINUTE: usize = 75;
const MAX_CACHED: usize = 256;
/// A newer `gh` prints a coloured log only with this flag, which an older one does not know.
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";
/// The variables that would put colours or traces into what `gh` prints.
const OUTPUT_VARIABLES: [&str; 5] = [
    "GH_FORCE_TTY",
    "CLICOLOR_FORCE",
    "GH_DEBUG",
    "DEBUG",
    "GH_REPO",
];

/// A client for one GitHub host.
pub(super) struct Gh {
    host: String,
    scope: ProcessScope,
    options: Options,
    pacer: Pacer,
    /// Answers by path. One that has not changed costs nothing against the rate limit.
    cache: Mutex<HashMap<String, Response>>,
    creations: Mutex<VecDeque<Instant>>,
}

impl Gh {
    pub fn new(host: &str, scope: &ProcessScope, options: Options) -> Self {
        let pacer = Pacer::new(options.longest_wait, scope);
        Self {
            host: host.into(),
            scope: scope.clone(),
            options,
            pacer,
            cache: Mutex::default(),
            creations: Mutex::default(),
        }
    }

    /// Reads `path`, from the cache if GitHub says that it has not changed.
    pub fn get(&self, path: &str) -> Result<Response> {
        let cached = lock(&self.cache).get(path).cloned();
        let tag = cached
            .as_ref()
            .and_then(|cached| cached.headers.get("etag"));
        let condition = Vec::from_iter(tag.map(|tag| format!("--header=If-None-Match: {tag}")));
        let response = self.request("GET", path, &condition, None)?;
        if response.status == 304
            && let Some(cached) = cached
        {
            return Ok(cached);
        }
        let mut cache = lock(&self.cache);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(path.to_owned(), response.clone());
        Ok(response)
    }

    /// Every item of a list, which lies at `pointer` in each page. `path` ends in `?` or `&`.
    pub fn list(&self, path: &str, pointer: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let response = self.get(&format!("{path}per_page=100&page={page}"))?;
            let found = response
                .json()?
                .pointer(pointer)
                .map(|list| items(list).to_vec())
                .unwrap_or_default();
            // A full page that came from the cache can have gained a successor since.
            let more = found.len() >= 100
                || response
                    .headers
                    .get("link")
                    .is_some_and(|link| link.contains("\"next\""));
            all.extend(found);
            if !more {
                return Ok(all);
            }
        }
        Err(Error::Unexpected(format!("the pages of {path} never end")))
    }

    /// The text of a job's log.
    pub fn log(&self, path: &str) -> Result<String> {
        Ok(self.request("GET", path, &[], None)?.body)
    }

    pub fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.pace_creation()?;
        self.request("POST", path, &[], Some(&body))?.json()
    }

    pub fn patch(&self, path: &str, body: Value) -> Result<()> {
        self.request("PATCH", path, &[], Some(&body))?;
        Ok(())
    }

    /// Makes a REST request within the rate limits. Only a POST is unsafe to repeat.
    fn request(
        &self,
        method: &str,
        path: &str,
        flags: &[String],
        body: Option<&Value>,
    ) -> Result<Response> {
        let name = format!("{method} {}/{path}", self.host);
        self.pacer.run(&name, method != "POST", || {
            self.send(method, path, flags, body)
        })
    }

    /// Runs one of [`OPERATIONS`], all of which are safe to repeat.
    pub fn graphql(&self, operation: &str, variables: &Value) -> Result<Value> {
        let body = json!({"query": OPERATIONS, "operationName": operation, "variables": variables});
        let send = || {
            let mut response = self.send("POST", "graphql", &[], Some(&body))?;
            // GraphQL reports its faults with status 200.
            if response.status == 200
                && let Some(error) = items(&response.json()?["errors"]).first()
            {
                response.status = match text(&error["type"]).as_str() {
                    "RATE_LIMITED" | "RATE_LIMIT" => 429,
                    "NOT_FOUND" => 404,
                    _ if text(&error["message"]).contains("Something went wrong") => 502,
                    _ => 403,
                };
            }
            Ok(response)
        };
        let name = format!("POST {}/graphql ({operation})", self.host);
        self.pacer.run(&name, true, send)?.json()
    }

    /// Waits until GitHub allows one more comment or pull request to be made.
    fn pace_creation(&self) -> Result<()> {
        let mut recent = lock(&self.creations);
        if recent.len() >= MAX_CREATIONS_A_MINUTE
            && let Some(oldest) = recent.front()
        {
            let wait = Duration::from_secs(60).saturating_sub(oldest.elapsed());
            if wait > self.options.longest_wait {
                return Err(Error::RateLimited(wait));
            }
            self.pacer.pause(wait)?;
            recent.pop_front();
        }
        recent.push_back(Instant::now());
        Ok(())
    }

    /// A `gh` whose output does not depend on the user's terminal or folder.
    fn command(&self) -> Command {
        let mut command = Command::new("gh");
        command
            .env_clear()
            .envs(&self.options.environment)
            .current_dir("/");
        for name in OUTPUT_VARIABLES {
            command.env_remove(name);
        }
        command.envs([
            ("NO_COLOR", "1"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("GH_PROMPT_DISABLED", "1"),
        ]);
        command
    }

    /// Runs `gh api` for one request.
    fn send(
        &self,
        method: &str,
        path: &str,
        flags: &[String],
        body: Option<&Value>,
    ) -> Result<Response> {
        let mut command = self.command();
        command
            .args([
                "api",
                "--include",
                "--hostname",
                &self.host,
                "--method",
                method,
                path,
            ])
            .args(flags);
        if body.is_some() {
            command.arg("--input=-");
        }
        let input = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let program = Program::new(command, &self.scope, &Policy::trusted())
            .stdin(&input)
            .timeout(self.options.timeout);
        let finished = program.run().map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::setup(
                "GitHub needs its CLI, which is not installed",
                "Install `gh`, then run `gh auth login`",
            ),
            _ => Error::Unavailable(format!("gh did not run: {error}")),
        })?;
        let stderr = one_line(&String::from_utf8_lossy(&finished.stderr), 300);
        let response = parse(&String::from_utf8_lossy(&finished.stdout));
        let logged_out = || {
            Error::setup(
                "gh is not logged in",
                format!("Run `gh auth login --hostname {}`", self.host),
            )
        };
        match (finished.ending, response) {
            (Ending::Exited(4), _) | (_, Some(Response { status: 401, .. })) => Err(logged_out()),
            (Ending::Exited(0), Some(response)) => Ok(response),
            // gh also fails for a status that is not 2xx and for GraphQL errors; a body that broke
            // off is neither.
            (Ending::Exited(_), Some(response))
                if response.status >= 300 || response.json().is_ok() =>
            {
                Ok(response)
            }
            (Ending::Exited(_), _) if stderr.contains("gh auth login") => Err(logged_out()),
            (Ending::Exited(_), _)
                if stderr.contains(ALLOW_ESCAPES) && flags.is_empty() && method == "GET" =>
            {
                self.send(method, path, &[ALLOW_ESCAPES.to_owned()], body)
            }
            (Ending::Exited(_), _) => Err(Error::Unavailable(stderr)),
            _ => Err(Error::Unavailable(format!(
                "gh was stopped before {} answered",
                self.host
            ))),
        }
    }
}

/// Reads the output of `gh api --include`.
fn parse(output: &str) -> Option<Response> {
    let (head, body) = output.split_once("\r\n\r\n")?;
    let mut lines = head.lines();
    let status_line = lines.next()?.strip_prefix("HTTP/")?;
    let status = status_line.split(' ').nth(1)?.parse().ok()?;
    let headers = lines.filter_map(|line| line.split_once(':'));
    let headers = headers
        .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        .collect();
    Some(Response {
        status,
        headers,
        body: body.to_owned(),
    })
}
