//! Whole runs. They are not integration tests because each gives its runs a cleared environment of
//! their own.

mod acp;
mod background;
mod command;
mod events;
mod limits;
mod project;
mod providers;
mod real_programs;
mod recovery;
mod reviewers;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use galley_config::{DaemonConfig, Interval};
use galley_contract::*;
use galley_process::ProcessScope;
use galley_testkit::{ModelServer, Turn, Wire};
use tempfile::TempDir;

use crate::answer::Answer;
use crate::environment::Environment;
use crate::question::Question;
use crate::{Invocation, Limit, Outcome, ProjectVariables, Run};

/// A linked worktree, a home and an evidence folder, with what an [`Invocation`] borrows.
struct Bench {
    root: PathBuf,
    worktree: PathBuf,
    dir: PathBuf,
    environment: Environment,
    agent: Agent,
    daemon: DaemonConfig,
    forbidden: PathRules,
    project: ProjectVariables,
    scope: ProcessScope,
    permission: Permission,
    network: bool,
    timeout: Duration,
    resume: Option<Session>,
    activity: Mutex<Vec<String>>,
    _temp: TempDir,
}

impl Bench {
    fn new(cli: Cli) -> Self {
        let temp = tempfile::Builder::new().prefix("agent").tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        for folder in ["repo", "home", "tmp"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        let variables = [
            ("PATH".into(), std::env::var_os("PATH").unwrap()),
            ("HOME".into(), root.join("home").into()),
            ("TMPDIR".into(), root.join("tmp").into()),
        ];
        let environment = Environment {
            variables: variables.into(),
            program: None,
            is_root: false,
        };
        for arguments in [
            "init -q",
            "commit -q --allow-empty -m base",
            "worktree add -q ../work.tree",
        ] {
            let mut git = Command::new("git");
            git.env_clear()
                .envs(&environment.variables)
                .current_dir(root.join("repo"));
            git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
                .args(arguments.split(' '));
            assert!(git.status().unwrap().success());
        }
        Self {
            worktree: root.join("work.tree"),
            dir: root.join("runs/attempt-1"),
            root,
            environment,
            agent: Agent {
                cli,
                ..Agent::default()
            },
            daemon: DaemonConfig::default(),
            forbidden: PathRules::default(),
            project: ProjectVariables::default(),
            scope: ProcessScope::new(),
            permission: Permission::Edit,
            network: false,
            timeout: Duration::from_secs(120),
            resume: None,
            activity: Mutex::default(),
            _temp: temp,
        }
    }

    fn script(script: &str) -> Self {
        Self::new(Cli::Command {
            name: "command".into(),
            argv: vec!["sh".into(), "-c".into(), script.into()],
        })
    }

    /// The real program, pointed at a stand-in. `None` if it is not installed.
    fn real(wire: Wire) -> Option<(Self, ModelServer)> {
        let mut bench = Self::new(if wire == Wire::Claude {
            Cli::Claude
        } else {
            Cli::Codex
        });
        let server = ModelServer::start();
        for (name, value) in server.environment(&bench.root.join("home"))? {
            bench.set(&name, value);
        }
        Some((bench, server))
    }

    fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.environment.variables.insert(name.into(), value.into());
    }

    /// Writes a file, given from the top of the bench.
    fn put(&self, path: &str, content: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn put_program(&self, path: &str, script: &str) -> PathBuf {
        // By another process: a file that this one has had open may still be busy in another test's
        // fork.
        let source = self.put("program.txt", &format!("#!/bin/sh\n{script}\n"));
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        assert!(
            Command::new("install")
                .args([&source, &path])
                .status()
                .unwrap()
                .success()
        );
        path
    }

    fn evidence(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    fn try_ask<A: Answer>(
        &self,
        role: Role,
        key: &str,
        question: impl FnOnce(&Invocation) -> Question<A>,
    ) -> std::io::Result<Run<A>> {
        let invocation = Invocation {
            agent: &self.agent,
            role,
            task_id: "t",
            attempt: 1,
            cwd: &self.worktree,
            worktree: &self.worktree,
            dir: &self.dir,
            key: key.into(),
            permission: self.permission,
            network: self.network,
            timeout: self.timeout,
            daemon: &self.daemon,
            resume: self.resume.as_ref(),
            forbidden: &self.forbidden,
            project: &self.project,
            scope: &self.scope,
            sandbox: None,
            on_activity: &|line| self.activity.lock().unwrap().push(line.to_owned()),
        };
        question(&invocation).ask(&invocation, &self.environment)
    }

    fn execute(&self, key: &str) -> Run<ExecutorAnswer> {
        let request = ExecutorRequest {
            goal: format!("Goal of {key}"),
            ..ExecutorRequest::default()
        };
        self.try_ask(Role::Executor, key, |_| Question::execute(&request))
            .unwrap()
    }

    fn review(&self, key: &str) -> Run<Verdict> {
        let request = review_request(&self.put("runs/diff.patch", "+only in the whole patch\n"));
        self.try_ask(Role::Supervisor, key, |invocation| {
            Question::review(invocation, &request)
        })
        .unwrap()
    }

    /// Makes the next run stop once the worktree holds `file`.
    fn stop_at(&mut self, file: &str) {
        let file = self.worktree.join(file);
        self.scope = ProcessScope::new().stop_when(move || file.exists());
    }
}

#[track_caller]
fn answer<A: std::fmt::Debug>(run: Run<A>) -> A {
    match run.outcome {
        Outcome::Answered(answer) => answer,
        other => panic!("no answer: {other:?}"),
    }
}

#[track_caller]
fn limit<A: std::fmt::Debug>(run: Run<A>) -> Limit {
    match run.outcome {
        Outcome::Limited(limit) => limit,
        other => panic!("no limit: {other:?}"),
    }
}

fn done() -> Turn {
    Turn::Answer(serde_json::json!({ "status": "completed", "summary": "Done" }))
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|e| e.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

pub(crate) fn review_request(full_patch: &Path) -> ReviewRequest {
    ReviewRequest {
        round: 1,
        reviewer: SUPERVISOR.into(),
        focus: None,
        goal: "Greet the user".into(),
        acceptance_criteria: vec![Criterion {
            id: "AC1".into(),
            text: "It says hello".into(),
            ..Criterion::default()
        }],
        answers: Vec::new(),
        edited_by_hand: Vec::new(),
        earlier_acceptance: Vec::new(),
        base: "a".repeat(40).parse().unwrap(),
        tree: "b".repeat(40).parse().unwrap(),
        report: None,
        inputs: Vec::new(),
        skeletons: Vec::new(),
        checks: Vec::new(),
        proof: Vec::new(),
        excluded: Vec::new(),
        changed_paths: vec!["hello.txt".parse().unwrap()],
        outside_scope: Vec::new(),
        warnings: Vec::new(),
        rules: None,
        dimensions: Vec::new(),
        blocking_severities: vec![Severity::High],
        guidance: Vec::new(),
        diff: DiffPayload {
            mode: DiffMode::Full,
            text: "+hello\n".into(),
            omitted: vec![],
            full_patch: full_patch.into(),
        },
        open_findings: Vec::new(),
        dismissed_findings: Vec::new(),
        fault: None,
        background: Default::default(),
    }
}

/// Shaped like a GitHub token, and built here so that no scanner finds one in this file.
pub(crate) fn token() -> String {
    format!("ghp_{}", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8")
}

/// Makes a test of `fn name(bench, server, wire)` for each of the two real programs.
macro_rules! for_both_programs {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use galley_testkit::Wire;

            fn with(wire: Wire) {
                if let Some((bench, server)) = crate::tests::Bench::real(wire) {
                    super::$name(bench, &server, wire);
                }
            }

            #[test]
            fn claude() {
                with(Wire::Claude);
            }

            #[test]
            fn codex() {
                with(Wire::Codex);
            }
        }
    )*};
}
use for_both_programs;
