use std::path::Path;
use std::process::Command;

use galley_contract::{Error, SandboxMode};
use galley_engine::{Engine, TaskSource};
use galley_process::{Policy, ProcessScope, Program};
use galley_sandbox::{Backend, Helper};

use crate::context::{Context, Result, exit};
use crate::terminal::style::{COMMAND, STRONG, paint};
use crate::terminal::{self, words};

const FILES: [(&str, &str); 5] = [
    ("repo/slug.sh", include_str!("project/slug.sh")),
    ("repo/test.sh", include_str!("project/test.sh")),
    ("executor.sh", include_str!("project/executor.sh")),
    ("spec.md", include_str!("project/spec.md")),
    ("tidy-slugs.yaml", include_str!("project/tidy-slugs.yaml")),
];

/// The scratch repository's own, so that the demo needs no identity and meets none of the user's
/// hooks or signing.
const GIT_SETTINGS: [[&str; 2]; 5] = [
    ["user.name", "Galley demo"],
    ["user.email", "demo@galley.invalid"],
    ["commit.gpgSign", "false"],
    ["core.hooksPath", "/dev/null"],
    ["core.autocrlf", "false"],
];

/// Watch a whole task, from its file to its commit, with no model or account
///
/// It works in a scratch repository and a scratch root, and leaves them for you to look at.
#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let temp = std::env::temp_dir();
        let scratch = tempfile::Builder::new()
            .prefix("galley-demo-")
            .tempdir()
            .and_then(|dir| dir.keep().canonicalize())
            .map_err(|cause| Error::from(cause).context(temp.display()))?;
        make_project(&scratch)?;
        terminal::note(&format!(
            "{} The executor here is a shell script that plays an agent, not a model.\n\
             Everything else is real: the worktree, the staging, the checks and the commit.",
            paint(STRONG, "A demo.")
        ));
        terminal::note("");
        let root = scratch.join("root");
        let repo = scratch.join("repo");
        let task = super::run::watch(
            Engine::open(&root)?.created()?,
            &TaskSource::read(&scratch.join("tidy-slugs.yaml"))?,
            true,
        )?;
        context.print(&task, || {
            if !task.summary.accepted {
                return super::task::show::outcome(&task);
            }
            let root = root.to_string_lossy();
            let root = shlex::try_quote(&root).unwrap_or_default();
            let repo = repo.to_string_lossy();
            let repo = shlex::try_quote(&repo).unwrap_or_default();
            let look = [
                format!("galley --root {root} task show tidy-slugs"),
                format!("galley --root {root} ui"),
                format!("git -C {repo} show agent/tidy-slugs"),
            ];
            let own = [
                ("galley init".to_owned(), "find its checks and your agents"),
                ("galley run \"GOAL\"".to_owned(), "run a real task"),
            ];
            format!(
                "The first attempt failed a check and went back with the check's output. The \
                 second passed.\n\
                 The executor read docs/spec.md, which was context only and is not in the \
                 commit.\n\
                 The evidence of both attempts is in {}\n\n\
                 Look around:\n\
                 {}\n\
                 Then, in a repository of your own:\n\
                 {}",
                words::path(&task.run_dir),
                look.map(|command| format!("  {}\n", paint(COMMAND, command)))
                    .concat(),
                super::overview::commands(own)
            )
        })?;
        exit(task.summary.accepted)
    }
}

fn make_project(scratch: &Path) -> Result<()> {
    let repo = scratch.join("repo");
    fs_err::create_dir(&repo)?;
    let executor = serde_json::json!(scratch.join("executor.sh").to_string_lossy()).to_string();
    for (name, content) in FILES {
        fs_err::write(scratch.join(name), content.replace("EXECUTOR", &executor))?;
    }
    if Backend::choose(SandboxMode::Full, &Helper::current()?).is_ok() {
        fs_err::create_dir(repo.join(".galley"))?;
        fs_err::write(
            repo.join(".galley/environment.yaml"),
            "sandbox: {mode: auto}\n",
        )?;
    }
    git(
        &repo,
        &["init", "--quiet", "--initial-branch=main", "--template="],
    )?;
    GIT_SETTINGS
        .iter()
        .try_for_each(|[key, value]| git(&repo, &["config", key, value]))?;
    git(&repo, &["add", "--force", "."])?;
    git(
        &repo,
        &["commit", "--quiet", "--message=Turn titles into slugs"],
    )
}

fn git(repo: &Path, args: &[&str]) -> Result<()> {
    let mut git = Command::new("git");
    git.args(args).current_dir(repo);
    let ran = Program::new(git, &ProcessScope::new(), &Policy::git())
        .run()
        .map_err(|why| {
            Error::needs_user(format!("the demo needs git 2.39 or later on PATH: {why}"))
        })?;
    if ran.success() {
        Ok(())
    } else {
        Err(Error::internal(format!(
            "`git {}` failed: {}",
            args.join(" "),
            String::from_utf8_lossy(&ran.stderr)
        )))
    }
}
