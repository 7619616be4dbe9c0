//! Tasks that have no file of their own: a goal with flags, a document on stdin, or a model's.

use std::path::{Path, PathBuf};

use galley_config::{AgentSpec, CriterionSpec, Document, Format, Task, expand_path};
use galley_contract::{ErrorKind, Folder, OrLog, TaskId};
use serde_json::{Map, Value};

use super::ids::first_words;
use super::{TaskSource, free_id, id_for_goal, id_in_use};
use crate::Result;
use crate::services::Services;

/// What stands for the folder of a task that flags made, where its faults are shown.
const COMMAND_LINE: &str = "(command line)";

/// The keys of a task that a command line or a form can set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TaskOverrides {
    pub id: Option<TaskId>,
    /// What must be true, in words.
    pub criteria: Vec<String>,
    /// Shell commands that must pass. Each becomes the check of a criterion.
    pub checks: Vec<String>,
    pub executor: Option<String>,
    pub supervisor: Option<String>,
    pub depends_on: Vec<TaskId>,
    pub tags: Vec<String>,
}

impl TaskOverrides {
    /// Replaces the task's id and agents, and adds to its lists.
    pub(crate) fn apply(&self, task: &mut Task) {
        task.id = self.id.clone().or(task.id.take());
        for text in &self.criteria {
            task.acceptance_criteria.push(CriterionSpec {
                text: text.clone(),
                ..CriterionSpec::default()
            });
        }
        for check in &self.checks {
            // The goal is a criterion only while there is no other, so it goes with the first.
            let text = if task.acceptance_criteria.is_empty() {
                task.goal.clone()
            } else {
                format!("`{check}` passes")
            };
            task.acceptance_criteria.push(CriterionSpec {
                text,
                check: Some(check.clone()),
                ..CriterionSpec::default()
            });
        }
        choose_cli(&mut task.executor.agent, &self.executor);
        choose_cli(&mut task.supervisor.agent, &self.supervisor);
        add_new(&mut task.depends_on, &self.depends_on);
        add_new(&mut task.tags, &self.tags);
    }
}

/// A model's name means nothing to another CLI, so a change of CLI starts afresh.
fn choose_cli(agent: &mut AgentSpec, cli: &Option<String>) {
    if cli.is_some() && *cli != agent.cli {
        *agent = AgentSpec {
            cli: cli.clone(),
            max_budget_usd: agent.max_budget_usd,
            ..AgentSpec::default()
        };
    }
}

fn add_new<T: PartialEq + Clone>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

impl TaskSource {
    /// The task's file, as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.content).into_owned()
    }

    /// This task with `overrides` written into a copy of it. The error holds the file's own faults.
    pub fn with(self, overrides: &TaskOverrides) -> Result<Self> {
        if *overrides == TaskOverrides::default() {
            return Ok(self);
        }
        let mut task = self.parse().finish()?;
        overrides.apply(&mut task);
        Ok(Self::written_from(&task, self.origin))
    }

    pub(crate) fn written_from(task: &Task, origin: Option<PathBuf>) -> Self {
        let id = task.id.as_ref().map_or("task", TaskId::as_str);
        Self {
            path: Path::new(COMMAND_LINE).join(format!("{id}.yaml")),
            content: task.to_yaml().into_bytes(),
            origin,
        }
    }
}

pub(crate) fn from_goal(
    services: &Services,
    goal: &str,
    folder: &Path,
    overrides: &TaskOverrides,
) -> Result<TaskSource> {
    let repo = services
        .repo_at(folder)
        .map_err(|error| match error.kind() {
            ErrorKind::NotFound => error.hint("Run this in a repository"),
            _ => error,
        })?;
    let mut task = Task {
        goal: goal.to_owned(),
        ..Task::default()
    };
    task.scope.cwd = Some(repo.root().to_string_lossy().into_owned());
    overrides.apply(&mut task);
    task.id.get_or_insert_with(|| {
        id_for_goal(&services.root, goal, &repo, |id| has_no_file(services, id))
    });
    Ok(TaskSource::written_from(&task, Some(folder.to_owned())))
}

/// One source for each document of `stream`. A task that names no id gets one from its goal.
pub(crate) fn from_stream(services: &Services, stream: &[u8], folder: &Path) -> Vec<TaskSource> {
    let contents = documents(stream);
    let parse = |content: &&[u8]| Document::<Task>::parse(Path::new(""), content).value;
    let tasks: Vec<Task> = contents
        .iter()
        .map(|content| parse(content).unwrap_or_default())
        .collect();
    let mut ids: Vec<TaskId> = tasks.iter().filter_map(|task| task.id.clone()).collect();
    let mut sources = Vec::new();
    for (index, (content, task)) in contents.into_iter().zip(tasks).enumerate() {
        let is_usable = |id: &TaskId| !ids.contains(id) && has_no_file(services, id);
        let id = match &task.id {
            Some(id) => id.clone(),
            None => new_id(services, &task, folder, is_usable),
        };
        sources.push(TaskSource {
            path: format!("(stdin, task {})/{id}.yaml", index + 1).into(),
            content: content.to_owned(),
            origin: Some(folder.to_owned()),
        });
        ids.push(id);
    }
    sources
}

/// The task that a model describes with `keys`, which are those of a task file.
pub(crate) fn from_model(
    services: &Services,
    mut keys: Map<String, Value>,
    folder: &Path,
) -> Result<TaskSource> {
    keys.insert("by_model".into(), true.into());
    let mut content = Value::from(keys);
    let scope = &content["scope"];
    if (scope.is_null() || scope.is_object()) && scope["cwd"].is_null() {
        let repo = services.repo_at(folder).map_err(|error| {
            error.hint("Name a repository that `galley init` has set up in `scope.cwd`")
        })?;
        content["scope"]["cwd"] = repo.root().to_string_lossy().into();
    }
    if content["id"].is_null() {
        let text = Task::yaml_of(&content);
        let task = Document::<Task>::parse(Path::new(""), text.as_bytes()).value;
        let is_usable = |id: &TaskId| has_no_file(services, id);
        let id = new_id(services, &task.unwrap_or_default(), folder, is_usable);
        content["id"] = id.as_str().into();
    }
    Ok(TaskSource {
        // The file is named after its id once it is in the queue.
        path: "(the task)".into(),
        content: Task::yaml_of(&content).into_bytes(),
        origin: Some(folder.to_owned()),
    })
}

fn new_id(
    services: &Services,
    task: &Task,
    folder: &Path,
    is_usable: impl Fn(&TaskId) -> bool,
) -> TaskId {
    let cwd = expand_path(task.scope.cwd.as_deref().unwrap_or("."), Some(folder)).ok();
    match cwd.and_then(|cwd| services.repo_at(&cwd).or_log("find a task's repository")) {
        Some(repo) => id_for_goal(&services.root, &task.goal, &repo, is_usable),
        None => free_id(&services.root, &first_words(&task.goal), is_usable),
    }
}

/// Whether neither a draft nor a file with no history has taken `id`.
fn has_no_file(services: &Services, id: &TaskId) -> bool {
    let drafts = services.root.folder(Folder::Draft);
    !drafts.join(format!("{id}.yaml")).exists()
        && matches!(id_in_use(services, id, Path::new(COMMAND_LINE)), Ok(None))
}

/// The documents of a YAML stream that hold more than comments. YAML allows `---` at the start of a
/// line nowhere but between documents, so no parser is needed to find them.
fn documents(stream: &[u8]) -> Vec<&[u8]> {
    let mut documents = Vec::new();
    let mut start = 0;
    let mut end = 0;
    let mut has_content = false;
    for line in stream.split_inclusive(|&byte| byte == b'\n') {
        let after_marker = line
            .strip_prefix(b"---")
            .filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace));
        if after_marker.is_some() && (has_content || stream[start..end].starts_with(b"---")) {
            if has_content {
                documents.push(&stream[start..end]);
            }
            start = end;
            has_content = false;
        }
        let text = after_marker.unwrap_or(line);
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        has_content |= !matches!(text.trim_ascii(), [] | [b'#' | b'%', ..] | b"..." | b"---");
        end += line.len();
    }
    if has_content {
        documents.push(&stream[start..]);
    }
    documents
}

#[cfg(test)]
mod tests {
    use super::documents;

    #[test]
    fn a_stream_is_split_at_its_markers_and_nowhere_else() {
        let split = |stream: &'static str| -> Vec<&str> {
            let parts = documents(stream.as_bytes()).into_iter();
            parts.map(|part| str::from_utf8(part).unwrap()).collect()
        };
        assert_eq!(
            split("# Why\n---\ngoal: |\n  ---\n---\r\n# None\n--- {goal: b}\n---\n"),
            ["# Why\n---\ngoal: |\n  ---\n", "--- {goal: b}\n"]
        );
        assert_eq!(split("goal: a\n----: b"), ["goal: a\n----: b"]);
        assert_eq!(split("\n# Nothing\n---"), [""; 0]);
    }

    #[test]
    fn any_stream_is_split_into_parts_of_itself() {
        let samples = ["\u{feff}# a\n---\ngoal: |\n  ---\n...\n%YAML 1.2\n--- {goal: b}\r\n---"];
        galley_testkit::fuzz(&samples, |text| {
            let parts = documents(text.as_bytes());
            assert!(parts.concat().len() <= text.len());
            assert!(parts.iter().all(|part| !part.is_empty()));
        });
    }
}
