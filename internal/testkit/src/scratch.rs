//! A temporary folder with a home, a repository and a root, cut off from the developer's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{Agent, Step, wait_until};

const GIT_CONFIG: &str = "\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
";

/// Removed when dropped, unless the test failed and `GALLEY_KEEP_SCRATCH` is set.
#[derive(Debug)]
pub struct Scratch {
    /// Holds the folders below. All these paths are free of symlinks.
    pub dir: PathBuf,
    pub home: PathBuf,
    pub repo: PathBuf,
    /// `GALLEY_ROOT`. It is left for Galley to create.
    pub root: PathBuf,
    /// `$OUT`, where scripts leave things for the test to read.
    pub out: PathBuf,
    /// The whole environment of every `command`.
    pub env: BTreeMap<String, OsString>,
    temp: TempDir,
}

impl Scratch {
    /// With a repository on `main` whose one commit holds `README.md`.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let scratch = Self::empty();
        scratch.git(&["init", "-q"]);
        scratch.commit(&[("README.md", "hello\n")]);
        scratch
    }

    /// With `repo` as an empty folder, for a test that runs its own `git init`.
    pub fn empty() -> Self {
        let temp = tempfile::Builder::new()
            .prefix("galley-test-")
            .tempdir()
            .unwrap();
        let dir = temp.path().canonicalize().unwrap();
        let [home, repo, root, out, tmp] =
            ["home", "repo", "root", "out", "tmp"].map(|name| dir.join(name));
        for folder in [&home, &repo, &out, &tmp] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(home.join(".gitconfig"), GIT_CONFIG).unwrap();
        let env = [
            ("PATH", std::env::var_os("PATH").unwrap_or_default()),
            ("LANG", "C.UTF-8".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_CEILING_DIRECTORIES", dir.clone().into()),
            ("HOME", home.clone().into()),
            ("TMPDIR", tmp.into()),
            ("GALLEY_ROOT", root.clone().into()),
            ("OUT", out.clone().into()),
        ];
        let env = env
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        Self {
            dir,
            home,
            repo,
            root,
            out,
            env,
            temp,
        }
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.to_owned(), value.into());
    }

    /// `program` in the repository, with `env` and nothing else, reading `/dev/null`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.repo)
            .stdin(Stdio::null());
        command
    }

    /// Runs git in the repository. It must succeed; its output comes back without the last newline.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.git_in(&self.repo, args)
    }

    #[track_caller]
    pub fn git_in(&self, folder: impl AsRef<Path>, args: &[&str]) -> String {
        succeed(self.command("git").current_dir(folder).args(args))
    }

    /// Runs a bash snippet in the repository, on the same terms as `git`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        succeed(self.command("bash").args(["-ec", script]))
    }

    /// Writes a file and the folders above it. A relative `path` starts at the repository.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes `files`, commits every change in the repository, and gives the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            self.write(path, content);
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Change some files"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Writes an executable `sh` script. A relative `path` starts at the repository.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.repo.join(path);
        // Written by a child: if we held it open while another test forked, running it could fail
        // as "busy".
        let write =
            r##"mkdir -p "${0%/*}" && printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""##;
        succeed(self.command("sh").args(["-c", write]).arg(&path).arg(body));
        path
    }

    /// Installs a git hook, such as `pre-commit`.
    pub fn hook(&self, name: &str, body: &str) {
        self.script(Path::new(".git/hooks").join(name), body);
    }

    /// The folder in which scripted agents record their calls. A sandbox has to let them write it.
    pub fn agents(&self) -> PathBuf {
        let folder = self.dir.join("agents");
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// A new scripted agent that plays `steps`, one for each call, and then repeats the last.
    pub fn agent(&self, steps: impl IntoIterator<Item = impl Into<Step>>) -> Agent {
        let folder = tempfile::Builder::new()
            .prefix("agent-")
            .tempdir_in(self.agents())
            .unwrap()
            .keep();
        Agent::create(folder, steps.into_iter().map(Into::into).collect())
    }

    /// Waits until a script has written a whole line to `$OUT/name`, and gives the text, trimmed.
    #[track_caller]
    pub fn wait_for(&self, name: &str) -> String {
        let mut text = String::new();
        wait_until(&format!("a line in $OUT/{name}"), || {
            text = fs::read_to_string(self.out.join(name)).unwrap_or_default();
            text.ends_with('\n')
        });
        text.trim().to_owned()
    }

    /// Waits for the pid that a script writes with `echo $$ > $OUT/name`.
    #[track_caller]
    pub fn pid(&self, name: &str) -> u32 {
        self.wait_for(name).parse().expect("the file holds a pid")
    }

    /// Lets the steps that are `held_until(name)` go on.
    pub fn release(&self, name: &str) {
        self.write(self.out.join(name), "\n");
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("GALLEY_KEEP_SCRATCH").is_some() {
            self.temp.disable_cleanup(true);
            eprintln!("kept {}", self.dir.display());
        }
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let program = command.get_program();
    let args = command.get_args().collect::<Vec<_>>();
    assert!(
        output.status.success(),
        "{program:?} {args:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let text = String::from_utf8_lossy(&output.stdout);
    text.strip_suffix('\n').unwrap_or(&text).to_owned()
}
