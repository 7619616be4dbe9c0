//! A [`World`] whose jobs go to workers.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::{Running, TemporalServer, World, wait_until};

/// A [`World`], whose methods it shares, with a Temporal server and a bare remote for jobs.
#[derive(Debug)]
pub struct Fleet {
    pub temporal: TemporalServer,
    /// The remote's folder, which has the repository's first commit.
    pub remote: PathBuf,
    worker: PathBuf,
    world: World,
}

impl Fleet {
    /// `worker` is the `galley-worker` binary, with `galley` beside it. The server is running, and
    /// daemon.yaml names it. `None` if Temporal is not installed.
    pub fn start(worker: impl Into<PathBuf>) -> Option<Self> {
        Some(Self::around(worker, TemporalServer::new()?))
    }

    /// Like [`Self::start`], with a server that has yet to be started.
    pub fn around(worker: impl Into<PathBuf>, mut temporal: TemporalServer) -> Self {
        let worker = worker.into();
        let galley = worker.with_file_name("galley");
        assert!(
            galley.is_file(),
            "build with --workspace, which makes {galley:?}"
        );
        temporal.start();
        let world = World::new(galley);
        let remote = world.dir.join("jobs.git");
        world.git(&[
            "clone",
            "--quiet",
            "--bare",
            "--no-local",
            ".",
            remote.to_str().unwrap(),
        ]);
        let fleet = Self {
            temporal,
            remote,
            worker,
            world,
        };
        fleet.configure(json!({}));
        fleet
    }

    /// Writes daemon.yaml with the keys of `config`. The server and the remote are filled in.
    pub fn configure(&self, mut config: Value) {
        let workers = &mut config["workers"];
        if workers["temporal"].is_null() {
            let address = format!("127.0.0.1:{}", self.temporal.http.number);
            workers["temporal"] = json!({"address": address});
        }
        workers["remote"] = json!(self.remote);
        self.daemon_config(&config);
    }

    /// The home of the worker called `name`, which has no settings for git.
    pub fn home_of(&self, name: &str) -> PathBuf {
        let home = self.dir.join(format!("home-of-{name}"));
        fs::create_dir_all(&home).unwrap();
        home
    }

    /// `galley-worker` with no address and no remote. Its programs have its name in `$WORKER`.
    pub fn bare_worker(&self, name: &str) -> Command {
        let mut command = self.command(&self.worker);
        let home = self.home_of(name);
        command.env_remove("GALLEY_ROOT").current_dir(&home);
        command.env("HOME", home).env("WORKER", name);
        command.args(["--name", name]);
        command
    }

    /// `galley-worker` for this server and this remote, for a test to adjust.
    pub fn worker_command(&self, name: &str) -> Command {
        let mut command = self.bare_worker(name);
        let address = format!("127.0.0.1:{}", self.temporal.grpc.number);
        command
            .args(["--address", &address, "--remote"])
            .arg(&self.remote);
        command
    }

    /// Starts a worker with one slot, and waits until daemons can see it.
    pub fn worker(&self, name: &str) -> Running {
        self.start_worker(name, self.worker_command(name))
    }

    /// Starts `command`, and waits until daemons can see the worker called `name`.
    #[track_caller]
    pub fn start_worker(&self, name: &str, command: Command) -> Running {
        let worker = Running::start(command);
        wait_until(&format!("the worker {name} to show itself"), || {
            let listed = self.temporal.request("/workers", None).unwrap_or_default();
            let mut listed = listed["workers"].as_array().into_iter().flatten();
            worker.stderr().contains("takes jobs")
                && listed.any(|it| {
                    it["workerIdentity"] == name && it["status"] == "WORKER_STATUS_RUNNING"
                })
        });
        worker
    }

    /// The clone in which the worker called `name` keeps the remote.
    pub fn clone_of(&self, name: &str) -> PathBuf {
        let clones = self.home_of(name).join(".galley-worker/clones");
        let mut clones = fs::read_dir(clones).unwrap();
        clones.next().expect("a clone").unwrap().path()
    }

    /// The refs of jobs that are on the remote, one a line.
    pub fn job_refs(&self) -> String {
        self.git_in(&self.remote, &["for-each-ref", "refs/galley/"])
    }

    /// The events of a task's journal that are about its jobs, and of the given kind.
    pub fn job_events(&self, id: &str, kind: &str) -> Vec<Value> {
        let journal = Path::new("runs").join(id).join("events.jsonl");
        let text = fs::read_to_string(self.root.join(journal)).unwrap_or_default();
        let events = text.lines().flat_map(str::parse::<Value>);
        events.filter(|event| event["job"] == kind).collect()
    }
}

impl Deref for Fleet {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Fleet {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}
