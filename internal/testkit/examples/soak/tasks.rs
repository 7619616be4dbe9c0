//! The soak's tasks, and what each has to commit.

use std::fs::{self, File};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::machine::Machine;
use crate::repository::Repository;

/// One task. It has no attempt to spare, so a fault that costs one fails it.
pub struct Task {
    pub id: String,
    pub repository: Repository,
    /// Two if its supervisor sends the first back.
    pub attempts: u32,
    /// A kind of `agent.sh`.
    executor: &'static str,
    has_check: bool,
    pub depends_on: Option<String>,
    priority: u8,
    /// Whether its file is put in the queue's folder, or given to `galley task queue`.
    is_dropped: bool,
}

/// Makes up `count` tasks. The repositories take turns, so that a short soak has some in each.
pub fn generate(count: usize, has_claude: bool, rng: &mut Rng) -> Vec<Task> {
    let mut tasks: Vec<Task> = Vec::new();
    for number in 0..count {
        let repository = Repository::ALL[number % 3];
        let mut executor = ["answering", "answering", "silent", "committing"][rng.usize(..4)];
        if has_claude && number % 10 == 4 {
            executor = "claude";
        }
        let mut depends_on = None;
        if rng.u8(..6) == 0 && number >= 3 && repository != Repository::Published {
            depends_on = Some(tasks[number - 3].id.clone());
        }
        tasks.push(Task {
            id: format!("t{}", number + 1),
            repository,
            attempts: if rng.u8(..4) == 0 { 2 } else { 1 },
            executor,
            has_check: rng.u8(..3) == 0,
            depends_on,
            priority: rng.u8(..3),
            is_dropped: rng.bool(),
        });
    }
    tasks
}

impl Task {
    /// Puts the task in the queue. From then on it may not be lost.
    pub fn queue(&self, machine: &Machine) -> Result<(), String> {
        let name = format!("{}.yaml", self.id);
        let root = &machine.scratch.root;
        let beside_root = root.parent().unwrap();
        let draft = beside_root.join(&name);
        fs::write(&draft, format!("{:#}\n", self.file(machine))).unwrap();
        machine.give_to_user(&draft);
        if !self.is_dropped {
            let script = format!("galley task queue {name}");
            return machine.sh(beside_root, &script).map(drop);
        }
        let queue = root.join("tasks/queued");
        File::open(&draft).unwrap().sync_all().unwrap();
        fs::rename(&draft, queue.join(name)).unwrap();
        File::open(queue).unwrap().sync_all().unwrap();
        Ok(())
    }

    fn file(&self, machine: &Machine) -> Value {
        let script = machine.bin("agent.sh");
        let agent = |kind: &str| json!({"cli": "command", "command": ["bash", script, kind]});
        let mut file = json!({
            "goal": format!("Write the files of {}", self.id),
            "scope": {"cwd": self.repository.path(machine)},
            "priority": self.priority,
            "depends_on": self.depends_on.as_slice(),
            "execution_policy": {"loop_budget": self.attempts},
            "executor": agent(self.executor),
            "supervisor": agent(if self.attempts == 2 { "strict" } else { "lenient" }),
        });
        if self.executor == "claude" {
            file["executor"] = json!({"cli": "claude"});
        }
        if self.has_check {
            let check = format!("grep -q ' 1000$' {}-1.txt", self.id);
            file["acceptance_criteria"] = json!([{"text": "The file is whole", "check": check}]);
        }
        file
    }

    /// The paths that the task's commit has to change, in git's order, each with its content.
    pub fn expected_files(&self) -> Vec<(String, String)> {
        let id = &self.id;
        let mut files = Vec::new();
        if self.repository != Repository::Published {
            files.push(("owner.txt".to_owned(), id.clone()));
        }
        for attempt in 1..=self.attempts {
            let lines = (1..=1000).map(|line| format!("{id} {attempt} {line}"));
            files.push((
                format!("{id}-{attempt}.txt"),
                Vec::from_iter(lines).join("\n"),
            ));
        }
        files
    }
}
