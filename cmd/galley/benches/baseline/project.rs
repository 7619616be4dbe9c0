//! A generated repository, with a task for Galley and the same work as a script.

use std::cell::{Cell, OnceCell};
use std::fmt::Write as _;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use galley_testkit::World;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::figures::time;

/// Copies its prepared edits and new files over the worktree.
const EXECUTOR: &str = r#": > "$OUT/started"; cp -R "$0/." ."#;
const REVIEWER: &str = r#"cat > /dev/null; cat "$0""#;

pub struct Project {
    pub world: World,
    change: PathBuf,
    tasks: Cell<usize>,
    /// A command that both sides run before the review.
    check: OnceCell<String>,
}

/// How long a whole task took, and its staging and diff alone.
pub struct Times {
    pub whole: Duration,
    pub staging: Duration,
}

impl Project {
    /// A packed repository of `files` files of 1.8 KB, a hundred to a folder.
    pub fn new(files: usize) -> Self {
        let world =
            World::new(std::env::var_os("GALLEY").unwrap_or(env!("CARGO_BIN_EXE_galley").into()));
        let mut stream =
            "commit refs/heads/generated\ncommitter Bench <bench@galley.invalid> 0 +0000\ndata 0\n"
                .to_owned();
        for number in 0..files {
            let text = text(number, "source");
            write!(
                stream,
                "M 644 inline {}\ndata {}\n{text}\n",
                name("src", number),
                text.len()
            )
            .unwrap();
        }
        world.write(world.out.join("stream"), stream);
        // An automatic gc in the background would disturb whichever side came next.
        world.sh(
            "git config gc.auto 0; git fast-import --quiet < $OUT/stream; git switch -q generated",
        );
        let change = world.dir.join("change");
        Self {
            world,
            change,
            tasks: Cell::new(0),
            check: OnceCell::new(),
        }
    }

    /// Prepares a change that neither side has seen, so that neither finds its objects already
    /// written.
    pub fn prepare(&self, edits: usize, new_files: usize) -> String {
        let id = format!("task-{:05}", self.tasks.replace(self.tasks.get() + 1));
        let _ = fs::remove_dir_all(&self.change);
        for number in 0..edits {
            self.world.write(
                self.change.join(name("src", number)),
                text(number, "source") + &id + "\n",
            );
        }
        let new: Vec<String> = (0..new_files).map(|number| name("new", number)).collect();
        for (number, path) in new.iter().enumerate() {
            self.world.write(self.change.join(path), text(number, &id));
        }
        let acceptance = [json!({"id": "AC1", "status": "satisfied"})];
        let verdict =
            json!({"status": "accepted", "acceptance": acceptance, "reviewed_files": new});
        self.world
            .write(self.world.out.join("verdict"), verdict.to_string());
        id
    }

    pub fn require_check(&self, command: &str) {
        let checks = [json!({"id": "test", "preferred_commands": [command], "required": true})];
        let profile = json!({"required_checks": checks});
        self.world.profile("quality", &profile);
        self.check.set(command.to_owned()).unwrap();
    }

    /// How long a whole task takes Galley, and then the script.
    pub fn both(&self, edits: usize, new_files: usize) -> (Duration, Duration) {
        let galley = self.by_galley(edits, new_files);
        (galley.whole, self.by_script(edits, new_files).whole)
    }

    /// Commits 20 edits to the branch that tasks start from.
    pub fn advance_base(&self) {
        let id = self.prepare(0, 0);
        for number in 20..40 {
            self.world
                .write(self.world.repo.join(name("src", number)), text(number, &id));
        }
        self.world.git(&["commit", "-qam", "Move on"]);
    }

    /// The file of a task that makes the prepared change.
    pub fn task_file(&self, id: &str) -> String {
        let task = json!({
            "id": id,
            "goal": "Make the prepared change",
            "scope": {"cwd": self.world.repo},
            "execution_policy": {"max_changed_paths": 20_000},
            "executor": {"cli": "command", "command": ["sh", "-c", EXECUTOR, self.change]},
            "supervisor": {
                "cli": "command",
                "command": ["sh", "-c", REVIEWER, self.world.out.join("verdict")],
            },
        });
        self.world
            .write(self.world.dir.join(format!("{id}.yaml")), task.to_string())
            .to_str()
            .unwrap()
            .to_owned()
    }

    pub fn by_galley(&self, edits: usize, new_files: usize) -> Times {
        let id = self.prepare(edits, new_files);
        let command = self.world.galley_command(&["run", &self.task_file(&id)]);
        self.settle();
        let whole = time(command);
        let journal =
            fs::read_to_string(self.world.root.join(format!("runs/{id}/events.jsonl"))).unwrap();
        let at = |event: &str| {
            let entry = journal
                .lines()
                .map(|line| line.parse::<Value>().unwrap())
                .find(|it| it["event"] == event)
                .unwrap();
            entry["at"].as_str().unwrap().parse::<Timestamp>().unwrap()
        };
        Times {
            whole,
            staging: at("staged").duration_since(at("agent_ran")).unsigned_abs(),
        }
    }

    /// Removing its worktree afterwards is not counted, though Galley's releasing of its own is.
    pub fn by_script(&self, edits: usize, new_files: usize) -> Times {
        let id = self.prepare(edits, new_files);
        let worktree = self.world.dir.join("by-hand");
        let run = |folder: &PathBuf, program: &str, args: &[&str]| {
            let mut command = self.world.command(program);
            command.args(args).current_dir(folder);
            time(command)
        };
        let [place, change, patch, verdict] = [
            &worktree,
            &self.change,
            &self.world.out.join("patch"),
            &self.world.out.join("verdict"),
        ]
        .map(|path| path.to_str().unwrap().to_owned());
        self.settle();
        let started = Instant::now();
        run(
            &self.world.repo,
            "git",
            &["worktree", "add", "-q", "-b", &id, &place],
        );
        run(&worktree, "sh", &["-c", EXECUTOR, &change]);
        let staging = run(&worktree, "git", &["add", "-A"])
            + run(&worktree, "git", &["diff", "--cached", "--output", &patch]);
        if let Some(check) = self.check.get() {
            run(&worktree, "sh", &["-c", check]);
        }
        let mut reviewer = self.world.command("sh");
        reviewer
            .args(["-c", REVIEWER, &verdict])
            .stdin(fs::File::open(&patch).unwrap());
        time(reviewer);
        run(
            &worktree,
            "git",
            &["commit", "-qm", "Make the prepared change"],
        );
        let whole = started.elapsed();
        self.world.git(&["worktree", "remove", "--force", &place]);
        Times { whole, staging }
    }

    /// Neither side should wait for what the other, or the preparation, left unwritten.
    pub fn settle(&self) {
        rustix::fs::sync();
    }
}

fn name(top: &str, number: usize) -> String {
    format!(
        "{top}/{}/{}/file-{number}.txt",
        number / 10_000,
        number / 100 % 100
    )
}

fn text(number: usize, kind: &str) -> String {
    (0..40_usize)
        .map(|line| {
            format!(
                "{kind:>10} {number:>6} line {line:>2} holds {:012x}\n",
                (number * 40 + line).wrapping_mul(0x9e37_79b9) % (1 << 48)
            )
        })
        .collect()
}
