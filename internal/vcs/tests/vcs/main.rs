//! Repositories and worktrees, tried with the real git.

mod answers;
mod careless;
mod commit;
mod damage;
mod ignored;
mod merge;
mod pins;
mod pool;
mod power_cut;
mod remedies;
mod remote;
mod sparse;
mod staging;
mod tools;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::time::Duration;

use galley_contract::{CommitId, Error, TreeId};
use galley_process::ProcessScope;
use galley_testkit::Scratch;
use galley_vcs::{Repo, Site, Start, Submission, Worktree};

/// Only a test that is failing waits this long.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Runs the calling test again in a process with a scratch environment, and `test` in that one.
///
/// The library's git inherits this process's variables, which would bring the developer's own
/// settings in. The new process has `$OUT` first on its `PATH`.
fn isolated<T: FnOnce(&Fixture)>(test: T) {
    isolated_under(&[], test);
}

/// Like [`isolated`], where the command `wrapper` starts the new process.
fn isolated_under<T: FnOnce(&Fixture)>(wrapper: &[&str], test: T) {
    const MARK: &str = "GALLEY_TEST_IS_ISOLATED";
    if std::env::var_os(MARK).is_some() {
        return test(&Fixture::new());
    }
    // A closure's type is named after the function that holds it.
    let name = std::any::type_name::<T>()
        .trim_start_matches("vcs::")
        .trim_end_matches("::{{closure}}");
    let scratch = Scratch::empty();
    let path = format!(
        "{}:{}",
        scratch.out.display(),
        scratch.env["PATH"].display()
    );
    let output = scratch
        .command("env")
        .args(wrapper)
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", name])
        .env(MARK, "1")
        .env("PATH", path)
        .env("AZURE_DEVOPS_EXT_PAT", "dummy")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

/// A repository on `main` that tracks `README.md`, `old.txt` and a `.gitignore` for `build/`.
struct Fixture {
    scratch: Scratch,
    repo: Repo,
}

impl Fixture {
    fn new() -> Self {
        Self::of(Scratch::new())
    }

    /// The same, from a scratch whose repository holds only `README.md`.
    fn of(scratch: Scratch) -> Self {
        scratch.commit(&[("old.txt", "old\n"), (".gitignore", "build/\n")]);
        let repo = Repo::discover(&scratch.repo, &ProcessScope::new()).unwrap();
        Self { scratch, repo }
    }

    fn head(&self) -> CommitId {
        self.scratch.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }

    fn commit(&self, files: &[(&str, &str)]) -> CommitId {
        self.scratch.commit(files).parse().unwrap()
    }

    fn tree_of(&self, commit: &CommitId) -> TreeId {
        self.repo.objects().unwrap().tree_of(commit).unwrap()
    }

    /// The content of `path` in a tree or commit, without its last newline.
    fn show(&self, object: &impl ToString, path: &str) -> String {
        self.scratch
            .git(&["show", &format!("{}:{path}", object.to_string())])
    }

    /// The folder for the evidence of `task`.
    fn run_folder(&self, task: &str) -> PathBuf {
        self.scratch.root.join(task)
    }

    fn site(&self, task: &str) -> Site {
        Site {
            task: task.parse().unwrap(),
            path: self.scratch.dir.join("worktrees").join(task),
            branch: Some(format!("agent/{task}")),
            private: self.run_folder(task).join("private"),
        }
    }

    /// A worktree of `main` for `task`, ready for the executor.
    fn worktree(&self, task: &str) -> Worktree {
        let mut worktree = Worktree::create(&self.repo, self.site(task), &self.start()).unwrap();
        worktree.begin_attempt().unwrap();
        worktree
    }

    /// The tip of `main`, with no change.
    fn start(&self) -> Start {
        let head = self.head();
        Start {
            tree: self.tree_of(&head),
            base: head.clone(),
            head,
            conflicts: Vec::new(),
        }
    }

    /// The worktree of `task`, as a new process would open it.
    fn reopen(&self, task: &str) -> Worktree {
        let repo = Repo::discover(&self.scratch.repo, &ProcessScope::new()).unwrap();
        Worktree::open(&repo, self.site(task)).unwrap().unwrap()
    }

    fn sh(&self, worktree: &Worktree, script: &str) -> String {
        self.scratch
            .sh(&format!("cd '{}'; {script}", worktree.path().display()))
    }

    /// Plays `script` as the executor, and submits the result.
    fn attempt(&self, worktree: &mut Worktree, script: &str) -> Submission {
        worktree.begin_attempt().unwrap();
        self.sh(worktree, script);
        let patch = self.scratch.out.join("diff.patch");
        worktree.submit("attempt", &patch, &mut |_| {}).unwrap()
    }

    fn log(&self) -> PathBuf {
        self.scratch.out.join("log")
    }
}

fn names(paths: &[impl ToString]) -> Vec<String> {
    paths.iter().map(ToString::to_string).collect()
}

fn read(path: impl AsRef<Path>) -> String {
    fs_err::read_to_string(path).unwrap()
}

/// The error of `result`, as a caller outside the crate sees it.
#[track_caller]
fn failure<T: Debug>(result: Result<T, galley_vcs::Error>) -> Error {
    result.unwrap_err().into()
}
