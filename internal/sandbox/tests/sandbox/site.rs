//! A repository, a worktree and a home to confine programs in.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use galley_sandbox::{Backend, GitFolders, Helper, Sandbox, Spec};
use galley_testkit::Scratch;

pub const HELPER_VARIABLE: &str = "SANDBOX_TEST_HELPER";

pub fn helper() -> Helper {
    let built = env!("CARGO_BIN_EXE_sandbox-test-helper");
    Helper {
        program: std::env::var_os(HELPER_VARIABLE).map_or(built.into(), PathBuf::from),
        args: Vec::new(),
    }
}

pub struct Site {
    pub scratch: Scratch,
    pub backend: Backend,
    pub spec: Spec,
}

/// A site for each back end that starts here. In CI both must.
pub fn sites() -> Vec<Site> {
    sites_with(&[])
}

/// Likewise, with further arguments for `git init`.
pub fn sites_with(init: &[&str]) -> Vec<Site> {
    let mut sites = Vec::new();
    for backend in Backend::candidates() {
        match Backend::first_that_starts(vec![backend], &helper()) {
            Ok(backend) => sites.push(Site::new(backend, init)),
            Err(error) if std::env::var("CI").is_ok_and(|ci| ci == "true") => panic!("{error}"),
            Err(error) => {
                // The test harness would hide what `eprintln!` prints.
                let line = format!("skipped: {error}\n");
                std::io::stderr().write_all(line.as_bytes()).unwrap();
            }
        }
    }
    sites
}

/// The site of bubblewrap, for what only it promises.
pub fn full_site() -> Option<Site> {
    sites().into_iter().find(|site| site.backend.has_mounts())
}

impl Site {
    fn new(backend: Backend, init: &[&str]) -> Self {
        let scratch = Scratch::empty();
        scratch.git(&[&["init", "-q"], init].concat());
        scratch.commit(&[("README.md", "hello\n")]);
        let worktree = scratch.root.join("task");
        scratch.git(&["worktree", "add", "-q", worktree.to_str().unwrap()]);
        let mut spec = Spec::new(scratch.root.join("runs"), worktree);
        spec.git = Some(GitFolders {
            common: scratch.repo.join(".git"),
            own: scratch.repo.join(".git/worktrees/task"),
            identity: None,
        });
        let variables = scratch.env.clone().into_iter();
        spec.environment = variables
            .map(|(name, value)| (name.into(), value))
            .collect();
        let mut site = Self {
            scratch,
            backend,
            spec,
        };
        site.set("PATH", "/usr/local/bin:/usr/bin:/bin");
        site
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) {
        let value = value.as_ref().to_owned();
        self.spec.environment.insert(name.into(), value);
    }

    pub fn start(&self) -> Sandbox {
        println!("with {}", self.backend.name());
        Sandbox::start(&self.backend, &helper(), &self.spec).unwrap()
    }

    /// Runs a script in a sandbox of its own, with the scratch folder as `$TOP`.
    pub fn run(&self, script: &str) -> String {
        let top = self.scratch.dir.display();
        run_in(&self.start(), &format!("TOP={top}; {script}"))
    }
}

pub fn bash(script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", script]);
    command
}

/// Gives the standard output of a script, whatever its exit code.
pub fn run_in(sandbox: &Sandbox, script: &str) -> String {
    let mut command = sandbox.confine(&bash(script));
    let output = command.stdin(Stdio::null()).output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
