//! Passing on what a job reports: its lines, its reviewers' runs and its evidence, each once.

use std::path::{Path, PathBuf};

use galley_contract::{ActivityKind, OrLog, Stored};
use galley_remote::{
    FinishedRun, Heartbeat, JobRequest, JobResult, Line, Parcel, Work, write_files,
};
use galley_store::{RunDir, read_versioned, write_evidence};
use galley_task::RemoteJob;
use galley_vcs::ParcelFiles;
use galley_work::{AgentCall, JobIo};
use serde::{Deserialize, Serialize};

use crate::Result;

/// How far a job's lines have been shown, so that the next daemon does not show them again.
#[derive(Serialize, Deserialize)]
struct Shown {
    version: u32,
    job: String,
    line: i64,
}

impl Stored for Shown {
    const VERSION: u32 = 1;
}

/// The receiving end of one job's reports.
pub(super) struct JobProgress<'a> {
    evidence: &'a Path,
    io: &'a dyn JobIo,
    shown: Shown,
    /// The reviewers whose runs are still to go to `io`.
    waiting: Vec<AgentCall>,
    delivered: Vec<String>,
}

impl<'a> JobProgress<'a> {
    pub fn new(dir: &'a RunDir, job: &RemoteJob, calls: Vec<AgentCall>, io: &'a dyn JobIo) -> Self {
        let id = &job.queued.id;
        let stored = read_versioned::<Shown>(&shown_file(dir.path()));
        let stored = stored.or_log("read how far a job was shown").flatten();
        Self {
            evidence: dir.path(),
            io,
            shown: stored.filter(|it| it.job == *id).unwrap_or(Shown {
                version: Shown::VERSION,
                job: id.clone(),
                line: 0,
            }),
            waiting: calls,
            delivered: Vec::new(),
        }
    }

    /// The names of the reviewers whose runs have been passed on.
    pub fn delivered(&self) -> &[String] {
        &self.delivered
    }

    /// Takes in a heartbeat. The last reviewer waits for the result, which alone says whether any
    /// of them edited a file.
    pub fn hear(&mut self, heartbeat: Heartbeat) -> Result {
        self.show(&heartbeat.lines);
        for finished in &heartbeat.runs {
            if self.waiting.len() > 1 {
                self.deliver(finished)?;
            }
        }
        Ok(())
    }

    /// Takes in the result. Only files in the job's own folders of evidence are written.
    pub fn finish(&mut self, request: &JobRequest, result: &Parcel<JobResult>) -> Result {
        self.show(&result.message.lines);
        let folders = request.outputs();
        let mut files = result.files.clone();
        files.retain(|(name, _)| {
            let is_in = |folder| {
                name.as_path()
                    .parent()
                    .is_some_and(|it| it.starts_with(folder))
            };
            folders.iter().any(is_in)
        });
        if let Work::Execute { call, .. } = &request.work {
            self.set_earlier_run_aside(call.evidence.as_ref(), &files)?;
        }
        write_files(self.evidence, &files)?;
        let mut runs = result.message.runs.iter();
        runs.try_for_each(|finished| self.deliver(finished))
    }

    fn deliver(&mut self, finished: &FinishedRun) -> Result {
        let Some(index) = self.waiting.iter().position(|it| it.name == finished.name) else {
            return Ok(());
        };
        let call = self.waiting.remove(index);
        self.io.reviewer_finished(&call, finished.run.clone())?;
        self.delivered.push(call.name);
        Ok(())
    }

    fn show(&mut self, lines: &[Line]) {
        let before = self.shown.line;
        for line in lines.iter().filter(|line| line.number > before) {
            // How a task ends is never a worker's to say.
            if line.kind != ActivityKind::Outcome {
                self.io.emit(line.kind, &line.text);
            }
            self.shown.line = line.number;
        }
        if self.shown.line != before {
            write_evidence(&shown_file(self.evidence), &self.shown)
                .or_log("note how far a job was shown");
        }
    }

    /// Moves what `files` would replace in `folder` to a new `earlier-N/`, as a local run does.
    fn set_earlier_run_aside(&self, folder: &Path, files: &ParcelFiles) -> Result {
        let mut present = Vec::new();
        let mut is_other_run = false;
        for (name, content) in files {
            let path = self.evidence.join(name.as_path());
            if name.as_path().parent() == Some(folder) && path.is_file() {
                is_other_run |= fs_err::read(&path)? != *content;
                present.push(path);
            }
        }
        let named = |number| self.evidence.join(folder).join(format!("earlier-{number}"));
        if is_other_run && let Some(earlier) = (1_u64..).map(named).find(|it| !it.exists()) {
            fs_err::create_dir(&earlier)?;
            for path in present {
                fs_err::rename(&path, earlier.join(path.file_name().unwrap_or_default()))?;
            }
        }
        Ok(())
    }
}

fn shown_file(evidence: &Path) -> PathBuf {
    evidence.join("job-shown.json")
}
