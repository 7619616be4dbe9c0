//! The requests that open a session and set it up, before the prompt.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, AgentCapabilities, LoadSessionRequest, LoadSessionResponse,
    NewSessionRequest, NewSessionResponse, ResumeSessionRequest, SessionConfigId,
    SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigValueId, SessionId,
    SessionModeState, SessionUpdate, SetSessionConfigOptionRequest, SetSessionConfigOptionResponse,
    SetSessionModeRequest,
};
use serde_json::Value;

use super::connection::{Connection, initialized, typed};
use super::programs;
use crate::activity::Narrator;
use crate::cli::Call;

/// The usual name of the mode in which an agent asks before it changes anything.
const ASKING_MODE: &str = "default";

/// The request that is open.
#[derive(Clone, Copy)]
enum Stage {
    Initialize,
    Create,
    /// The agent has been asked to load a session, and has played none of it back.
    Load,
    Reopen,
    SetMode,
    SetOption,
}

/// A session, from `initialize` until it is ready for the prompt.
pub(super) struct SessionSetup {
    stage: Stage,
    cwd: PathBuf,
    other_folders: Vec<PathBuf>,
    /// The session to go on with, until the agent has named a new one.
    pub id: Option<SessionId>,
    /// Whether the agent can take a session up again.
    pub can_resume: bool,
    /// What is still to be set. Each is taken when its request is sent.
    modes: Option<SessionModeState>,
    model: Option<String>,
    effort: Option<String>,
    options: Vec<SessionConfigOption>,
}

impl SessionSetup {
    pub fn new(call: &Call) -> Self {
        let agent = call.invocation.agent;
        let mut model = agent.model.clone();
        if programs::takes_model_as_flag(&agent.cli) {
            model = None;
        }
        Self {
            stage: Stage::Initialize,
            cwd: call.invocation.cwd.to_owned(),
            other_folders: programs::other_folders(call),
            id: call.resume.as_ref().map(|it| it.id.clone().into()),
            can_resume: false,
            modes: None,
            model,
            effort: agent.effort.clone(),
            options: Vec::new(),
        }
    }

    /// Takes an update that comes before the prompt, with which a loaded session is played back.
    pub fn hear_of_past(&mut self, update: &SessionUpdate) {
        let is_message = matches!(
            update,
            SessionUpdate::UserMessageChunk(_) | SessionUpdate::AgentMessageChunk(_)
        );
        if is_message && matches!(self.stage, Stage::Load) {
            self.stage = Stage::Reopen;
        }
    }

    /// Takes the result of the open request, and sends the next. Gives the session once none is
    /// left to send.
    pub fn advance(
        &mut self,
        result: Value,
        connection: &mut Connection,
        narrator: &mut Narrator,
    ) -> Result<Option<SessionId>, String> {
        match self.stage {
            Stage::Initialize => {
                self.open(&initialized(result)?.agent_capabilities, connection)?;
                return Ok(None);
            }
            Stage::Create => {
                let session: NewSessionResponse = typed(METHODS.session_new, result)?;
                self.id = Some(session.session_id);
                self.modes = session.modes;
                self.options = session.config_options.unwrap_or_default();
            }
            // Qwen Code starts afresh without saying so, and a reviewer would see only what is new.
            Stage::Load => return Err("it has lost the conversation".into()),
            // Both ways to reopen one have this response, which older agents leave null.
            Stage::Reopen => {
                if let Ok(session) = serde_json::from_value::<LoadSessionResponse>(result) {
                    self.modes = session.modes;
                    self.options = session.config_options.unwrap_or_default();
                }
            }
            Stage::SetMode => {}
            // The choice of a model can change the other options.
            Stage::SetOption => {
                if let Ok(set) = serde_json::from_value::<SetSessionConfigOptionResponse>(result) {
                    self.options = set.config_options;
                }
            }
        }
        let id = self.id.clone().ok_or("it named no session")?;
        if self.modes.take().is_some_and(|it| has_to_change(&it)) {
            self.stage = Stage::SetMode;
            let request = SetSessionModeRequest::new(id, ASKING_MODE);
            connection.request(METHODS.session_set_mode, request);
            return Ok(None);
        }
        let Some((option, value)) = self.next_choice(narrator)? else {
            return Ok(Some(id));
        };
        self.stage = Stage::SetOption;
        let value = SessionConfigValueId::new(value);
        let request = SetSessionConfigOptionRequest::new(id, option, value);
        connection.request(METHODS.session_set_config_option, request);
        Ok(None)
    }

    fn open(
        &mut self,
        agent: &AgentCapabilities,
        connection: &mut Connection,
    ) -> Result<(), String> {
        let sessions = &agent.session_capabilities;
        self.can_resume = agent.load_session || sessions.resume.is_some();
        let cwd = self.cwd.clone();
        let mut folders = self.other_folders.clone();
        if sessions.additional_directories.is_none() {
            folders.clear();
        }
        match self.id.clone() {
            None => {
                self.stage = Stage::Create;
                let request = NewSessionRequest::new(cwd).additional_directories(folders);
                connection.request(METHODS.session_new, request);
            }
            // This comes first, since Qwen Code claims the other way too and lacks it.
            Some(id) if agent.load_session => {
                self.stage = Stage::Load;
                let request = LoadSessionRequest::new(id, cwd).additional_directories(folders);
                connection.request(METHODS.session_load, request);
            }
            Some(id) if sessions.resume.is_some() => {
                self.stage = Stage::Reopen;
                let request = ResumeSessionRequest::new(id, cwd).additional_directories(folders);
                connection.request(METHODS.session_resume, request);
            }
            Some(_) => return Err("it cannot take a conversation up again".into()),
        }
        Ok(())
    }

    /// The next option to set, with its value. The wrong model is a fault; the wrong effort is not.
    fn next_choice(
        &mut self,
        narrator: &mut Narrator,
    ) -> Result<Option<(SessionConfigId, String)>, String> {
        if let Some(model) = self.model.take() {
            let option = self.option(&Category::Model).ok_or(
                "it offers no choice of model; remove `model`, and name one in the program's own \
                 arguments or settings",
            )?;
            return Ok(Some((option, model)));
        }
        let Some(effort) = self.effort.take() else {
            return Ok(None);
        };
        let option = self.option(&Category::ThoughtLevel);
        if option.is_none() {
            narrator.message("This agent offers no choice of effort, so `effort` has no effect");
        }
        Ok(option.map(|option| (option, effort)))
    }

    fn option(&self, category: &Category) -> Option<SessionConfigId> {
        let mut options = self.options.iter();
        let option = options.find(|it| it.category.as_ref() == Some(category))?;
        Some(option.id.clone())
    }
}

/// Whether the session is in a mode that may not ask, or not work, and can leave it.
fn has_to_change(modes: &SessionModeState) -> bool {
    let mut available = modes.available_modes.iter();
    &*modes.current_mode_id.0 != ASKING_MODE && available.any(|it| &*it.id.0 == ASKING_MODE)
}
