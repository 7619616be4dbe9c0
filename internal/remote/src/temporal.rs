//! Temporal's HTTP API, as far as a caller of standalone activities needs it.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use galley_contract::{Error, OrLog, TemporalSettings, one_line};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};
use ureq::RequestBuilder;
use ureq::http::Response;
use ureq::tls::TlsConfig;

use crate::{Credentials, Heartbeat, Receipt, Result, Ticket, decode, encode};

/// The type of the activity that stands for a job.
pub const ACTIVITY_TYPE: &str = "galley-job";

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// Temporal answers a long poll after 20 seconds, with news or without.
const LONG_POLL_LIMIT: Duration = Duration::from_secs(40);
/// Temporal insists on a limit. A job's own limits are those of its programs.
const JOB_LIMIT: &str = "2592000s";
/// A worker shows itself every few seconds, and Temporal remembers a dead one for minutes.
const PRESENCE: SignedDuration = SignedDuration::from_secs(60);

/// The gRPC codes that the HTTP API puts in its errors.
const NOT_FOUND: u64 = 5;
const ALREADY_EXISTS: u64 = 6;
const FAILED_PRECONDITION: u64 = 9;

const HTTP_PORT: &str =
    "Check that it is running, and that `workers.temporal.address` names its HTTP port";

/// A client for one namespace of one server. It follows no redirect, so its key stays there.
pub struct Temporal {
    settings: TemporalSettings,
    agent: ureq::Agent,
    api_key: Option<String>,
}

/// How a job stands in Temporal.
#[derive(Debug, Clone)]
pub struct JobStatus {
    pub state: JobState,
    pub worker: Option<String>,
    pub heartbeat: Heartbeat,
    /// What asks for the next change.
    next: Vec<(&'static str, String)>,
}

#[derive(Debug, Clone)]
pub enum JobState {
    Queued,
    Running,
    Completed(Receipt),
    /// It timed out or was cancelled, or Temporal has forgotten it.
    Gone,
}

/// A worker that has lately shown itself. A server may know no more of it than its name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct WorkerView {
    pub name: String,
    pub slots: Option<u64>,
    pub last_seen: Option<Timestamp>,
}

struct Answer {
    body: Value,
    /// The gRPC code of a refusal that the caller expects.
    refusal: Option<u64>,
    /// The time by the server's clock.
    date: Timestamp,
}

impl Temporal {
    /// Reads the keys. Nothing is sent yet.
    pub fn new(settings: &TemporalSettings) -> Result<Self> {
        if let Some(fault) = settings.fault() {
            return Err(Error::invalid(fault.to_string()).hint("Correct `workers.temporal`"));
        }
        let credentials = Credentials::read(settings)?;
        let tls = TlsConfig::builder()
            .root_certs(credentials.roots())
            .client_cert(credentials.client_certificate())
            .unversioned_rustls_crypto_provider(Arc::new(crate::credentials::crypto()));
        let mut config = ureq::Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_LIMIT))
            .user_agent(concat!("galley/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build());
        if settings.is_loopback() {
            config = config.proxy(None);
        }
        Ok(Self {
            settings: settings.clone(),
            agent: config.build().new_agent(),
            api_key: credentials.api_key,
        })
    }

    /// Queues a job for one try, unless Temporal knows its id already.
    pub fn start(&self, ticket: &Ticket, lost_after_ms: u64) -> Result {
        let request = json!({
            "activityType": {"name": ACTIVITY_TYPE},
            "taskQueue": {"name": self.settings.queue},
            "requestId": ticket.id,
            "input": [encode(ticket)?],
            "startToCloseTimeout": JOB_LIMIT,
            "heartbeatTimeout": format!("{}s", lost_after_ms.div_ceil(1000).min(86_400)),
            "retryPolicy": {"maximumAttempts": 1},
            "idConflictPolicy": "ACTIVITY_ID_CONFLICT_POLICY_USE_EXISTING",
            "idReusePolicy": "ACTIVITY_ID_REUSE_POLICY_REJECT_DUPLICATE",
        });
        let path = format!("/activities/{}", ticket.id);
        self.post(&path, &request, &[ALREADY_EXISTS])
    }

    /// How a job stands. With an `earlier` status, this waits for a change, for up to 20 seconds.
    pub fn status(&self, id: &str, earlier: Option<&JobStatus>) -> Result<JobStatus> {
        let mut query = vec![
            // The shorthand changes the JSON in a payload: an empty list becomes null.
            ("noPayloadShorthand", "true".to_owned()),
            ("includeOutcome", "true".to_owned()),
            ("includeHeartbeatDetails", "true".to_owned()),
        ];
        query.extend(earlier.into_iter().flat_map(|it| it.next.clone()));
        let path = format!("/activities/{id}");
        let Answer { body, refusal, .. } = self.get(&path, query, LONG_POLL_LIMIT, &[NOT_FOUND])?;
        let info = &body["info"];
        if let (None, Value::Null, Some(earlier)) = (refusal, info, earlier) {
            return Ok(earlier.clone());
        }
        let worker = info["lastWorkerIdentity"].as_str();
        let state = match info["status"].as_str() {
            Some("ACTIVITY_EXECUTION_STATUS_RUNNING") if worker.is_some() => JobState::Running,
            Some("ACTIVITY_EXECUTION_STATUS_RUNNING") => JobState::Queued,
            Some("ACTIVITY_EXECUTION_STATUS_COMPLETED") => {
                let receipt =
                    decode(&first_payload(&body["outcome"]["result"]).unwrap_or_default());
                JobState::Completed(receipt.unwrap_or_else(|error| Receipt {
                    fault: Some(error.into()),
                }))
            }
            _ => JobState::Gone,
        };
        let heartbeat = first_payload(&info["heartbeatDetails"]);
        let heartbeat = heartbeat.and_then(|it| decode(&it).or_log("read a heartbeat"));
        let field = |name| Some((name, body[name].as_str()?.to_owned()));
        Ok(JobStatus {
            state,
            worker: worker.map(|name| one_line(name, 100)),
            heartbeat: heartbeat.unwrap_or_default(),
            next: ["runId", "longPollToken"]
                .into_iter()
                .filter_map(field)
                .collect(),
        })
    }

    /// Asks for a job to be stopped. That it has ended, or was never started, is no error.
    pub fn cancel(&self, id: &str) -> Result {
        let path = format!("/activities/{id}/cancel");
        let request = json!({"requestId": id});
        self.post(&path, &request, &[NOT_FOUND, FAILED_PRECONDITION])
    }

    /// The workers of the queue, by name. It fails if the server cannot run jobs.
    pub fn workers(&self) -> Result<Vec<WorkerView>> {
        let namespace = self.get("", Vec::new(), TIME_LIMIT, &[])?.body;
        if namespace["namespaceInfo"]["capabilities"]["standaloneActivities"] != true {
            let hint = "Use server 1.31 or later, with `activity.enableStandalone` turned on";
            return Err(self.needs_user("has no standalone activities").hint(hint));
        }
        let query = vec![("query", format!("TaskQueue = '{}'", self.settings.queue))];
        let Answer { body, date, .. } = self.get("/workers", query, TIME_LIMIT, &[])?;
        let list = |name: &str| body[name].as_array().into_iter().flatten();
        let read = |worker: &Value| {
            let mut reports = list("workersInfo").map(|it| &it["workerHeartbeat"]);
            let report = reports.find(|it| it["workerInstanceKey"] == worker["workerInstanceKey"]);
            let report = report.unwrap_or(worker);
            let slots = &report["activityTaskSlotsInfo"];
            WorkerView {
                name: one_line(worker["workerIdentity"].as_str().unwrap_or_default(), 100),
                slots: slots["currentAvailableSlots"].as_u64(),
                last_seen: report["heartbeatTime"]
                    .as_str()
                    .and_then(|it| it.parse().ok()),
            }
        };
        let running = list("workers").filter(|it| it["status"] == "WORKER_STATUS_RUNNING");
        let mut workers: Vec<WorkerView> = running.map(read).collect();
        workers.retain(|it| {
            it.last_seen
                .is_none_or(|at| date.duration_since(at) < PRESENCE)
        });
        workers.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(workers)
    }

    fn get(
        &self,
        path: &str,
        query: Vec<(&str, String)>,
        limit: Duration,
        expected: &[u64],
    ) -> Result<Answer> {
        let request = self.agent.get(self.url(path)).query_pairs(query);
        self.read(self.prepared(request, limit).call(), expected)
    }

    fn post(&self, path: &str, body: &Value, expected: &[u64]) -> Result {
        let request = self.prepared(self.agent.post(self.url(path)), TIME_LIMIT);
        let sent = request
            .content_type("application/json")
            .send(body.to_string());
        self.read(sent, expected).map(drop)
    }

    fn url(&self, path: &str) -> String {
        let namespace = &self.settings.namespace;
        let url = self.settings.url();
        format!("{url}/api/v1/namespaces/{namespace}{path}")
    }

    fn prepared<B>(&self, request: RequestBuilder<B>, limit: Duration) -> RequestBuilder<B> {
        let request = request.config().timeout_global(Some(limit)).build();
        match &self.api_key {
            Some(key) => request.header("Authorization", format!("Bearer {key}")),
            None => request,
        }
    }

    fn read(
        &self,
        sent: Result<Response<ureq::Body>, ureq::Error>,
        expected: &[u64],
    ) -> Result<Answer> {
        let mut response = sent.map_err(|error| self.unreachable(&error))?;
        let text = response.body_mut().read_to_string();
        let text = text.map_err(|error| self.unreachable(&error))?;
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        let status = response.status();
        let code = body["code"].as_u64();
        let detail = body["details"][0]["@type"].as_str().unwrap_or_default();
        if detail.ends_with("NamespaceNotFoundFailure") {
            let cause = format!("has no namespace {}", self.settings.namespace);
            let hint = "Create it, or correct `workers.temporal.namespace`";
            return Err(self.needs_user(&cause).hint(hint));
        }
        if status.is_success() && body.is_object() || code.is_some_and(|it| expected.contains(&it))
        {
            let date = response.headers().get("Date");
            let date = date.and_then(|it| jiff::fmt::rfc2822::parse(it.to_str().ok()?).ok());
            return Ok(Answer {
                refusal: code,
                body,
                date: date.map_or_else(Timestamp::now, |it| it.timestamp()),
            });
        }
        let said = body["message"].as_str().map(|it| one_line(it, 300));
        let cause = match said {
            Some(said) => format!("answers {status}: {said}"),
            None => format!("answers {status}"),
        };
        Err(match status.as_u16() {
            429 | 500.. => Error::transient(format!("{} {cause}", self.name())),
            400 | 401 | 403 if code.is_none() || status != 400 => self
                .needs_user(&cause)
                .hint("Check the key and the certificate under `workers.temporal`"),
            _ => self.needs_user(&cause).hint(HTTP_PORT),
        })
    }

    fn unreachable(&self, error: &ureq::Error) -> Error {
        let cause = error.to_string();
        let cause = cause.trim_start_matches("io: ");
        let hint = if cause.contains("ertificate") {
            "Check the certificates under `workers.temporal`"
        } else {
            HTTP_PORT
        };
        Error::transient(format!("{} cannot be reached: {cause}", self.name())).hint(hint)
    }

    fn needs_user(&self, cause: &str) -> Error {
        Error::needs_user(format!("{} {cause}", self.name()))
    }

    fn name(&self) -> String {
        format!("Temporal at {}", self.settings.url())
    }
}

fn first_payload(payloads: &Value) -> Option<Vec<u8>> {
    let data = payloads["payloads"][0]["data"].as_str()?;
    BASE64_STANDARD.decode(data).or_log("read a payload")
}
