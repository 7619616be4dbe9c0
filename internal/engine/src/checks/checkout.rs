//! A checkout for checks, and keeping its set-up in step with its tree.

mod other_tree;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use galley_config::DaemonConfig;
use galley_contract::project_files::is_dependency_folder;
use galley_contract::{
    ActivityKind, Check, CheckResult, OrLog, RepoPath, Settings, SetupCommand, Stored, TaskId,
    TreeId, digest,
};
use galley_process::ProcessScope;
use galley_store::{read_versioned, write_versioned};
use galley_vcs::{Repo, Site, Start, Worktree};
use galley_work::{
    CheckJob, CheckoutRole, EvidenceName, Job, JobInput, JobKey, LocalWorker, Outcome, SetUpJob,
    ShellSettings, TaskContext, TearDownJob, Worker,
};
use serde::{Deserialize, Serialize};

use super::outputs;
use super::setup_inputs::SetupInputs;
use crate::Result;
use crate::activity::Progress;
use crate::error::{required, wrong_outcome};

const RECORD: &str = "checkout.json";

/// The folder that holds one tree's build output while the checkout has another tree.
const ASIDE: &str = "aside";

/// All that it takes to make a clean checkout and run things in it.
pub(crate) struct CheckoutPlan<'a> {
    pub repo: Repo,
    pub site: Site,
    pub settings: &'a Settings,
    pub setup: &'a [SetupCommand],
    /// The inputs to place. With `None` the tree may be a stranger's, so it gets neither the
    /// `.worktreeinclude` files nor the `post-checkout` hook.
    pub inputs: Option<Vec<JobInput>>,
    pub first_port: Option<u16>,
    pub attempt: u32,
    pub evidence: &'a Path,
    pub config: &'a DaemonConfig,
    pub scope: ProcessScope,
    pub progress: Progress<'a>,
}

/// What is known of a clean checkout. It is stored beside the checkout's private folder before the
/// checkout is made, and so says that the folder at `path` is Galley's.
#[derive(Serialize, Deserialize)]
struct Record {
    path: PathBuf,
    /// `None` unless set-up has run to its end.
    set_up: Option<SetUpRecord>,
    /// Whether set-up has been started since the last teardown.
    owes_teardown: bool,
}

#[derive(Serialize, Deserialize)]
struct SetUpRecord {
    /// A digest of the commands, their surroundings and the inputs.
    profile: String,
    /// The tree that it ran on.
    tree: TreeId,
    /// What git ignored when it had run.
    ignored: BTreeSet<RepoPath>,
}

impl Stored for Record {
    const VERSION: u32 = 1;
}

/// A checkout in which only set-up and checks have ever run.
pub(crate) struct CleanCheckout<'a> {
    plan: CheckoutPlan<'a>,
    record: Record,
    worktree: Option<Worktree>,
    role: CheckoutRole,
    is_quiet: bool,
    /// What its jobs have had to say.
    pub notices: Vec<String>,
}

/// The site of the clean checkout whose record is in `folder`, if there is one.
pub(crate) fn recorded_site(owner: &TaskId, folder: &Path) -> Option<Site> {
    let record: Record =
        read_versioned(&folder.join(RECORD)).or_log("read a checkout's record")??;
    Some(Site {
        task: owner.clone(),
        path: record.path,
        branch: None,
        private: folder.join("git"),
    })
}

impl<'a> CleanCheckout<'a> {
    /// Takes up the checkout at the plan's site. Nothing is made yet.
    pub fn open(plan: CheckoutPlan<'a>) -> Result<Self> {
        let file = plan.site.private.with_file_name(RECORD);
        let known: Option<Record> = match read_versioned(&file) {
            Err(galley_store::Error::Damaged { .. }) => None,
            read => read?,
        };
        let worktree = match known {
            Some(_) => Worktree::open(&plan.repo, plan.site.clone())?,
            None => None,
        };
        let mut record = known.unwrap_or_else(|| Record {
            path: plan.site.path.clone(),
            set_up: None,
            owes_teardown: false,
        });
        // A crash has left some of what set-up made there.
        if plan.site.private.with_file_name(ASIDE).exists() {
            record.set_up = None;
        }
        Ok(Self {
            plan,
            record,
            worktree,
            role: CheckoutRole::Checks,
            is_quiet: false,
            notices: Vec::new(),
        })
    }

    /// Says what the checkout is for. A worker keeps its executors' checkouts in the same way.
    pub fn in_role(self, role: CheckoutRole) -> Self {
        Self { role, ..self }
    }

    /// Has the checkout made anew when it is next prepared, since anything may be left in it.
    pub fn distrust(&mut self) -> Result {
        self.record.set_up = None;
        self.save()
    }

    /// Makes the checkout hold `start`, with a set-up that fits it. The answer is the set-up command
    /// that failed, with its output.
    pub fn prepare(&mut self, start: &Start) -> Result<Option<String>> {
        // A set-up that was cut short, or failed, may have left anything.
        if !self.is_set_up() {
            return self.make_anew(start);
        }
        let has_moved = *self.worktree()?.tree() != start.tree;
        self.worktree()?.move_to(start)?;
        let keep = self.kept_folders();
        let is_warm = |entry: &RepoPath| outputs::is_warm(entry, &keep);
        if !self.is_setup_stale(&start.tree)? {
            // What a check generated from another tree must not stand in for what this one lacks.
            if has_moved {
                let built = self.built_entries()?;
                self.remove(built.iter().filter(|entry| !is_warm(entry)))?;
            }
            return Ok(None);
        }
        // A dependency that the change no longer asks for must not stay installed.
        let ignored = self.worktree()?.ignored_entries()?;
        self.remove(ignored.iter().filter(|entry| !is_warm(entry)))?;
        self.set_up_again(start)
    }

    /// Gives a checkout with no set-up the dependency folders that were installed in `lender`, and
    /// names them.
    pub fn borrow_dependencies(&mut self, lender: &Worktree) -> Result<Vec<RepoPath>> {
        if !self.plan.setup.is_empty() {
            return Ok(Vec::new());
        }
        let mut lent = lender.ignored_entries()?;
        lent.retain(|entry| is_dependency_folder(entry.file_name()));
        for entry in &lent {
            let target = self.plan.site.path.join(entry.as_path());
            outputs::remove(&target)?;
            outputs::link_tree(&lender.path().join(entry.as_path()), &target)?;
        }
        Ok(lent)
    }

    /// Runs `checks` on the tree that the checkout holds.
    pub fn check(
        &mut self,
        checks: Vec<Check>,
        folder: Option<RepoPath>,
        logs: EvidenceName,
    ) -> Result<Vec<CheckResult>> {
        let tree = self.worktree()?.tree().clone();
        let shell = ShellSettings::of(self.plan.settings);
        match self.run(
            "checks",
            &Job::Check(CheckJob {
                tree,
                checks,
                folder,
                shell,
                logs,
            }),
        )? {
            Outcome::Checked { results, notices } => {
                self.notices.extend(notices);
                Ok(results)
            }
            _ => Err(wrong_outcome()),
        }
    }

    /// Like [`Self::check`], with no word of each result, for checks that are meant to fail.
    pub fn check_quietly(
        &mut self,
        checks: Vec<Check>,
        folder: Option<RepoPath>,
        logs: EvidenceName,
    ) -> Result<Vec<CheckResult>> {
        self.is_quiet = true;
        let results = self.check(checks, folder, logs);
        self.is_quiet = false;
        results
    }

    /// Runs the profile's teardown, if set-up has run here since it last did.
    pub fn tear_down(&mut self) -> Result {
        if !self.record.owes_teardown || self.worktree.is_none() {
            return Ok(());
        }
        let job = TearDownJob {
            commands: self.plan.settings.teardown.clone(),
            shell: ShellSettings::of(self.plan.settings),
            logs: EvidenceName::new("teardown-for-checks"),
        };
        if let Outcome::TornDown { notices } = self.run("teardown", &Job::TearDown(job))? {
            self.notices.extend(notices);
        }
        self.record.owes_teardown = false;
        self.record.set_up = None;
        self.save()
    }

    /// Removes the checkout. With `for_pool`, its files are left for a pool to take in.
    pub fn remove_all(mut self, for_pool: bool) -> Result<Vec<String>> {
        let was_set_up = self.is_set_up();
        self.tear_down()?;
        let keep = self.kept_folders();
        if let Some(mut worktree) = self.worktree.take() {
            self.notices.extend(worktree.mend_hooks()?);
            // Lent folders are the executor's work, so with no set-up nothing is kept.
            let keep = if self.plan.setup.is_empty() {
                without_dependencies(keep)
            } else {
                keep
            };
            if for_pool && was_set_up {
                worktree.tidy()?;
                worktree
                    .release(Some(&keep))
                    .or_log("keep the checks' checkout for the pool");
            }
        }
        Worktree::discard(&self.plan.repo, &self.plan.site)?;
        outputs::remove(&self.plan.site.private.with_file_name(ASIDE))?;
        galley_store::remove_if_present(&self.plan.site.private.with_file_name(RECORD))?;
        Ok(self.notices)
    }

    /// Whether it has been made, and its set-up has passed.
    pub fn is_set_up(&self) -> bool {
        self.worktree.is_some() && self.record.set_up.is_some()
    }

    pub fn worktree(&mut self) -> Result<&mut Worktree> {
        required(self.worktree.as_mut(), "clean checkout")
    }

    fn make_anew(&mut self, start: &Start) -> Result<Option<String>> {
        self.tear_down()?;
        if let Some(old) = self.worktree.take() {
            self.notices.extend(old.mend_hooks()?);
        }
        self.record.set_up = None;
        self.save()?;
        outputs::remove(&self.plan.site.private.with_file_name(ASIDE))?;
        let CheckoutPlan {
            repo,
            site,
            settings,
            ..
        } = &self.plan;
        let mut worktree = Worktree::create_sparse(repo, site.clone(), start, &settings.sparse)?;
        if !self.plan.setup.is_empty() {
            // This notes the hooks as they are, so that any which set-up points here can be mended.
            worktree.watch(&[])?;
        }
        if self.plan.inputs.is_some() {
            worktree.run_checkout_hook()?;
        }
        self.worktree = Some(worktree);
        self.set_up()
    }

    fn set_up_again(&mut self, start: &Start) -> Result<Option<String>> {
        match self.set_up()? {
            None => Ok(None),
            // It may not be fit to run twice in one folder.
            Some(_) => self.make_anew(start),
        }
    }

    fn set_up(&mut self) -> Result<Option<String>> {
        let has_commands = !self.plan.setup.is_empty();
        if has_commands {
            let text = match self.role {
                CheckoutRole::Checks => "Setting up the checks' own checkout",
                CheckoutRole::Executor => "Setting up the worker's checkout",
            };
            self.plan.progress.emit(ActivityKind::Note, text);
            self.record.set_up = None;
            self.record.owes_teardown = !self.plan.settings.teardown.is_empty();
            self.save()?;
        }
        let job = SetUpJob {
            inputs: self.plan.inputs.clone(),
            commands: self.plan.setup.to_vec(),
            shell: ShellSettings::of(self.plan.settings),
            logs: self.role.setup_logs(),
        };
        let Outcome::SetUp { failure, notices } = self.run("set-up", &Job::SetUp(job))? else {
            return Err(wrong_outcome());
        };
        self.notices.extend(notices);
        if failure.is_none() {
            let profile = self.profile_digest();
            let worktree = self.worktree()?;
            let ignored = if has_commands {
                worktree.ignored_entries()?
            } else {
                Vec::new()
            };
            let tree = worktree.tree().clone();
            self.record.set_up = Some(SetUpRecord {
                profile,
                tree,
                ignored: ignored.into_iter().collect(),
            });
            self.save()?;
        }
        Ok(failure)
    }

    /// Whether the profile, a manifest, a lockfile or a file that a set-up command names has changed
    /// since set-up ran.
    fn is_setup_stale(&self, tree: &TreeId) -> Result<bool> {
        let Some(last) = &self.record.set_up else {
            return Ok(true);
        };
        if last.profile != self.profile_digest() {
            return Ok(true);
        }
        if self.plan.setup.is_empty() || last.tree == *tree {
            return Ok(false);
        }
        if !self.plan.repo.objects()?.contains_tree(&last.tree)? {
            return Ok(true);
        }
        let inputs = SetupInputs::of(self.plan.setup);
        let changed = self.plan.repo.changed_paths(&last.tree, tree)?;
        Ok(changed.iter().any(|path| inputs.include(path)))
    }

    fn profile_digest(&self) -> String {
        let CheckoutPlan {
            setup,
            settings,
            inputs,
            ..
        } = &self.plan;
        digest(serde_json::json!([setup, settings.project, inputs]).to_string())
    }

    /// The ignored entries that have come since set-up.
    fn built_entries(&mut self) -> Result<Vec<RepoPath>> {
        let Some(worktree) = &self.worktree else {
            return Ok(Vec::new());
        };
        let mut entries = worktree.ignored_entries()?;
        if let Some(set_up) = &self.record.set_up {
            entries.retain(|entry| {
                !set_up.ignored.contains(entry) || entry.file_name() == b"__pycache__"
            });
        }
        Ok(entries)
    }

    fn remove<'e>(&self, entries: impl IntoIterator<Item = &'e RepoPath>) -> Result {
        for entry in entries {
            outputs::remove(&self.plan.site.path.join(entry.as_path()))?;
        }
        Ok(())
    }

    fn kept_folders(&self) -> Vec<RepoPath> {
        self.plan
            .settings
            .keep
            .iter()
            .flat_map(|name| name.parse())
            .collect()
    }

    fn run(&mut self, name: &str, job: &Job) -> Result<Outcome> {
        let plan = &self.plan;
        let key = JobKey {
            owner: plan.site.task.clone(),
            attempt: plan.attempt,
            name: name.to_owned(),
        };
        let context = TaskContext {
            first_port: plan.first_port,
            checkout: self.role,
        };
        let worktree = required(self.worktree.as_mut(), "clean checkout")?;
        let worker = LocalWorker::new(worktree, plan.evidence, plan.config, &plan.scope);
        let muted = plan.progress.reporter.muted();
        let progress = if self.is_quiet {
            Progress {
                reporter: &muted,
                task: None,
            }
        } else {
            plan.progress
        };
        worker.with_context(context).run(&key, job, &progress)
    }

    fn save(&self) -> Result {
        Ok(write_versioned(
            &self.plan.site.private.with_file_name(RECORD),
            &self.record,
        )?)
    }
}

fn without_dependencies(mut keep: Vec<RepoPath>) -> Vec<RepoPath> {
    keep.retain(|folder| !is_dependency_folder(folder.file_name()));
    keep
}
