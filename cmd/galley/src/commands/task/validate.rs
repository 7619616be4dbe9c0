use std::path::PathBuf;

use galley_config::Report;
use galley_engine::{Engine, TaskSource};

use crate::context::{Context, Result, exit};
use crate::terminal::{self, words};

/// Report every error in task files, and change nothing
#[derive(Debug, clap::Args)]
pub struct Args {
    /// One or more task files, or ids of drafts
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let mut drafts = Vec::new();
        let mut report = Report::default();
        let engine = context.checker()?;
        let to_file = |named: PathBuf| super::queue::draft(&engine, &named).unwrap_or(named);
        let files: Vec<PathBuf> = self.files.into_iter().map(to_file).collect();
        for file in &files {
            match TaskSource::read(file) {
                Ok(draft) => drafts.push(draft),
                Err(error) => match error.find_source::<Report>() {
                    Some(faults) => report.extend(faults.clone()),
                    None => return Err(error),
                },
            }
        }
        report.extend(engine.validate(&drafts)?);
        conclude(context, &report, &files)
    }
}

pub fn conclude(context: &Context, report: &Report, files: &[PathBuf]) -> Result {
    let mut valid = String::new();
    if report.is_valid() {
        for file in files {
            valid += &format!("{} is valid.\n", words::path(file));
        }
    }
    context.print(report, || terminal::faults(report) + &valid)?;
    exit(report.is_valid())
}

/// Shows the warnings about a task that is about to be queued. Its errors are the queueing's to
/// report.
pub fn warn(engine: &Engine, draft: &TaskSource) -> Result<()> {
    let mut report = engine.validate_for_queue(std::slice::from_ref(draft))?;
    report.warnings.retain(|warning| warning.path != "id");
    show_warnings(&report);
    Ok(())
}

pub fn show_warnings(report: &galley_config::Report) {
    if report.is_valid() && !report.warnings.is_empty() {
        terminal::progress::note_above(&terminal::faults(report));
    }
}
