//! Finding the compilers, interpreters and other tools that a run may read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Spec;
use crate::variables::NAMING_PATHS;

/// The folders of the system, which every sandbox can read if they exist.
#[cfg(not(target_os = "macos"))]
pub(crate) const SYSTEM: &[&str] = &[
    "/usr",
    "/etc",
    "/opt",
    "/sys",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/home/linuxbrew/.linuxbrew",
];

#[cfg(target_os = "macos")]
pub(crate) const SYSTEM: &[&str] = &[
    "/usr",
    "/opt",
    "/bin",
    "/sbin",
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Applications/Xcode.app",
    "/private/etc",
    "/private/var/db/timezone",
    "/private/var/select",
    "/nix/store",
];

/// Toolchains and git's settings, relative to the home. No file of logins is among them.
const IN_HOME: &[&str] = &[
    ".rustup",
    ".cargo/bin",
    ".nvm",
    ".volta",
    ".pyenv",
    ".rbenv",
    ".asdf",
    ".sdkman",
    ".tool-versions",
    ".local/lib",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/mise",
    ".local/share/claude",
    ".gitconfig",
    ".config/git/config",
    ".config/git/ignore",
    ".config/git/attributes",
];

/// Folders of the home that hold logins or other programs' data beside any tools.
const MIXED: &[&str] = &[".cargo", ".local/share", ".config", ".cache"];

/// The paths to make readable. Some may not exist.
pub(crate) fn find(spec: &Spec) -> Vec<PathBuf> {
    let finder = Finder::new(spec);
    let mut found: Vec<PathBuf> = IN_HOME.iter().map(|path| spec.home().join(path)).collect();
    let named = NAMING_PATHS.iter().filter_map(|name| spec.variable(name));
    found.extend(named.map(PathBuf::from));
    let on_path = std::env::split_paths(spec.variable("PATH").unwrap_or_default());
    for folder in on_path.chain(spec.tool_folders.iter().cloned()) {
        // The links in a distribution's own folders stay within the system, and there are many.
        let is_distribution = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"]
            .iter()
            .any(|system| folder == Path::new(system));
        if is_distribution || !finder.may_show(&folder) || finder.untrusted.hold(&folder) {
            continue;
        }
        let programs = linked_from(&folder);
        found.extend(programs.iter().filter_map(|it| finder.package_of(it)));
        // These programs need what lies beside their folder, as pyenv's shims need its versions.
        if folder.with_file_name("pyvenv.cfg").is_file()
            || folder.ends_with("shims")
            || is_installation(&folder)
        {
            found.extend(folder.parent().map(Path::to_owned));
        }
        found.push(folder);
    }
    for program in &spec.programs {
        if finder.may_show(program) {
            found.extend(finder.package_of(program));
            found.push(program.clone());
        }
    }
    found.sort();
    found.dedup();
    found.retain(|path| !is_system(path) && finder.may_show(path));
    found
}

pub(crate) fn may_show(spec: &Spec, path: &Path) -> bool {
    Finder::new(spec).may_show(path)
}

/// Whether `folder` is the `bin` of an installed package. A project's own has no `lib` beside it,
/// or has a `.git`.
fn is_installation(folder: &Path) -> bool {
    folder.ends_with("bin")
        && folder.with_file_name("lib").is_dir()
        && !folder.with_file_name(".git").exists()
}

/// Whether `path` is really in `/usr`, as most packages are, and so needs no further thought.
fn is_system(path: &Path) -> bool {
    path.starts_with("/usr") && path.canonicalize().is_ok_and(|real| real == path)
}

struct Finder {
    untrusted: Untrusted,
    /// Real paths that no toolchain may contain.
    private: Vec<PathBuf>,
}

impl Finder {
    fn new(spec: &Spec) -> Self {
        let mut private = vec![spec.home().to_owned(), "/tmp".into(), "/run".into()];
        private.extend(MIXED.iter().map(|folder| spec.home().join(folder)));
        private.extend([spec.worktree.clone(), spec.scratch.clone()]);
        private.extend(spec.git.iter().map(|git| git.common.clone()));
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        Self {
            untrusted: Untrusted::of(spec),
            private: private.into_iter().map(real).collect(),
        }
    }

    fn may_show(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else {
            return false;
        };
        path.is_absolute()
            && !self.private.iter().any(|it| it.starts_with(&real))
            && !self.untrusted.lead_to(path)
    }

    /// The folder that `program` was installed with, or else the file itself.
    fn package_of(&self, program: &Path) -> Option<PathBuf> {
        let real = program.canonicalize().ok()?;
        if !real.is_file() {
            return None;
        }
        let modules = real.ancestors().filter(|it| it.ends_with("node_modules"));
        let folder = real.parent()?;
        let package = match modules.last() {
            Some(modules) => modules,
            None if is_installation(folder) => folder.parent()?,
            None => &real,
        };
        let shown = if is_system(package) || self.may_show(package) {
            package
        } else {
            &real
        };
        Some(shown.to_owned())
    }
}

/// The folders in which an earlier run could have left a link to anywhere.
pub(crate) struct Untrusted(Vec<PathBuf>);

impl Untrusted {
    pub fn of(spec: &Spec) -> Self {
        let writable = spec.write.iter().chain([&spec.worktree]);
        Self(writable.filter_map(|it| it.canonicalize().ok()).collect())
    }

    /// Whether the way to `path` leads through one of the folders.
    pub fn lead_to(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|step| self.hold(step))
    }

    fn hold(&self, path: &Path) -> bool {
        let real = path.canonicalize();
        real.is_ok_and(|real| self.0.iter().any(|folder| real.starts_with(folder)))
    }
}

/// What the symbolic links in a folder point at, unless that is in the same folder.
fn linked_from(folder: &Path) -> BTreeSet<PathBuf> {
    let mut targets = BTreeSet::new();
    // A folder that cannot be listed, or a link that cannot be read, is of no use to a run either.
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            targets.extend(std::fs::read_link(entry.path()).map(|it| folder.join(it)));
        }
    }
    targets.retain(|target| target.parent() != Some(folder));
    targets
}
