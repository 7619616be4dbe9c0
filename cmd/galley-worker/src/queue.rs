//! Temporal's gRPC API, as far as a worker needs it, behind blocking calls.

use std::future::Future;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use galley_contract::{Error, ErrorKind, OrLog, TemporalSettings, one_line};
use galley_remote::{ACTIVITY_TYPE, Credentials};
use temporalio_client::errors::ClientConnectError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::request_extensions::NoRetryOnMatching;
use temporalio_client::tonic::{Code, Request, Response, Status};
use temporalio_client::{ClientTlsOptions, Connection, ConnectionOptions, TlsOptions, Url};
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};
use temporalio_common::protos::temporal::api::enums::v1::WorkerStatus;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::worker::v1::{WorkerHeartbeat, WorkerSlotsInfo};
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, PollActivityTaskQueueRequest, RecordActivityTaskHeartbeatRequest,
    RecordWorkerHeartbeatRequest, RespondActivityTaskCompletedRequest,
};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::Result;
use crate::output::report;
use crate::signals::{Shutdown, TICK};

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Temporal ends a poll after a minute.
const POLL_LIMIT: Duration = Duration::from_secs(70);
/// How often the worker shows itself.
const PRESENCE_INTERVAL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

/// One queue of one Temporal server.
pub struct Queue {
    settings: TemporalSettings,
    name: String,
    options: ConnectionOptions,
    connection: OnceLock<Connection>,
    /// Whether the last call failed, so that an outage is reported once.
    is_failing: AtomicBool,
    runtime: Runtime,
}

/// A job as Temporal hands it over.
pub struct Delivery {
    pub token: Vec<u8>,
    /// Its ticket as JSON. That of an activity which is not Galley's is empty.
    pub input: Vec<u8>,
}

/// What Temporal says of a job that the worker has taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Own,
    Cancelled,
    /// It has timed out, or Temporal does not know it.
    Lost,
}

impl Queue {
    /// Reads the keys. Nothing is sent yet.
    pub fn new(settings: &TemporalSettings, name: &str) -> Result<Self> {
        let url = Url::parse(&settings.url()).map_err(|error| {
            Error::invalid(format!("the address cannot be used: {error}")).hint("Correct it")
        })?;
        let credentials = Credentials::read(settings)?;
        let client = credentials.client.map(|(certificate, key)| {
            ClientTlsOptions::builder()
                .client_cert(certificate)
                .client_private_key(key)
                .build()
        });
        let tls = TlsOptions::builder()
            .maybe_server_root_ca_cert(credentials.authorities)
            .maybe_client_tls_options(client)
            .build();
        let options = ConnectionOptions::new(url)
            .identity(name)
            .maybe_api_key(credentials.api_key)
            .maybe_tls_options(settings.uses_tls().then_some(tls))
            .connect_timeout(TIME_LIMIT)
            .dns_load_balancing(None)
            .build();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        Ok(Self {
            settings: settings.clone(),
            name: name.to_owned(),
            options,
            connection: OnceLock::new(),
            is_failing: AtomicBool::new(false),
            runtime: runtime.worker_threads(1).enable_all().build()?,
        })
    }

    /// Waits for the server, and fails if that refuses the worker. False if a signal came first.
    pub fn connect(&self, shutdown: &Shutdown) -> Result<bool> {
        while !shutdown.is_draining() {
            match self.try_connect() {
                Ok(()) => return Ok(true),
                Err(error) if error.kind() == ErrorKind::Transient => self.note_failure(&error),
                Err(error) => return Err(error),
            }
            shutdown.pause(RETRY);
        }
        Ok(false)
    }

    fn try_connect(&self) -> Result {
        if self.connection.get().is_none() {
            let connecting = Connection::connect(self.options.clone());
            let connected = self
                .runtime
                .block_on(async { timeout(TIME_LIMIT * 3, connecting).await });
            let connection = match connected.map_err(|error| self.failure(&error))? {
                Ok(connection) => connection,
                Err(ClientConnectError::SystemInfoCallError(status)) => {
                    return Err(self.failure(&status));
                }
                Err(error) => return Err(self.failure(&error)),
            };
            self.connection.get_or_init(|| connection);
        }
        let request = DescribeNamespaceRequest {
            namespace: self.settings.namespace.clone(),
            ..DescribeNamespaceRequest::default()
        };
        let mut service = self.service()?;
        let call = service.describe_namespace(once(request, TIME_LIMIT));
        match self.finish(call, &|| false) {
            Some(Err(status)) if status.code() == Code::NotFound => {
                let namespace = &self.settings.namespace;
                let message = format!("{} has no namespace {namespace}", self.server());
                Err(Error::needs_user(message).hint("Create it, or correct `--namespace`"))
            }
            Some(Err(status)) => Err(self.failure(&status)),
            _ => Ok(()),
        }
    }

    /// Waits for the next job, through any outage. `None` once the worker is asked to stop.
    pub fn next_job(&self, shutdown: &Shutdown) -> Option<Delivery> {
        while !shutdown.is_draining() {
            if let Some(delivery) = self.poll(shutdown) {
                return Some(delivery);
            }
        }
        None
    }

    /// Has Temporal list the worker until it is asked to stop. `key` tells it from others of the
    /// same name.
    pub fn show_presence(&self, key: &str, slots: usize, shutdown: &Shutdown) {
        while !shutdown.is_draining() {
            let is_listed = self.report_presence(key, slots, WorkerStatus::Running);
            shutdown.pause(if is_listed { PRESENCE_INTERVAL } else { RETRY });
        }
        self.report_presence(key, slots, WorkerStatus::Shutdown);
    }

    fn report_presence(&self, key: &str, slots: usize, status: WorkerStatus) -> bool {
        let heartbeat = WorkerHeartbeat {
            worker_instance_key: key.to_owned(),
            worker_identity: self.name.clone(),
            task_queue: self.settings.queue.clone(),
            status: status.into(),
            heartbeat_time: Some(SystemTime::now().into()),
            activity_task_slots_info: Some(WorkerSlotsInfo {
                current_available_slots: i32::try_from(slots).unwrap_or(i32::MAX),
                ..WorkerSlotsInfo::default()
            }),
            ..WorkerHeartbeat::default()
        };
        let request = RecordWorkerHeartbeatRequest {
            namespace: self.settings.namespace.clone(),
            identity: self.name.clone(),
            worker_heartbeat: vec![heartbeat],
            ..RecordWorkerHeartbeatRequest::default()
        };
        self.service().is_ok_and(|mut service| {
            let call = service.record_worker_heartbeat(once(request, TIME_LIMIT));
            let answer = self.finish(call, &|| false);
            answer.is_some_and(|it| it.or_log("have the worker listed").is_some())
        })
    }

    fn poll(&self, shutdown: &Shutdown) -> Option<Delivery> {
        let request = PollActivityTaskQueueRequest {
            namespace: self.settings.namespace.clone(),
            task_queue: Some(TaskQueue {
                name: self.settings.queue.clone(),
                ..TaskQueue::default()
            }),
            identity: self.name.clone(),
            ..PollActivityTaskQueueRequest::default()
        };
        let mut service = self.service().ok()?;
        let call = service.poll_activity_task_queue(once(request, POLL_LIMIT));
        match self.finish(call, &|| shutdown.is_draining())? {
            Ok(task) if task.task_token.is_empty() => None,
            Ok(task) => {
                let is_galleys = task
                    .activity_type
                    .is_some_and(|it| it.name == ACTIVITY_TYPE);
                let payloads = task
                    .input
                    .filter(|_| is_galleys)
                    .unwrap_or_default()
                    .payloads;
                Some(Delivery {
                    token: task.task_token,
                    input: payloads.into_iter().next().unwrap_or_default().data,
                })
            }
            Err(status) => {
                if !matches!(status.code(), Code::DeadlineExceeded | Code::Cancelled) {
                    self.note_failure(&self.failure(&status));
                }
                shutdown.pause(RETRY);
                None
            }
        }
    }

    /// Reports on a job. While the server is out of reach, the job counts as the worker's own.
    pub fn beat(&self, token: &[u8], details: &str) -> Standing {
        let request = RecordActivityTaskHeartbeatRequest {
            task_token: token.to_vec(),
            details: Some(json_payload(details)),
            identity: self.name.clone(),
            namespace: self.settings.namespace.clone(),
            ..RecordActivityTaskHeartbeatRequest::default()
        };
        let Ok(mut service) = self.service() else {
            return Standing::Own;
        };
        let call = service.record_activity_task_heartbeat(once(request, TIME_LIMIT));
        match self.finish(call, &|| false) {
            Some(Ok(answer)) if answer.cancel_requested => Standing::Cancelled,
            Some(Err(status)) if status.code() == Code::NotFound => Standing::Lost,
            Some(Err(status)) => {
                self.note_failure(&self.failure(&status));
                Standing::Own
            }
            _ => Standing::Own,
        }
    }

    /// Tells Temporal that a job has ended. That it no longer waits for this is no error.
    pub fn complete(&self, token: &[u8], receipt: &str) -> Result {
        let request = RespondActivityTaskCompletedRequest {
            task_token: token.to_vec(),
            result: Some(json_payload(receipt)),
            identity: self.name.clone(),
            namespace: self.settings.namespace.clone(),
            ..RespondActivityTaskCompletedRequest::default()
        };
        let mut service = self.service()?;
        let call = service.respond_activity_task_completed(once(request, TIME_LIMIT));
        match self.finish(call, &|| false) {
            Some(Err(status)) if status.code() != Code::NotFound => Err(self.failure(&status)),
            _ => Ok(()),
        }
    }

    fn service(&self) -> Result<Box<dyn WorkflowService>> {
        let connection = self.connection.get();
        let connection = connection.ok_or_else(|| Error::internal("there is no connection"))?;
        Ok(connection.workflow_service())
    }

    /// Waits for a call. `None` if it is given up, as soon as `gives_up` says so.
    fn finish<T>(
        &self,
        call: impl Future<Output = Result<Response<T>, Status>>,
        gives_up: &dyn Fn() -> bool,
    ) -> Option<Result<T, Status>> {
        let mut call = std::pin::pin!(call);
        let answer = self.runtime.block_on(async {
            while !gives_up() {
                if let Ok(answer) = timeout(TICK * 2, &mut call).await {
                    return Some(answer);
                }
            }
            None
        })?;
        if answer.is_ok() && self.is_failing.swap(false, Ordering::Relaxed) {
            report(&format!("{} answers again", self.server()));
        }
        Some(answer.map(Response::into_inner))
    }

    fn note_failure(&self, error: &Error) {
        if !self.is_failing.swap(true, Ordering::Relaxed) {
            report(&format!("Waiting: {error}"));
        }
    }

    /// A refusal of the worker's credentials needs a person. Anything else may pass.
    fn failure(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let chain: Vec<_> = std::iter::successors(Some(error), |it| it.source()).collect();
        let status = chain.iter().find_map(|it| it.downcast_ref::<Status>());
        let cause = match chain.last().and_then(|it| it.downcast_ref::<Status>()) {
            Some(status) if status.message().is_empty() => status.code().to_string(),
            Some(status) => status.message().to_owned(),
            None => chain.last().map(ToString::to_string).unwrap_or_default(),
        };
        let cause = one_line(&cause, 300);
        let is_refused = |code| matches!(code, Code::Unauthenticated | Code::PermissionDenied);
        // A proxy refuses with a page of HTML, of which gRPC passes on only the status.
        let by_proxy = cause.split_once("with status: ").map(|(_, status)| status);
        let by_proxy =
            by_proxy.filter(|it| ["400", "401", "403"].iter().any(|n| it.starts_with(n)));
        if by_proxy.is_some() || status.is_some_and(|it| is_refused(it.code())) {
            let cause = by_proxy.unwrap_or(&cause);
            let message = format!("{} refuses this worker: {cause}", self.server());
            Error::needs_user(message).hint("Check `--api-key-file` and `--cert-file`")
        } else if cause.contains("ertificate") {
            let message = format!("{} cannot be reached with TLS: {cause}", self.server());
            Error::needs_user(message).hint("Check `--ca-file` and `--cert-file`")
        } else {
            Error::transient(format!("{} cannot be reached: {cause}", self.server()))
                .hint("Check that it is running, and that `--address` names its gRPC port")
        }
    }

    fn server(&self) -> String {
        format!("Temporal at {}", self.settings.url())
    }
}

/// A request that is tried once. The caller knows better than the client what is worth repeating.
fn once<T>(message: T, limit: Duration) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(limit);
    request.extensions_mut().insert(NoRetryOnMatching {
        predicate: |_| true,
    });
    request
}

/// With this encoding, Temporal's own tools show a payload as the JSON that it is.
fn json_payload(json: &str) -> Payloads {
    let payload = Payload {
        metadata: [("encoding".to_owned(), b"json/plain".to_vec())].into(),
        data: json.as_bytes().to_vec(),
        ..Payload::default()
    };
    Payloads {
        payloads: vec![payload],
    }
}
