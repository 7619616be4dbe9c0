use std::fs;
use std::path::{Path, PathBuf};

use galley_contract::{DaemonConfig, Document, Environment, Quality, Report};
use galley_store::At;

use crate::context::{Context, Result};
use crate::terminal::words;

/// Check a profile, or find a repository's
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Report every fault in a profile or in daemon.yaml
    Validate {
        /// What the file is [default: told from its name, else its keys]
        #[arg(long, value_enum)]
        kind: Option<Kind>,
        file: PathBuf,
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
                let report = validate(&file, kind, context.reader()?.config());
                super::task::validate::conclude(context, &report, &[file])
            }
            Self::Resolve { cwd, mkdir } => {
                let engine = if mkdir { context.reader()?.created()? } else { context.reader()? };
                let files = engine.profile_files(&cwd)?;
                if let Some(folder) = files.quality_profile_file.parent().filter(|_| mkdir) {
                    fs::create_dir_all(folder).at(folder)?;
                }
                let line = |file: &Path, exists| {
                    format!("{}{}", words::path(file), if exists { "" } else { "  (not there yet)" })
                };
                context.print(&files, || {
                    let quality = line(&files.quality_profile_file, files.quality_exists);
                    let environment = line(&files.environment_profile_file, files.environment_exists);
                    format!(
                        "repository   {}\nquality      {quality}\nenvironment  {environment}",
                        words::path(&files.repo)
                    )
                })
            }
        }
    }
}

/// A file whose name does not say what it is counts as the kind that it fits best.
pub fn validate(file: &Path, kind: Option<Kind>, daemon: &DaemonConfig) -> Report {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let by_name = [("quality", Kind::Quality), ("environment", Kind::Environment), ("daemon", Kind::Daemon)];
    let kind = kind.or_else(|| by_name.into_iter().find(|(word, _)| name.contains(word)).map(|(_, kind)| kind));
    let read = |kind| match kind {
        Kind::Quality => Document::<Quality>::read(file).report,
        Kind::Daemon => Document::<DaemonConfig>::read(file).report,
        Kind::Environment => {
            let mut document = Document::<Environment>::read(file);
            for problem in document.value.as_ref().map(|profile| profile.unknown_agents(daemon)).unwrap_or_default() {
                document.error(&problem.key, problem.message, problem.fix);
            }
            document.report
        }
    };
    let kinds = kind.map_or(vec![Kind::Quality, Kind::Environment], |kind| vec![kind]);
    kinds.into_iter().map(read).min_by_key(|report| report.errors.len()).unwrap_or_default()
}
