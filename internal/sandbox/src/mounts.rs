//! The one list of files and folders that every back end lets in.

use std::io;
use std::path::{Component, Path, PathBuf};

use fs_err as fs;
use galley_contract::Error;

use crate::folder::{RunFolder, write_with_parents};
use crate::toolchains::{self, SYSTEM, Untrusted};
use crate::{Helper, Spec};

/// A package cache. It is kept only where its program is installed, because each mount takes time.
struct Cache {
    program: &'static str,
    /// Its path, both in the home and among the repository's caches.
    path: &'static str,
    is_folder: bool,
}

const fn cache(program: &'static str, path: &'static str, is_folder: bool) -> Cache {
    Cache {
        program,
        path,
        is_folder,
    }
}

const CACHES: [Cache; 9] = [
    cache("sh", ".cache", true),
    cache("cargo", ".cargo/registry", true),
    cache("cargo", ".cargo/git", true),
    // Runs that share cargo's registry must share its locks.
    cache("cargo", ".cargo/.package-cache", false),
    cache("cargo", ".cargo/.package-cache-mutate", false),
    cache("npm", ".npm", true),
    cache("go", "go/pkg/mod", true),
    cache("java", ".m2/repository", true),
    cache("dotnet", ".nuget/packages", true),
];

/// A path of the host, and where a sandbox with mounts of its own shows it.
#[derive(Debug, Clone)]
pub(crate) struct Mount {
    /// A real path.
    pub source: PathBuf,
    pub target: PathBuf,
    pub kind: Kind,
    /// Whether `target` is to be a symbolic link to `source`, which another mount shows.
    pub is_link: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Read,
    /// Writable files. A socket of the host that lies among them is not meant to be used.
    Write,
    /// Writable files and sockets.
    WriteAndConnect,
}

impl Mount {
    pub fn is_writable(&self) -> bool {
        self.kind != Kind::Read
    }

    fn is_in_place(&self) -> bool {
        self.source == self.target
    }
}

/// Lists the mounts for `spec`, with each folder before whatever lies in it.
pub(crate) fn plan(spec: &Spec, helper: &Helper, folder: &RunFolder) -> Result<Vec<Mount>, Error> {
    let worktree = fs::canonicalize(&spec.worktree)?;
    let mut list = List::default();
    list.add_in_place(SYSTEM.iter().map(|it| (it.into(), Kind::Read)).collect());
    list.add(&folder.tmp(), Path::new("/tmp"), Kind::WriteAndConnect);
    list.add(&folder.home(), spec.home(), Kind::WriteAndConnect);
    list.add(&folder.inbox(), &folder.inbox(), Kind::Read);
    list.add_worktree(spec, &worktree, folder)?;
    for mount in &spec.home_mounts {
        let target = within(spec.home(), &mount.inside)?;
        list.add(&mount.source, &target, write_if(mount.is_writable));
    }

    let untrusted = Untrusted::of(spec);
    let mut wanted = vec![(helper.program.clone(), Kind::Read)];
    let listed = [
        (&spec.write, Kind::WriteAndConnect),
        (&spec.read, Kind::Read),
    ];
    for (paths, kind) in listed {
        for path in paths {
            if !path.is_absolute() {
                let message = format!("a sandbox needs an absolute path, not {}", path.display());
                return Err(Error::invalid(message));
            }
            if !untrusted.lead_to(path) {
                wanted.push((path.clone(), kind));
            }
        }
    }
    wanted.extend(
        toolchains::find(spec)
            .into_iter()
            .map(|it| (it, Kind::Read)),
    );
    list.add_in_place(wanted);

    if let Some(caches) = &spec.caches {
        list.add_caches(caches, spec)?;
    }
    list.0.sort_by_key(|it| it.target.components().count());
    Ok(list.0)
}

#[derive(Default)]
struct List(Vec<Mount>);

impl List {
    /// Adds a mount if its source exists.
    fn add(&mut self, source: &Path, target: &Path, kind: Kind) {
        match source.canonicalize() {
            Ok(source) => self.0.push(Mount {
                source,
                target: target.to_owned(),
                kind,
                is_link: false,
            }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => tracing::warn!("the sandbox leaves out {}: {error}", source.display()),
        }
    }

    fn add_worktree(&mut self, spec: &Spec, real: &Path, folder: &RunFolder) -> Result<(), Error> {
        let link = real.join(".git");
        if link.is_symlink() {
            let message = format!("{} is a symbolic link", link.display());
            return Err(Error::conflict(message));
        }
        for target in both_names(&spec.worktree) {
            self.add(real, &target, write_if(spec.worktree_is_writable));
            self.add(&link, &target.join(".git"), Kind::Read);
        }
        let Some(git) = &spec.git else {
            return Ok(());
        };
        for target in both_names(&git.common) {
            self.add(&git.common, &target, Kind::Read);
        }
        if folder.git().exists() {
            for target in both_names(&git.own) {
                self.add(&folder.git(), &target, Kind::Write);
                let modules = git.own.join("modules");
                self.add(&modules, &target.join("modules"), Kind::Read);
            }
        }
        Ok(())
    }

    /// Shows paths under their own names, unless another mount already does.
    fn add_in_place(&mut self, wanted: Vec<(PathBuf, Kind)>) {
        let mut named = Vec::new();
        for (path, kind) in wanted {
            named.extend(both_names(&path).into_iter().map(|name| (name, kind)));
        }
        named.sort_by_key(|(path, _)| path.components().count());
        for (path, kind) in named {
            let above = self.0.iter().filter(|it| path.starts_with(&it.target));
            let nearest = above.max_by_key(|it| it.target.components().count());
            let is_shown = nearest.is_some_and(|mount| {
                let is_enough = kind == Kind::Read || mount.kind == kind;
                let is_link = path.canonicalize().is_ok_and(|real| real != path);
                let is_same_folder = mount.is_in_place()
                    || mount
                        .target
                        .canonicalize()
                        .is_ok_and(|it| it == mount.source);
                is_same_folder && (is_enough || is_link)
            });
            if is_shown {
                continue;
            }
            let holds_mount = self.0.iter().any(|it| it.target.starts_with(&path));
            self.add(&path, &path, kind);
            // A mount in a link's place would give `..` another meaning than it has on the host.
            if let Some(added) = self.0.last_mut().filter(|it| it.target == path) {
                added.is_link = !added.is_in_place() && !holds_mount;
            }
        }
    }

    fn add_caches(&mut self, caches: &Path, spec: &Spec) -> io::Result<()> {
        let home = spec.home();
        for cache in CACHES {
            let mut folders = std::env::split_paths(spec.variable("PATH").unwrap_or_default());
            if !folders.any(|folder| folder.join(cache.program).exists()) {
                continue;
            }
            let source = caches.join(cache.path);
            if cache.is_folder {
                fs::create_dir_all(&source)?;
            } else if !source.exists() {
                write_with_parents(&source, "")?;
            }
            let target = home.join(cache.path);
            // A mount point must never lie in a folder where an earlier run could leave a link.
            let holds_mount = self.0.iter().any(|it| it.target.starts_with(&target));
            let is_in_hosts_folder = self.0.iter().any(|it| {
                (it.is_in_place() || it.is_link)
                    && it.target.starts_with(home)
                    && target.starts_with(&it.target)
            });
            if !holds_mount && !is_in_hosts_folder {
                self.add(&source, &target, Kind::Write);
            }
        }
        Ok(())
    }
}

/// A path's real name, and the given one if that differs.
fn both_names(path: &Path) -> Vec<PathBuf> {
    let mut names: Vec<PathBuf> = path.canonicalize().into_iter().collect();
    let is_plain = path.components().all(|part| part != Component::ParentDir);
    if is_plain && names.first().is_some_and(|real| real != path) {
        names.push(path.to_owned());
    }
    names
}

fn write_if(is_writable: bool) -> Kind {
    if is_writable { Kind::Write } else { Kind::Read }
}

/// Joins a relative path to a home, and refuses one that would leave it.
fn within(home: &Path, inside: &Path) -> Result<PathBuf, Error> {
    let mut parts = inside.components();
    if inside.as_os_str().is_empty() || !parts.all(|part| matches!(part, Component::Normal(_))) {
        let message = format!("`{}` is not a path inside the home", inside.display());
        return Err(Error::invalid(message));
    }
    Ok(home.join(inside))
}

/// Writes the files that the new home starts with.
pub(crate) fn write_home_files(spec: &Spec, folder: &RunFolder) -> Result<(), Error> {
    for (inside, content) in &spec.home_files {
        write_with_parents(&within(&folder.home(), inside)?, content)?;
    }
    Ok(())
}

/// Gives the new home a link for each mount in it, for a back end that cannot mount.
pub(crate) fn link_into_home(mounts: &[Mount], home: &Path, folder: &RunFolder) -> io::Result<()> {
    let mut linked: Vec<&Path> = Vec::new();
    for mount in mounts {
        let Ok(inside) = mount.target.strip_prefix(home) else {
            continue;
        };
        let link = folder.home().join(inside);
        if link.exists() || linked.iter().any(|above| inside.starts_with(above)) {
            continue;
        }
        if let Some(parent) = link.parent() {
            fs::create_dir_all(parent)?;
        }
        fs::os::unix::fs::symlink(&mount.source, link)?;
        linked.push(inside);
    }
    Ok(())
}
