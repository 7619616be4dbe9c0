//! What an agent says and does in reply to a prompt.

use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, MessageId, SessionUpdate, ToolCallContent, ToolCallId,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};

use super::permission::Refusal;
use crate::activity::Narrator;

/// The most bytes of one message, and the most tool calls at once, of an agent that works.
const MAX_MESSAGE_BYTES: usize = 4 * 1024 * 1024;
const MAX_OPEN_TOOLS: usize = 1000;

/// How Gemini CLI starts the thought with which it says that it asks its service again.
const RETRY: &str = "[Retry ";

/// A tool call, as far as the agent has described it.
#[derive(Clone, Default)]
pub(super) struct Tool {
    pub kind: ToolKind,
    pub title: String,
    pub command: Option<String>,
    pub paths: Vec<PathBuf>,
    is_narrated: bool,
}

impl Tool {
    fn update(&mut self, fields: ToolCallUpdateFields) {
        // OpenCode calls a read outside its folder `other` when it asks for it.
        if let Some(kind) = fields.kind.filter(|kind| *kind != ToolKind::Other) {
            self.kind = kind;
        }
        if let Some(title) = fields.title {
            self.title = title;
        }
        if let Some(command) = fields
            .raw_input
            .as_ref()
            .and_then(|it| it["command"].as_str())
        {
            self.command = Some(command.to_owned());
        }
        let locations = fields.locations.into_iter().flatten();
        let mut paths: Vec<PathBuf> = locations.map(|location| location.path).collect();
        for content in fields.content.into_iter().flatten() {
            if let ToolCallContent::Diff(diff) = content {
                paths.push(diff.path);
            }
        }
        if !paths.is_empty() {
            self.paths = paths;
        }
    }

    /// Says what it does, unless that has been said.
    fn narrate(&mut self, narrator: &mut Narrator) {
        if std::mem::replace(&mut self.is_narrated, true) {
            return;
        }
        let verb = match self.kind {
            ToolKind::Execute => {
                return narrator.running(self.command.as_ref().unwrap_or(&self.title));
            }
            ToolKind::Read => Some("Reading"),
            ToolKind::Edit => Some("Editing"),
            ToolKind::Delete => Some("Deleting"),
            ToolKind::Move => Some("Moving"),
            _ => None,
        };
        match (verb, self.paths.first()) {
            (Some(verb), Some(path)) => narrator.touching(verb, &path.to_string_lossy()),
            _ if self.title.is_empty() => {}
            _ if self.kind == ToolKind::Search => {
                narrator.emit(&format!("Searching {}", self.title));
            }
            _ => narrator.message(&self.title),
        }
    }
}

/// The state of the prompts of one run.
#[derive(Default)]
pub(super) struct Turn {
    /// Whether a model has said or done anything.
    pub has_worked: bool,
    /// What it has said since its last tool call began.
    message: String,
    message_id: Option<MessageId>,
    open_tools: HashMap<ToolCallId, Tool>,
    /// The last refusal, until the agent goes on.
    refusal: Option<Refusal>,
}

impl Turn {
    pub fn update(&mut self, update: SessionUpdate, narrator: &mut Narrator) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.add_text(chunk),
            SessionUpdate::AgentThoughtChunk(chunk) if text_of(&chunk).starts_with(RETRY) => {
                narrator.emit("Asking the model's service again after an error");
            }
            SessionUpdate::ToolCall(call) => {
                self.begin(&call.tool_call_id, narrator);
                self.update_tool(call.into(), narrator);
            }
            SessionUpdate::ToolCallUpdate(update) => self.update_tool(update, narrator),
            _ => {}
        }
    }

    fn add_text(&mut self, chunk: ContentChunk) {
        let text = text_of(&chunk);
        if text.is_empty() {
            return;
        }
        if chunk.message_id != self.message_id && !self.message.is_empty() {
            self.message.push('\n');
        }
        self.message.push_str(text);
        self.message_id = chunk.message_id;
        self.has_worked = true;
    }

    /// Opens a tool call, unless it is open. What was said before it was not the answer.
    fn begin(&mut self, id: &ToolCallId, narrator: &mut Narrator) {
        if !self.open_tools.contains_key(id) {
            narrator.message(&std::mem::take(&mut self.message));
            self.open_tools.insert(id.clone(), Tool::default());
            self.has_worked = true;
            self.refusal = None;
        }
    }

    fn update_tool(&mut self, update: ToolCallUpdate, narrator: &mut Narrator) {
        let id = update.tool_call_id;
        let Some(tool) = self.open_tools.get_mut(&id) else {
            return;
        };
        let status = update.fields.status.unwrap_or_default();
        tool.update(update.fields);
        // A pending call may still lack its arguments, or be refused.
        if matches!(
            status,
            ToolCallStatus::InProgress | ToolCallStatus::Completed
        ) {
            tool.narrate(narrator);
        }
        if matches!(status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            self.open_tools.remove(&id);
        }
    }

    /// The call that the agent asks permission for, with what it has said of it before.
    pub fn ask(&mut self, call: ToolCallUpdate, narrator: &mut Narrator) -> Tool {
        self.begin(&call.tool_call_id, narrator);
        let tool = self.open_tools.entry(call.tool_call_id).or_default();
        tool.update(call.fields);
        tool.clone()
    }

    pub fn allow(&mut self, id: &ToolCallId, narrator: &mut Narrator) {
        if let Some(tool) = self.open_tools.get_mut(id) {
            tool.narrate(narrator);
        }
    }

    /// Closes the call, since not every agent says that a refused one has ended.
    pub fn refuse(&mut self, id: &ToolCallId, refusal: Refusal) {
        self.open_tools.remove(id);
        self.refusal = Some(refusal);
    }

    /// Ends the reply to one prompt. Gives the refusal at which the agent fell silent, if it did.
    pub fn end(&mut self, narrator: &mut Narrator) -> Option<Refusal> {
        narrator.message(&self.message);
        self.open_tools.clear();
        let refusal = self.refusal.take();
        if self.message.trim().is_empty() {
            refusal
        } else {
            None
        }
    }

    pub fn last_message(&self) -> &str {
        &self.message
    }

    pub fn is_in_tool_call(&self) -> bool {
        !self.open_tools.is_empty()
    }

    /// Why there is no use in going on, if there is none.
    pub fn fault(&self) -> Option<String> {
        if self.message.len() > MAX_MESSAGE_BYTES {
            Some("it sent a message of more than 4 MiB".into())
        } else if self.open_tools.len() > MAX_OPEN_TOOLS {
            Some(format!(
                "it left more than {MAX_OPEN_TOOLS} tool calls open"
            ))
        } else {
            None
        }
    }
}

fn text_of(chunk: &ContentChunk) -> &str {
    match &chunk.content {
        ContentBlock::Text(content) => &content.text,
        _ => "",
    }
}
