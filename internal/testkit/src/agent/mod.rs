//! Agents for `cli: command` that follow a script, and remember how they were called.

mod step;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

pub use step::{Step, accept, answer, decline, finding, rate_limited, revise, sh};

/// A scripted agent. Make one with `Scratch::agent`.
#[derive(Debug, Clone)]
pub struct Agent {
    folder: PathBuf,
    steps: usize,
}

/// What an agent was given on one call.
#[derive(Debug, Clone)]
pub struct Call {
    pub role: String,
    pub request: Value,
    pub prompt: String,
    pub cwd: PathBuf,
}

impl Agent {
    pub(crate) fn create(folder: PathBuf, steps: Vec<Step>) -> Self {
        assert!(!steps.is_empty(), "an agent needs at least one step");
        fs::write(folder.join("play.sh"), include_str!("play.sh")).unwrap();
        for (number, step) in steps.iter().enumerate() {
            fs::write(folder.join(format!("step-{number}.sh")), step.script()).unwrap();
        }
        Self {
            folder,
            steps: steps.len(),
        }
    }

    /// The program and its arguments.
    pub fn command(&self) -> Vec<String> {
        vec![
            "bash".into(),
            self.folder.join("play.sh").to_str().unwrap().into(),
            self.steps.to_string(),
        ]
    }

    /// `{cli: command, command: […]}`, for a task file or a profile.
    pub fn config(&self) -> Value {
        json!({"cli": "command", "command": self.command()})
    }

    /// The calls so far, in order. A call counts from the moment its step begins.
    pub fn calls(&self) -> Vec<Call> {
        let records = (0..).map_while(|number| {
            fs::read_to_string(self.folder.join(format!("call-{number}"))).ok()
        });
        records.map(|record| self.call(&record)).collect()
    }

    pub fn requests(&self) -> Vec<Value> {
        self.calls().into_iter().map(|call| call.request).collect()
    }

    fn call(&self, record: &str) -> Call {
        let mut lines = record.lines();
        let [name, role, cwd] = std::array::from_fn(|_| lines.next().unwrap());
        let read = |kind| {
            fs::read_to_string(self.folder.join(format!("{name}.{kind}")))
                .expect("it is there, as UTF-8")
        };
        let request = serde_json::from_str(&read("request")).expect("the request is JSON");
        Call {
            role: role.into(),
            request,
            prompt: read("prompt"),
            cwd: cwd.into(),
        }
    }
}
