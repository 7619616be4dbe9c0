//! Building a task file.

use serde_json::{Value, json};

use crate::{Agent, Scratch, Step, accept};

/// A task on the scratch repository. It starts with a budget of one attempt, an executor that
/// creates `<id>.txt`, and a supervisor that accepts.
#[derive(Debug, Clone)]
#[must_use]
pub struct Task<'a> {
    pub id: String,
    pub executor: Agent,
    pub supervisor: Agent,
    /// The file's content.
    pub value: Value,
    scratch: &'a Scratch,
}

impl Scratch {
    pub fn task(&self, id: &str) -> Task<'_> {
        let executor = self.agent([r#"echo done > "$GALLEY_TASK_ID.txt""#]);
        let supervisor = self.agent([accept()]);
        let value = json!({
            "id": id,
            "goal": "Follow the script",
            "scope": {"cwd": self.repo},
            "execution_policy": {"loop_budget": 1},
            "executor": executor.config(),
            "supervisor": supervisor.config(),
        });
        Task {
            id: id.to_owned(),
            executor,
            supervisor,
            value,
            scratch: self,
        }
    }
}

impl Task<'_> {
    pub fn executor(self, steps: impl IntoIterator<Item = impl Into<Step>>) -> Self {
        let executor = self.scratch.agent(steps);
        Self {
            executor: executor.clone(),
            ..self
        }
        .set("executor.command", executor.command())
    }

    pub fn supervisor(self, steps: impl IntoIterator<Item = impl Into<Step>>) -> Self {
        let supervisor = self.scratch.agent(steps);
        Self {
            supervisor: supervisor.clone(),
            ..self
        }
        .set("supervisor.command", supervisor.command())
    }

    /// Adds a reviewer beside the supervisor, for changes to `paths`, or to anything if there are
    /// none.
    pub fn reviewer(self, name: &str, agent: &Agent, paths: &[&str]) -> Self {
        let reviewer =
            json!({"name": name, "cli": "command", "command": agent.command(), "paths": paths});
        self.push("supervisor.reviewers", reviewer)
    }

    pub fn budget(self, attempts: u32) -> Self {
        self.set("execution_policy.loop_budget", attempts)
    }

    /// Adds an entry to `files`, with `content` in a new source file.
    pub fn input_file(self, destination: &str, content: &str, commit: bool) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("input-")
            .tempdir_in(&self.scratch.dir)
            .unwrap()
            .keep();
        let source = self.scratch.write(folder.join("source"), content);
        self.push(
            "files",
            json!({"source": source, "destination": destination, "commit": commit}),
        )
    }

    /// Sets a key, such as `scope.forbidden_paths`.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        *self.slot(key) = value.into();
        self
    }

    /// Appends to the list at a key, such as `acceptance_criteria`.
    pub fn push(mut self, key: &str, item: impl Into<Value>) -> Self {
        match self.slot(key) {
            Value::Array(items) => items.push(item.into()),
            unset => *unset = Value::Array(vec![item.into()]),
        }
        self
    }

    pub fn yaml(&self) -> String {
        yaml(&self.value)
    }

    fn slot(&mut self, key: &str) -> &mut Value {
        key.split('.')
            .fold(&mut self.value, |value, part| &mut value[part])
    }
}

/// A line for each top-level key, with its value as JSON, which YAML reads too.
pub(crate) fn yaml(mapping: &Value) -> String {
    mapping
        .as_object()
        .expect("a mapping")
        .iter()
        .map(|(key, value)| format!("{key}: {value}\n"))
        .collect()
}
