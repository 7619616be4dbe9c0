//! The `galley` binary in a scratch folder.

use std::collections::BTreeSet;
use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::task::yaml;
use crate::{Outcome, Running, Scratch, Task, wait_until};

/// A [`Scratch`], whose methods it shares, and the binary under test.
///
/// ```ignore
/// let world = World::new(env!("CARGO_BIN_EXE_galley"));
/// let task = world.task("t").executor(["echo a > a", "echo b > b"]);
/// let task = task.supervisor([revise([]), accept()]).budget(2);
/// world.run_task(&task);
/// world.assert_accepted(&task, &["a", "b"]);
/// ```
#[derive(Debug)]
pub struct World {
    binary: PathBuf,
    scratch: Scratch,
}

impl World {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self::around(binary, Scratch::new())
    }

    pub fn around(binary: impl Into<PathBuf>, scratch: Scratch) -> Self {
        Self {
            binary: binary.into(),
            scratch,
        }
    }

    /// `galley` in the repository, for a test to adjust and give to [`Running::start`].
    pub fn galley_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(args);
        command
    }

    /// Runs `galley` in the repository, to its end, whatever its exit code.
    #[track_caller]
    pub fn galley(&self, args: &[&str]) -> Outcome {
        Running::start(self.galley_command(args)).wait()
    }

    /// Starts `galley daemon run` with these flags.
    pub fn start_daemon(&self, flags: &[&str]) -> Running {
        Running::start(self.galley_command(&[&["daemon", "run"], flags].concat()))
    }

    /// Runs `galley daemon run --once`, which must not crash.
    #[track_caller]
    pub fn drain(&self) -> Outcome {
        let outcome = self.galley(&["daemon", "run", "--once"]);
        assert!(matches!(outcome.code, Some(0 | 1)), "{outcome}");
        outcome
    }

    /// Writes the task's file outside the root and the repository, and gives its path.
    pub fn task_file(&self, task: &Task<'_>) -> String {
        self.write(self.dir.join(format!("{}.yaml", task.id)), task.yaml())
            .to_str()
            .unwrap()
            .to_owned()
    }

    /// Renames the task's file into the queue.
    pub fn drop_task(&self, task: &Task<'_>) {
        let queue = self.root.join("tasks/queued");
        fs::create_dir_all(&queue).unwrap();
        fs::rename(
            self.task_file(task),
            queue.join(format!("{}.yaml", task.id)),
        )
        .unwrap();
    }

    /// Drops the task, drains the queue, and shows the task.
    #[track_caller]
    pub fn run_task(&self, task: &Task<'_>) -> Value {
        self.drop_task(task);
        self.drain();
        self.show(&task.id)
    }

    /// What `galley task show` prints as JSON.
    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.galley(&["task", "show", id, "-o", "json"])
            .exits(0)
            .json()
    }

    /// Waits for a running daemon to bring the task to `status`, and shows it.
    #[track_caller]
    pub fn wait_for_status(&self, id: &str, status: &str) -> Value {
        let mut shown = Value::Null;
        wait_until(&format!("{id} to be {status}"), || {
            let outcome = self.galley(&["task", "show", id, "-o", "json"]);
            let now = if outcome.code == Some(0) {
                outcome.json()
            } else {
                Value::Null
            };
            if now["status"] != shown["status"] {
                eprintln!("{id} is {}, error {}", now["status"], now["error"]);
            }
            shown = now;
            shown["status"] == status
        });
        shown
    }

    /// Writes the repository's `quality` or `environment` profile.
    #[track_caller]
    pub fn profile(&self, kind: &str, content: &Value) {
        let found = self
            .galley(&["profile", "resolve", "--mkdir", "-o", "json"])
            .exits(0)
            .json();
        self.write(
            found[format!("{kind}_profile_file")]
                .as_str()
                .expect("a kind of profile"),
            yaml(content),
        );
    }

    /// Writes an `environment` profile whose set-up is `command`.
    #[track_caller]
    pub fn set_up_with(&self, command: &str) {
        self.profile(
            "environment",
            &serde_json::json!({"setup": {"commands": [{"run": command}]}}),
        );
    }

    pub fn daemon_config(&self, content: &Value) {
        self.write(self.root.join("daemon.yaml"), yaml(content));
    }

    /// The text of a file in the folder of an attempt, counted from 1.
    #[track_caller]
    pub fn evidence(&self, id: &str, attempt: usize, name: &str) -> String {
        let path = Path::new(text(&self.show(id)["attempts"][attempt - 1]["dir"])).join(name);
        let bytes = fs::read(&path)
            .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Every path in any tree that is pinned under `refs/galley/<id>/`.
    pub fn saved_paths(&self, id: &str) -> BTreeSet<String> {
        let refs = self.git(&[
            "for-each-ref",
            "--format=%(refname)",
            &format!("refs/galley/{id}/"),
        ]);
        refs.lines()
            .flat_map(|name| self.paths(&["ls-tree", "-rz", "--name-only", name]))
            .collect()
    }

    /// The task's branch is one commit on its base, of the tree that its supervisor last saw, and
    /// that commit changes exactly `paths`.
    #[track_caller]
    pub fn assert_accepted(&self, task: &Task<'_>, paths: &[&str]) {
        let shown = self.show(&task.id);
        assert_eq!(shown["status"], "accepted", "{shown:#}");
        let base = text(&shown["base"]);
        let commit = text(&shown["commit"]);
        let branch = format!("refs/heads/{}", text(&shown["branch"]));
        assert_eq!(
            self.git(&["log", "-1", "--format=%H %P", &branch]),
            format!("{commit} {base}"),
            "tip and parent"
        );

        let tree = self.git(&["rev-parse", &format!("{commit}^{{tree}}")]);
        assert_eq!(shown["tree"], tree, "the tree that is shown");
        if task.value["supervisor"]["command"] == task.supervisor.config()["command"] {
            let reviewed = task
                .supervisor
                .requests()
                .pop()
                .expect("the supervisor was called");
            assert_eq!(reviewed["tree"], tree, "the tree that was reviewed");
        }
        let changed = self.paths(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            base,
            commit,
        ]);
        assert_eq!(
            changed,
            paths.iter().map(|path| (*path).to_owned()).collect(),
            "the changed paths"
        );
    }

    /// The task is in `failed/` with this status and kind of error, and has no commit.
    #[track_caller]
    pub fn assert_stopped(&self, task: &Task<'_>, status: &str, kind: &str) {
        let shown = self.show(&task.id);
        assert!(
            shown["status"] == status && shown["error"]["kind"] == kind,
            "expected {status}, {kind}: {shown:#}"
        );
        assert_eq!(shown["commit"], Value::Null);
        assert!(
            self.root
                .join(format!("tasks/failed/{}.yaml", task.id))
                .exists(),
            "the file is not in failed/"
        );
    }

    fn paths(&self, git_args: &[&str]) -> BTreeSet<String> {
        self.git(git_args)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect()
    }
}

impl Deref for World {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Scratch {
        &mut self.scratch
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}
