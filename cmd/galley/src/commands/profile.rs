use std::path::{Path, PathBuf};

use galley_engine::ProfileKind;

use crate::context::{Context, Result};
use crate::terminal::{self, words};

/// Check a profile, or show or find a repository's
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Report every error in a profile or in daemon.yaml
    Validate {
        /// What the file is [default: told from its name, else its keys]
        #[arg(long, value_enum)]
        kind: Option<Kind>,
        /// quality.yaml, environment.yaml or daemon.yaml
        file: PathBuf,
    },
    /// Print each setting that a task gets, and the file that it comes from
    ///
    /// A task's own file outranks them all.
    Show {
        /// The repository, or a folder in it
        #[arg(long, default_value = ".", value_name = "DIR")]
        cwd: PathBuf,
    },
    /// Say where a repository's profiles are in the root
    Resolve {
        /// The repository, or a folder in it
        #[arg(long, default_value = ".", value_name = "DIR")]
        cwd: PathBuf,
        /// Make their folder if it is not there
        #[arg(long)]
        mkdir: bool,
    },
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Kind {
    Quality,
    Environment,
    Daemon,
}

impl Command {
    pub fn run(self, context: &Context) -> Result {
        match self {
            Self::Validate { kind, file } => {
                let kind = kind.map(|kind| match kind {
                    Kind::Quality => ProfileKind::Quality,
                    Kind::Environment => ProfileKind::Environment,
                    Kind::Daemon => ProfileKind::Daemon,
                });
                let report = context.reader()?.validate_profile(&file, kind);
                super::task::validate::conclude(context, &report, &[file])
            }
            Self::Show { cwd } => {
                let profile = context.checker()?.profile(&cwd)?;
                if !profile.warnings.warnings.is_empty() {
                    terminal::note(&terminal::faults(&profile.warnings));
                }
                context.print(&profile, || terminal::settings::table(&profile))
            }
            Self::Resolve { cwd, mkdir } => {
                let engine = if mkdir {
                    context.reader()?.created()?
                } else {
                    context.reader()?
                };
                let files = engine.profile_files(&cwd)?;
                if mkdir && let Some(folder) = files.quality_profile_file.parent() {
                    fs_err::create_dir_all(folder)?;
                }
                let line = |file: &Path, exists| {
                    format!(
                        "{}{}",
                        words::path(file),
                        if exists { "" } else { "  (not there yet)" }
                    )
                };
                context.print(&files, || {
                    let quality = line(&files.quality_profile_file, files.quality_exists);
                    let environment =
                        line(&files.environment_profile_file, files.environment_exists);
                    format!(
                        "repository   {}\nquality      {quality}\nenvironment  {environment}",
                        words::path(&files.repo)
                    )
                })
            }
        }
    }
}
