//! The user's three repositories, and the user's own work in them.

use std::path::PathBuf;

use crate::machine::Machine;
use crate::services::Services;

/// The subject of every commit that the user makes.
pub const USERS_SUBJECT: &str = "The user's own work";

const SET_UP: &str = "setup: {commands: ['mkdir -p deps && seq 1000 > deps/library']}";
/// The check fails if what set-up wrote was lost, and writes something itself.
const REQUIRED_CHECK: &str = "required_checks: [{id: build, preferred_commands: \
    ['seq 1000 | cmp - deps/library && mkdir -p build && seq 5000 > build/program']}]";

/// A repository, named after what its profiles ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repository {
    /// No profile.
    Plain,
    /// A set-up, and a required check that needs it.
    Built,
    /// A pull request for each task.
    Published,
}

impl Repository {
    pub const ALL: [Self; 3] = [Self::Plain, Self::Built, Self::Published];

    pub fn path(self, machine: &Machine) -> PathBuf {
        machine
            .scratch
            .repo
            .join(format!("{self:?}").to_lowercase())
    }

    pub fn create(self, machine: &Machine, services: &Services) {
        let own = match self {
            Self::Plain => "echo nobody > owner.txt".to_owned(),
            Self::Built => format!(
                r#"echo nobody > owner.txt
                printf 'deps/\nbuild/\n' > .gitignore
                echo "{SET_UP}" > .galley/environment.yaml
                echo "{REQUIRED_CHECK}" > .galley/quality.yaml"#
            ),
            Self::Published => format!(
                "echo 'pr: {{enabled: true, base: main}}' > .galley/environment.yaml
                git remote add origin {remote}
                git config url.{server}.insteadOf {remote}",
                remote = services.forge.remote_url(),
                server = services.git_url,
            ),
        };
        let script = format!(
            r#"git init --quiet '{path}'
            cd '{path}'
            mkdir .galley src
            for number in 1 2 3 4 5 6 7 8; do seq "$number" 2000 > "src/$number.txt"; done
            {own}
            git add --all
            git commit --quiet --message "{USERS_SUBJECT}""#,
            path = self.path(machine).display(),
        );
        machine.sh(&machine.scratch.repo, &script).unwrap();
        if self == Self::Published {
            self.sh(machine, "git push --quiet origin main").unwrap();
        }
    }

    pub fn sh(self, machine: &Machine, script: &str) -> Result<String, String> {
        machine.sh(&self.path(machine), script)
    }

    /// Checks the repository, fetches and commits, as the user would in the morning.
    pub fn use_as_the_user(self, machine: &Machine, services: &Services) -> Result<(), String> {
        // Git only warns of some damage, such as a broken ref.
        let script = format!(
            r#"silently() {{ said=$("$@" 2>&1 > /dev/null) && [ -z "$said" ] ||
                {{ echo "$*: $said"; return 1; }}; }}
            git fsck --strict --no-dangling
            silently git branch --all --verbose
            silently git worktree list
            silently git fetch --quiet --no-auto-gc '{server}' +main:refs/remotes/origin/main
            git status --porcelain | cmp - /dev/null
            echo more >> diary.txt
            git add diary.txt
            silently git -c maintenance.auto=false commit --quiet --message "{USERS_SUBJECT}""#,
            server = services.steady_git_url,
        );
        self.sh(machine, &script).map(drop)
    }
}
