//! Node: the package manager, and the scripts of one package or of a workspace.

use std::path::Path;

use galley_contract::OrLog;
use serde_json::Value;

use super::rewrites::Scripts;
use super::{Files, Project, quoted};

/// Each manager, with a lockfile of its own and the command that installs exactly that.
const MANAGERS: [(&str, &str, &str); 5] = [
    ("pnpm", "pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn", "yarn.lock", "yarn install --frozen-lockfile"),
    ("bun", "bun.lock", "bun install --frozen-lockfile"),
    ("bun", "bun.lockb", "bun install --frozen-lockfile"),
    ("npm", "package-lock.json", "npm ci"),
];
/// Each check, with the scripts that could serve for it, the best first.
const CHECKS: [(&str, &[&str]); 4] = [
    ("tests", &["test", "test:ci"]),
    ("lint", &["lint", "lint:check", "lint:ci", "check:lint"]),
    ("typecheck", &["typecheck"]),
    ("type-check", &["type-check"]),
];
/// These wait for changes unless they think that they run in CI.
const WATCHERS: [&str; 3] = ["react-scripts", "craco", "vitest"];
/// What the failing `test` script of a new package says.
const PLACEHOLDER: &str = "no test specified";
const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";

/// One `package.json`.
pub(super) struct Package {
    /// It is empty for the top of the repository.
    pub folder: String,
    manifest: Value,
}

impl Package {
    /// The package at the top, and the tracked ones in folders that are not test data.
    pub fn read_all(files: &Files) -> Vec<Self> {
        let is_data = |part: &str| part == "node_modules" || part.contains("fixture");
        let tracked = files.tracked.iter();
        let folders = tracked
            .filter_map(|path| path.strip_suffix("/package.json"))
            .filter(|folder| !folder.split('/').any(is_data));
        let mut packages = Vec::new();
        for folder in std::iter::once("").chain(folders) {
            let text = files.read(&Path::new(folder).join("package.json").to_string_lossy());
            if !text.is_empty()
                && let Some(manifest) = serde_json::from_str(&text).or_log("read a package.json")
            {
                let folder = folder.to_owned();
                packages.push(Self { folder, manifest });
            }
        }
        packages
    }

    /// The scripts that a runner with these arguments may start, with their `pre` and `post`.
    pub fn lines_run_by(&self, arguments: &[&str]) -> Vec<String> {
        let mut lines = Vec::new();
        let scripts = self.manifest["scripts"].as_object().into_iter().flatten();
        for (name, line) in scripts.filter_map(|(name, line)| Some((name, line.as_str()?))) {
            let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
            for (index, argument) in arguments.iter().enumerate() {
                if selects(argument, name) {
                    // A runner hands the flags that follow on to the script.
                    let rest = &arguments[index + 1..];
                    let flags = rest.iter().filter(|word| word.starts_with('-'));
                    let words: Vec<&str> = [line].iter().chain(flags).copied().collect();
                    lines.push(words.join(" "));
                } else if hooked.is_some_and(|hooked| selects(argument, hooked)) {
                    lines.push(line.to_owned());
                }
            }
        }
        lines
    }

    fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    fn has_placeholder(&self, name: &str) -> bool {
        self.script(name)
            .is_some_and(|line| line.contains(PLACEHOLDER))
    }

    fn can_run(&self, name: &str) -> bool {
        self.script(name).is_some() && !self.has_placeholder(name)
    }

    fn dependencies(&self) -> impl Iterator<Item = &String> {
        let lists = ["dependencies", "devDependencies"].into_iter();
        let lists = lists.filter_map(|key| self.manifest[key].as_object());
        lists.flat_map(|list| list.keys())
    }

    /// Whether those who import it get a file that only its `build` script makes.
    fn is_built(&self, files: &Files) -> bool {
        let mut entries = vec![&self.manifest["main"], &self.manifest["exports"]];
        let mut lacks_an_entry = false;
        while let Some(entry) = entries.pop() {
            if let Some(conditions) = entry.as_object() {
                entries.extend(conditions.values());
            } else if let Some(file) = entry.as_str() {
                let path = format!("{}/{}", self.folder, file.trim_start_matches("./"));
                lacks_an_entry |= !path.contains('*') && !files.tracked.contains(&path);
            }
        }
        lacks_an_entry && self.can_run("build")
    }
}

/// Whether a runner's argument, such as `lint`, `lint:*`, `npm:lint` or `/^lint:/`, names `script`.
fn selects(argument: &str, script: &str) -> bool {
    let mut pattern = argument;
    for prefix in ["npm:", "pnpm:", "yarn:", "bun:"] {
        pattern = pattern.strip_prefix(prefix).unwrap_or(pattern);
    }
    if let Some(expression) = pattern.strip_prefix('/') {
        let mut literal = expression.trim_start_matches('^').split(['.', '/', '$']);
        return script.starts_with(literal.next().unwrap_or_default());
    }
    match pattern.split_once('*') {
        Some((start, _)) => !start.is_empty() && script.starts_with(start),
        None => pattern == script,
    }
}

/// The package at the top, its manager, and the other packages of its workspace.
struct Workspace<'a> {
    manager: &'static str,
    top: &'a Package,
    members: &'a [Package],
}

impl Workspace<'_> {
    /// The command that runs `script` at the top, or else in each member that has it.
    fn command(&self, script: &str) -> Option<String> {
        let manager = self.manager;
        if self.top.can_run(script) {
            return Some(if script == "test" && manager != "bun" {
                format!("{manager} test")
            } else {
                format!("{manager} run {script}")
            });
        }
        self.command_in_members(script)
    }

    fn command_in_members(&self, script: &str) -> Option<String> {
        if !self.members.iter().any(|member| member.can_run(script)) {
            return None;
        }
        match self.manager {
            "pnpm" => {
                let mut command = "pnpm -r".to_owned();
                for member in self.members {
                    if member.has_placeholder(script) {
                        let filter = quoted(&format!("!./{}", member.folder));
                        command += &format!(" --filter {filter}");
                    }
                }
                Some(format!("{command} run {script}"))
            }
            "npm" => Some(format!("npm run {script} --workspaces --if-present")),
            _ => None,
        }
    }

    /// The command that builds the members, if one imports what another builds. It belongs to a
    /// check and not to set-up, since the change under test has to be built too.
    fn build(&self, files: &Files) -> Option<String> {
        let is_imported = |package: &Package| {
            let mut imported = self.members.iter().flat_map(Package::dependencies);
            imported.any(|name| package.manifest["name"] == **name)
        };
        let needs_build = |member: &Package| member.is_built(files) && is_imported(member);
        if !self.members.iter().any(needs_build) {
            return None;
        }
        self.command("build")
    }

    /// Whether the scripts called `names` at the top see to the build themselves.
    fn builds_itself(&self, names: &[&str]) -> bool {
        let builders = ["build", "turbo", "nx "];
        let lines = self.top.lines_run_by(names);
        lines
            .iter()
            .any(|line| builders.iter().any(|word| line.contains(word)))
    }

    fn watches(&self, script: &str) -> bool {
        let packages = std::iter::once(self.top).chain(self.members);
        let mut lines = packages.filter_map(|package| package.script(script));
        lines.any(|line| WATCHERS.iter().any(|runner| line.contains(runner)))
    }
}

impl Project {
    pub(super) fn node(&mut self, files: &Files, scripts: &Scripts) {
        let Some((top, others)) = scripts.packages.split_first() else {
            return;
        };
        if !top.folder.is_empty() {
            return;
        }
        let is_workspace = files.has(PNPM_WORKSPACE) || !top.manifest["workspaces"].is_null();
        let manager = manager(top, files);
        let workspace = Workspace {
            manager,
            top,
            members: if is_workspace { others } else { &[] },
        };
        self.toolchains.push(manager);

        // A worktree gets only the lockfile that is committed.
        let locked = MANAGERS
            .into_iter()
            .find(|(name, lockfile, _)| *name == manager && files.tracked.contains(*lockfile));
        if let Some((.., install)) = locked {
            self.setup.push(install.into());
        } else if is_workspace || top.dependencies().next().is_some() {
            self.setup.push(format!("{manager} install"));
        }

        let build = self.first_read_only(workspace.build(files), scripts);
        for (id, names) in CHECKS {
            let commands = names.iter().filter_map(|name| workspace.command(name));
            let Some(mut command) = self.first_read_only(commands, scripts) else {
                continue;
            };
            if id == "tests" && workspace.watches("test") {
                command = format!("CI=true {command}");
            }
            if let Some(build) = &build
                && id != "lint"
                && !workspace.builds_itself(names)
            {
                command = format!("{build} && {command}");
            }
            self.check(id, command, true);
        }
    }
}

fn manager(top: &Package, files: &Files) -> &'static str {
    let declared = top.manifest["packageManager"].as_str().unwrap_or_default();
    let declared = declared.split('@').next().unwrap_or_default();
    let named = MANAGERS.iter().find(|(name, ..)| *name == declared);
    let locked = MANAGERS.iter().find(|(_, lockfile, _)| files.has(lockfile));
    match named.or(locked) {
        Some((name, ..)) => name,
        None if files.has(PNPM_WORKSPACE) => "pnpm",
        None => "npm",
    }
}
