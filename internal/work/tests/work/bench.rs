//! A real checkout, and a worker that gets each job as JSON.

use std::path::PathBuf;
use std::sync::Mutex;

use galley_agent::Run;
use galley_contract::{ActivityKind, CommitId, Error};
use galley_process::ProcessScope;
use galley_testkit::Scratch;
use galley_vcs::{Repo, Site, Start, Worktree};
use galley_work::{
    AgentCall, Job, JobIo, JobKey, LocalWorker, Outcome, Reply, TaskContext, Worker,
};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Bench {
    pub checkout: Worktree,
    pub base: CommitId,
    pub evidence: PathBuf,
    pub reviews: Reviews,
    pub scope: ProcessScope,
    pub context: TaskContext,
    folder: TempDir,
    _repository: Scratch,
}

/// The reviewers' runs, as JSON.
#[derive(Default)]
pub struct Reviews(pub Mutex<Vec<Value>>);

impl JobIo for Reviews {
    fn emit(&self, _: ActivityKind, _: &str) {}

    fn reviewer_finished(&self, _: &AgentCall, run: Run<Reply>) -> Result<(), Error> {
        self.0.lock().unwrap().push(json!(run));
        Ok(())
    }
}

impl Bench {
    pub fn new() -> Self {
        let repository = Scratch::new();
        repository.commit(&[("a.txt", "base\n")]);
        let top = repository.git(&["rev-parse", "--show-toplevel"]);
        let scope = ProcessScope::new();
        let repo = Repo::discover(top.trim().as_ref(), &scope).unwrap();
        let base = repo.resolve("HEAD").unwrap().unwrap();
        let tree = repo.objects().unwrap().tree_of(&base).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let evidence = folder.path().join("evidence");
        std::fs::create_dir(&evidence).unwrap();
        let site = Site {
            task: "t".parse().unwrap(),
            path: folder.path().join("checkout"),
            branch: Some("agent/t".into()),
            private: evidence.join("git"),
        };
        let start = Start {
            base: base.clone(),
            head: base.clone(),
            tree,
            conflicts: Vec::new(),
        };
        let checkout = Worktree::create(&repo, site, &start).unwrap();
        let reviews = Reviews::default();
        Self {
            checkout,
            base,
            evidence,
            reviews,
            scope,
            context: TaskContext::default(),
            folder,
            _repository: repository,
        }
    }

    /// Runs a job from its JSON, and gives the JSON of its outcome. Neither may hold a local path.
    pub fn run(&mut self, name: &str, job: &Value) -> Result<Value, Error> {
        let job: Job = serde_json::from_value(job.clone()).unwrap();
        let sent = json!(job).to_string();
        let key = JobKey {
            owner: "t".parse().unwrap(),
            attempt: 1,
            name: name.into(),
        };
        let config = Default::default();
        let worker = LocalWorker::new(&mut self.checkout, &self.evidence, &config, &self.scope);
        let worker = worker.with_context(self.context);
        let outcome =
            json!(worker.run(&key, &serde_json::from_str(&sent).unwrap(), &self.reviews)?);
        let received: Outcome = serde_json::from_str(&outcome.to_string()).unwrap();
        assert_eq!(json!(received), outcome);
        for text in [sent, outcome.to_string()] {
            assert!(
                !text.contains(self.folder.path().to_str().unwrap()),
                "{text}"
            );
        }
        Ok(outcome)
    }

    /// The top of the user's own checkout.
    pub fn repository(&self) -> PathBuf {
        self.checkout.repo().root().to_owned()
    }

    /// Makes the files on disk the checkout's tree.
    pub fn save(&mut self) {
        self.checkout.begin_attempt().unwrap();
        self.checkout.save().unwrap();
    }

    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.checkout.path().join(name)).unwrap()
    }

    pub fn evidence(&self, name: &str) -> String {
        std::fs::read_to_string(self.evidence.join(name)).unwrap()
    }
}
