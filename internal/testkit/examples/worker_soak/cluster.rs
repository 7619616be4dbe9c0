//! The daemon, Temporal, the remote and the workers, and the faults that strike them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fastrand::Rng;
use galley_testkit::{Fleet, Running, TemporalServer, wait_until};
use serde_json::json;

use crate::network::{HOME, Inside, Network};

const WORKERS: usize = 3;
const LOST_AFTER: Duration = Duration::from_secs(12);
/// The time for a worker to be heard again, once nothing stands in its way.
const SETTLING: Duration = Duration::from_secs(2);

/// Notes each result that a worker has pushed.
const POST_RECEIVE: &str = r#"while read -r old new ref; do
    case $old in *[!0]*) case $new in *[!0]*) echo "pushed $new" >> "$OUT/runs" ;; esac ;; esac
done"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A worker gets SIGKILL, and is started again at once.
    WorkerKilled,
    /// A worker gets SIGKILL, and stays away until its jobs have gone to others.
    WorkerLost,
    /// A worker runs on, with no network for as long.
    WorkerCutOff,
    DaemonKilled,
    ServerKilled,
}

impl Fault {
    /// The faults come in rounds of these, each in a random order.
    pub const ROUND: [Self; 6] = [
        Self::WorkerKilled,
        Self::WorkerKilled,
        Self::WorkerLost,
        Self::WorkerCutOff,
        Self::DaemonKilled,
        Self::ServerKilled,
    ];
}

struct Worker {
    name: String,
    network: Network,
    running: Option<Running>,
    /// When the fault that keeps it away ends.
    returns_at: Option<Instant>,
    /// When its present trouble began, and when that was last seen.
    trouble: Option<(Instant, Instant)>,
}

pub struct Cluster {
    pub fleet: Fleet,
    /// The script of every agent.
    pub agent: PathBuf,
    pub struck: BTreeMap<Fault, usize>,
    /// What the programs that have ended printed.
    pub printed: String,
    workers: Vec<Worker>,
    daemon: Option<Running>,
    _git_server: Running,
}

impl Cluster {
    pub fn start(worker: &Path, inside: &Inside) -> Result<Self, String> {
        let temporal = TemporalServer::on(Ipv4Addr::UNSPECIFIED);
        let fleet = Fleet::around(worker, temporal.ok_or("Temporal is not installed")?);
        fleet.commit(&[(".gitignore", "deps\n")]);
        fleet.set_up_with("seq 1000 > deps");
        fleet.script(fleet.remote.join("hooks/post-receive"), POST_RECEIVE);
        fleet.daemon_config(&json!({
            "max_concurrent_tasks": 5,
            "workers": {
                "temporal": {"address": format!("127.0.0.1:{}", fleet.temporal.http.number)},
                "remote": remote_url(),
                "lost_after": format!("{}s", LOST_AFTER.as_secs()),
            },
        }));
        let mut git = fleet.command("git");
        git.args([
            "daemon",
            "--export-all",
            "--enable=receive-pack",
            "--verbose",
        ]);
        git.args([
            format!("--listen={HOME}"),
            format!("--base-path={}", fleet.dir.display()),
        ]);
        let git_server = Running::start(git);
        wait_until("git to listen", || git_server.stderr().contains("Ready"));
        let mut workers = Vec::new();
        for number in 1..=WORKERS {
            workers.push(Worker {
                name: format!("w{number}"),
                network: Network::new(inside, number)?,
                running: None,
                returns_at: None,
                trouble: None,
            });
        }
        let mut cluster = Self {
            agent: fleet.write(fleet.dir.join("agent.sh"), include_str!("agent.sh")),
            fleet,
            struck: BTreeMap::new(),
            printed: String::new(),
            workers,
            daemon: None,
            _git_server: git_server,
        };
        cluster.tend();
        wait_until("the workers to start", || {
            cluster.workers.iter().all(Worker::is_ready)
        });
        Ok(cluster)
    }

    /// Starts whatever is due to run.
    pub fn tend(&mut self) {
        if self.daemon.is_none() {
            self.daemon = Some(self.fleet.start_daemon(&[]));
        }
        for worker in &mut self.workers {
            if worker
                .returns_at
                .take_if(|at| *at <= Instant::now())
                .is_some()
            {
                worker.network.set_connected(true);
            }
            if worker.running.is_none() && worker.returns_at.is_none() {
                let mut command = self.fleet.bare_worker(&worker.name);
                let address = format!("http://{HOME}:{}", self.fleet.temporal.grpc.number);
                command.args(["--address", &address, "--allow-plain-http"]);
                command.args(["--remote", &remote_url(), "--slots", "2"]);
                worker.running = Some(Running::start(worker.network.around(&command)));
            }
            worker.note_trouble(!worker.is_ready(), &self.fleet.out);
        }
    }

    /// False if the fault has to wait, as for a worker that has a job.
    pub fn strike(&mut self, fault: Fault, rng: &mut Rng) -> bool {
        let busy: Vec<usize> = (0..WORKERS)
            .filter(|&it| self.workers[it].is_busy())
            .collect();
        let away = self
            .workers
            .iter()
            .filter(|it| it.returns_at.is_some())
            .count();
        let takes_away = matches!(fault, Fault::WorkerLost | Fault::WorkerCutOff);
        if busy.is_empty() || takes_away && away == WORKERS - 1 {
            return false;
        }
        let worker = &mut self.workers[busy[rng.usize(..WORKERS * 2) % busy.len()]];
        if takes_away {
            worker.returns_at = Some(Instant::now() + LOST_AFTER + SETTLING);
        }
        match fault {
            Fault::WorkerKilled | Fault::WorkerLost => {
                self.printed += &worker.running.take().unwrap().kill().stderr;
            }
            Fault::WorkerCutOff => worker.network.set_connected(false),
            Fault::DaemonKilled => self.printed += &self.daemon.take().unwrap().kill().to_string(),
            Fault::ServerKilled => {
                let out = self.fleet.out.clone();
                self.fleet.temporal.kill();
                self.fleet.temporal.start_while(|| {
                    self.workers
                        .iter_mut()
                        .for_each(|it| it.note_trouble(true, &out));
                });
            }
        }
        *self.struck.entry(fault).or_default() += 1;
        true
    }

    /// Has the daemon and the workers stop in good order, once every fault is over.
    pub fn stop(&mut self) {
        for worker in &mut self.workers {
            worker.returns_at = worker.returns_at.map(|_| Instant::now());
        }
        self.tend();
        wait_until("the workers to return", || {
            self.workers.iter().all(Worker::is_ready)
        });
        let mut programs = Vec::from_iter(self.daemon.take());
        programs.extend(self.workers.iter_mut().flat_map(|it| it.running.take()));
        programs.iter().for_each(Running::terminate);
        for mut program in programs {
            // A connection that a fault has stalled may take minutes to recover or to fail.
            let deadline = Instant::now() + crate::PATIENCE;
            while !program.has_exited() && Instant::now() < deadline {
                std::thread::sleep(crate::TICK);
            }
            self.printed += &program.wait().to_string();
        }
        self.fleet
            .write(self.fleet.dir.join("printed.log"), &self.printed);
    }

    pub fn tasks_in(&self, folder: &str) -> usize {
        let files = fs::read_dir(self.fleet.root.join("tasks").join(folder));
        files.map_or(0, Iterator::count)
    }
}

impl Worker {
    fn is_ready(&self) -> bool {
        let has_started = |it: &Running| it.stderr().contains("takes jobs");
        self.returns_at.is_none() && self.running.as_ref().is_some_and(has_started)
    }

    fn is_busy(&self) -> bool {
        let said = self
            .running
            .as_ref()
            .map(Running::stderr)
            .unwrap_or_default();
        let times = |words| said.matches(words).count();
        self.is_ready() && times("  Running ") > times("  Finished ") + times("  Could not finish ")
    }

    /// Logs that the worker is away, once its trouble has lasted so long that a job may be lost.
    fn note_trouble(&mut self, is_troubled: bool, out: &Path) {
        let now = Instant::now();
        if is_troubled {
            self.trouble = Some((self.trouble.map_or(now, |(began, _)| began), now));
        }
        if self
            .trouble
            .is_some_and(|(began, _)| now - began > LOST_AFTER / 2)
        {
            let is_cut_off = self.returns_at.is_some() && self.running.is_some();
            let log = File::options()
                .create(true)
                .append(true)
                .open(out.join("runs"));
            let line = format!(
                "{} {}\n",
                if is_cut_off { "cut-off" } else { "away" },
                self.name
            );
            log.unwrap().write_all(line.as_bytes()).unwrap();
        }
        self.trouble.take_if(|(_, seen)| now - *seen > SETTLING);
    }
}

fn remote_url() -> String {
    format!("git://{HOME}/jobs.git")
}
