//! One run of an ACP agent, from its first line to its report.

use std::io;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, CLIENT_METHOD_NAMES, CancelNotification, Error, PromptRequest,
    PromptResponse, RequestId, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionId, SessionNotification, StopReason,
};
use galley_process::{Activity, Ending, Input};
use serde_json::Value;

use super::connection::{Connection, Incoming, typed};
use super::permission::{Refusal, Rules, choose};
use super::session::SessionSetup;
use super::turn::Turn;
use super::usage::Meter;
use super::{failure, programs};
use crate::activity::Narrator;
use crate::cli::{Call, Driver, Exit, Plan, Reply, Report, summarize_denials};
use crate::evidence::STDERR;
use crate::prompt;

/// How often an agent that ends its turn at a refusal is told to go on.
const MAX_REMINDERS: u32 = 5;
/// The most denials that are kept.
const MAX_DENIALS: usize = 1000;

enum State {
    SettingUp,
    Prompted(SessionId),
    Ended(End),
}

enum End {
    Stopped(StopReason),
    /// The agent answered a request with this error.
    Error(Error),
    /// Galley gave up on the agent, for this reason.
    Broken(String),
}

/// The driver for every ACP agent.
pub(crate) struct Client {
    state: State,
    connection: Connection,
    setup: SessionSetup,
    rules: Rules,
    prompt: String,
    turn: Turn,
    meter: Meter,
    denied: Vec<String>,
    reminders: u32,
    time_to_save: Duration,
}

impl Client {
    pub fn new(call: &Call) -> Self {
        let mut connection = Connection::default();
        connection.initialize();
        Self {
            state: State::SettingUp,
            connection,
            setup: SessionSetup::new(call),
            rules: Rules::new(call),
            prompt: String::new(),
            turn: Turn::default(),
            meter: Meter::default(),
            denied: Vec::new(),
            reminders: 0,
            time_to_save: programs::time_to_save(&call.invocation.agent.cli),
        }
    }

    fn end(&mut self, end: End) {
        self.state = State::Ended(end);
        // Agents exit at the end of their input.
        self.connection.input.close_after(self.time_to_save);
    }

    fn send_prompt(&mut self, session: SessionId, text: String) {
        let request = PromptRequest::new(session.clone(), vec![text.into()]);
        self.connection.request(METHODS.session_prompt, request);
        let cancel = CancelNotification::new(session.clone());
        self.connection
            .notify_on_interruption(METHODS.session_cancel, cancel);
        self.state = State::Prompted(session);
    }

    fn take_result(&mut self, result: Value, narrator: &mut Narrator) -> Result<(), String> {
        let State::Prompted(session) = &self.state else {
            if let Some(session) = self.setup.advance(result, &mut self.connection, narrator)? {
                let prompt = std::mem::take(&mut self.prompt);
                self.send_prompt(session, prompt);
            }
            return Ok(());
        };
        let response: PromptResponse = typed(METHODS.session_prompt, result)?;
        self.meter.count_turn(&response);
        let may_go_on = response.stop_reason == StopReason::EndTurn
            && self.reminders < MAX_REMINDERS
            && !self.connection.input.was_interrupted();
        match self.turn.end(narrator) {
            // OpenCode takes a refusal to mean that its user wants to speak.
            Some(refusal) if may_go_on => {
                self.reminders += 1;
                self.send_prompt(session.clone(), prompt::refused(refusal.reason()));
            }
            _ => self.end(End::Stopped(response.stop_reason)),
        }
        Ok(())
    }

    fn answer(&mut self, id: RequestId, method: &str, params: Value, narrator: &mut Narrator) {
        let result = if method != CLIENT_METHOD_NAMES.session_request_permission {
            Err(Error::method_not_found())
        } else if let Ok(request) = serde_json::from_value(params) {
            Ok(RequestPermissionResponse::new(self.rule(request, narrator)))
        } else {
            Err(Error::invalid_params())
        };
        self.connection.respond(id, result);
    }

    fn rule(
        &mut self,
        request: RequestPermissionRequest,
        narrator: &mut Narrator,
    ) -> RequestPermissionOutcome {
        if self.connection.input.was_interrupted() {
            return RequestPermissionOutcome::Cancelled;
        }
        let id = request.tool_call.tool_call_id.clone();
        let tool = self.turn.ask(request.tool_call, narrator);
        let refusal = self.rules.refusal(&tool);
        if refusal.is_some_and(Refusal::can_be_allowed) && self.denied.len() < MAX_DENIALS {
            self.denied.push(self.rules.describe(&tool));
        }
        match refusal {
            Some(refusal) => {
                narrator.emit(&format!(
                    "Refused {}, as {}",
                    self.rules.describe(&tool),
                    refusal.reason()
                ));
                self.turn.refuse(&id, refusal);
            }
            None => self.turn.allow(&id, narrator),
        }
        choose(&request.options, refusal.is_none())
    }

    fn take_update(&mut self, params: Value, narrator: &mut Narrator) {
        // A kind of update that is newer than Galley is passed over.
        let Ok(notification) = serde_json::from_value::<SessionNotification>(params) else {
            return;
        };
        match &self.state {
            State::SettingUp => self.setup.hear_of_past(&notification.update),
            State::Prompted(session) if notification.session_id == *session => {
                self.meter.count_update(&notification.update);
                self.turn.update(notification.update, narrator);
            }
            State::Prompted(_) | State::Ended(_) => {}
        }
    }

    fn reply(&self, call: &Call, exit: Exit) -> io::Result<Option<Reply>> {
        let end = match (&self.state, exit) {
            (State::Ended(end), _) => end,
            (_, Exit::Code(code)) => {
                let stderr = call.evidence.read(STDERR)?;
                let fault = self
                    .connection
                    .never_answered(Ending::Exited(code), &stderr);
                return Ok(fault.map(Reply::Failed));
            }
            (_, Exit::Signal | Exit::Idle | Exit::Cut) => return Ok(None),
        };
        let text = self.turn.last_message().to_owned();
        Ok(Some(match end {
            End::Stopped(StopReason::EndTurn) if self.turn.has_worked => Reply::Text(text),
            End::Stopped(reason) => Reply::Failed(failure::of_stop(*reason).into()),
            End::Error(error) => failure::of_error(&call.invocation.agent.cli, error),
            End::Broken(reason) => Reply::Failed(reason.clone()),
        }))
    }
}

impl Driver for Client {
    fn plan(&self, call: &Call) -> io::Result<Plan> {
        programs::plan(call)
    }

    fn dialogue(&mut self, prompt: &str) -> Option<Input> {
        prompt.clone_into(&mut self.prompt);
        Some(self.connection.input.clone())
    }

    fn read_line(&mut self, line: &str, narrator: &mut Narrator) -> Activity {
        if matches!(self.state, State::Ended(_)) {
            return Activity::Done;
        }
        let incoming = self.connection.read(line);
        let is_stray = matches!(incoming, Incoming::Stray);
        match incoming {
            Incoming::Response(Ok(result)) => {
                if let Err(reason) = self.take_result(result, narrator) {
                    self.end(End::Broken(reason));
                }
            }
            Incoming::Response(Err(error)) => self.end(End::Error(error)),
            Incoming::Request { id, method, params } => self.answer(id, &method, params, narrator),
            Incoming::Notification { method, params } => {
                if method == CLIENT_METHOD_NAMES.session_update {
                    self.take_update(params, narrator);
                }
            }
            Incoming::Stray => {}
        }
        if let Some(reason) = self.connection.fault().or_else(|| self.turn.fault()) {
            self.end(End::Broken(reason));
        }
        match self.state {
            State::Ended(_) => Activity::Done,
            _ if is_stray => Activity::Noise,
            _ if self.turn.is_in_tool_call() => Activity::Busy,
            _ => Activity::Waiting,
        }
    }

    fn report(&self, call: &Call, exit: Exit) -> io::Result<Report> {
        let id = self.setup.id.as_ref().map(|id| &*id.0);
        let (mut usage, counted) = self.meter.since(call.counted(id));
        let worked = self.turn.has_worked || usage.tokens() > 0;
        usage.unpriced_runs = u32::from(worked && usage.cost_usd.is_none());
        // A sandbox keeps the conversation only of a program whose folders Galley knows.
        let is_kept = !call.is_confined() || call.invocation.agent.cli.acp_program().is_some();
        let session = match id {
            Some(id) if worked && is_kept && self.setup.can_resume => call.session(id, counted),
            _ => None,
        };
        Ok(Report {
            reply: self.reply(call, exit)?,
            usage,
            session,
            worked,
            denied: summarize_denials(self.denied.iter().cloned()),
        })
    }
}
