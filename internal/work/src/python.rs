//! Noticing that the checks' Python imports the project from the user's own checkout.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use galley_contract::OrLog;
use galley_contract::project_files::is_dependency_folder;
use galley_process::{Policy, Program};

use crate::local::JobSite;
use crate::{CheckJob, context};

const PROJECT_FILES: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "Pipfile",
];
const PRINT_PATH: &str = include_str!("python_path.py");
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// A notice, if the checks would test the user's files in place of the checkout's.
///
/// Python is started once, and only if the top or the task's folder holds a Python project.
pub(crate) fn notice(site: &JobSite, job: &CheckJob) -> Option<String> {
    // A confined check cannot read the user's checkout.
    if job.shell.needs_sandbox || site.confiner.is_some() {
        return None;
    }
    let task_folder = job.folder.as_ref().map(|it| site.top.join(it.as_path()));
    let mut folders = task_folder.iter().chain([&site.top]);
    let project = folders.find(|it| PROJECT_FILES.iter().any(|name| it.join(name).exists()))?;
    let search_path = search_path(site, job, project)?;
    let top = fs_err::canonicalize(&site.top).or_log("find the checkout")?;
    for (position, folder) in search_path.iter().enumerate() {
        let Ok(relative) = folder.strip_prefix(&site.repository) else {
            continue;
        };
        let own = top.join(relative);
        let is_installed = |part: &OsStr| is_dependency_folder(part.as_bytes());
        let is_source = own.is_dir() && !relative.iter().any(is_installed);
        if is_source && !folder.starts_with(&top) && !search_path[..position].contains(&own) {
            return Some(format!(
                "The checks' Python imports from {}, in your own checkout, through an editable \
                 install or PYTHONPATH. So the checks may test those files and not the change. In \
                 environment.yaml, have `setup.commands` install the project into a `.venv` of \
                 its own, and put `.venv/bin` in `path`.",
                folder.display()
            ));
        }
    }
    None
}

/// The folders that the checks' Python imports from, or `None` if it has no Python.
fn search_path(site: &JobSite, job: &CheckJob, project: &Path) -> Option<Vec<PathBuf>> {
    let named = named_python(job, project);
    for python in named.into_iter().chain(["python3".into(), "python".into()]) {
        // A bare name is looked for on the `PATH` that the command is given.
        let mut command = Command::new(python);
        command.args(["-B", "-c", PRINT_PATH]).current_dir(project);
        context::set_variables(&mut command, site, &job.shell.project).or_log("ask Python")?;
        let program = Program::new(command, site.scope, &Policy::project_code(None));
        let finished = match program.timeout(TIME_LIMIT).contain().run() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            finished => finished.or_log("ask Python where it imports from")?,
        };
        let folders = finished.stdout.split(|byte| *byte == 0);
        return Some(folders.map(|name| OsStr::from_bytes(name).into()).collect());
    }
    None
}

/// The Python of the project's own virtual environment, if a check uses that without `PATH`.
fn named_python(job: &CheckJob, project: &Path) -> Option<PathBuf> {
    let uses = [
        (".venv/bin/", ".venv"),
        ("uv run", ".venv"),
        ("venv/bin/", "venv"),
    ];
    let commands = || job.checks.iter().flat_map(|check| &check.commands);
    let is_used = |sign: &str| commands().any(|command| command.contains(sign));
    let (_, environment) = uses.into_iter().find(|(sign, _)| is_used(sign))?;
    Some(project.join(environment).join("bin/python"))
}
