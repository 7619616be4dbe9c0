//! Finding and reading a repository's profiles.

use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_config::{
    DaemonConfig, Diagnostic, Document, Environment, Format, Profiles, Quality, Report,
};
use galley_contract::{CommitId, Error, OrLog, SetupCommand, TreeId};
use galley_store::{Root, repo_key, write_atomic};
use galley_vcs::Repo;
use serde::Serialize;

use crate::Result;

pub(crate) const QUALITY: &str = "quality.yaml";
pub(crate) const ENVIRONMENT: &str = "environment.yaml";

/// Where a repository's profiles in the root are, or would be.
#[derive(Debug, Clone, Serialize)]
pub struct ProfileFiles {
    pub repo: PathBuf,
    pub repo_key: String,
    pub quality_profile_file: PathBuf,
    pub quality_exists: bool,
    pub environment_profile_file: PathBuf,
    pub environment_exists: bool,
}

impl ProfileFiles {
    pub(crate) fn of(root: &Root, repo: &Path) -> Self {
        let quality = root.profiles(repo).join(QUALITY);
        let environment = root.profiles(repo).join(ENVIRONMENT);
        Self {
            repo: repo.to_owned(),
            repo_key: repo_key(repo),
            quality_exists: quality.exists(),
            quality_profile_file: quality,
            environment_exists: environment.exists(),
            environment_profile_file: environment,
        }
    }
}

/// Which format a file of settings has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProfileKind {
    Quality,
    Environment,
    /// daemon.yaml, which is checked like a profile.
    Daemon,
}

impl ProfileKind {
    const NAMED: [(&str, Self); 3] = [
        ("quality", Self::Quality),
        ("environment", Self::Environment),
        ("daemon", Self::Daemon),
    ];

    /// The kind that a file's name mentions.
    pub fn from_name(file: &Path) -> Option<Self> {
        let name = file.file_name()?.to_string_lossy().to_lowercase();
        Self::NAMED
            .into_iter()
            .find(|(word, _)| name.contains(word))
            .map(|(_, kind)| kind)
    }
}

pub(crate) fn validate(
    root: &Root,
    config: &DaemonConfig,
    file: &Path,
    kind: Option<ProfileKind>,
) -> Report {
    let read_as = |kind| match kind {
        ProfileKind::Quality => Document::<Quality>::read(file).report,
        ProfileKind::Daemon => Document::<DaemonConfig>::read(file).report,
        ProfileKind::Environment => {
            let mut document = Document::<Environment>::read(file);
            add_faults(&mut document, |profile| profile.unknown_agents(config));
            if is_shared(root, file) {
                add_faults(&mut document, Environment::shared_profile_faults);
            }
            document.report
        }
    };
    if let Some(kind) = kind.or_else(|| ProfileKind::from_name(file)) {
        return read_as(kind);
    }
    let reports = ProfileKind::NAMED
        .into_iter()
        .map(|(_, kind)| read_as(kind));
    reports
        .min_by_key(|report| report.errors.len())
        .unwrap_or_default()
}

/// Whether `file` is a repository's own profile. The root is usually called `.galley` too.
fn is_shared(root: &Root, file: &Path) -> bool {
    let file = std::path::absolute(file).unwrap_or_default();
    file.parent()
        .is_some_and(|folder| folder.ends_with(".galley") && folder != root.path())
}

fn add_faults<T: Format>(document: &mut Document<T>, find: impl Fn(&T) -> Vec<Diagnostic>) {
    for fault in document.value.as_ref().map(find).unwrap_or_default() {
        document.error(&fault.path, fault.message, fault.fix);
    }
}

/// Gives a renamed repository the root's profiles of its old name, unless it has its own by now.
/// They go by path, so its tasks would otherwise lose their checks and forbidden paths.
pub(crate) fn follow_repository(root: &Root, old: &Path, new: &Path) -> Result {
    for name in [QUALITY, ENVIRONMENT] {
        let from = root.profiles(old).join(name);
        let to = root.profiles(new).join(name);
        if from.exists() && !to.exists() {
            write_atomic(&to, &fs::read(from)?)?;
        }
    }
    Ok(())
}

/// The root's profiles, then those in `.galley/` at `base`, with the faults of them all.
pub(crate) fn read(
    root: &Root,
    repo: &Repo,
    base: Option<&CommitId>,
) -> Result<(Profiles, Report)> {
    let tree = base.map(|base| repo.objects()?.tree_of(base)).transpose()?;
    let mut report = Report::default();
    let quality = layers(
        root,
        repo,
        tree.as_ref(),
        QUALITY,
        |_| Vec::new(),
        &mut report,
    )?;
    let environment = layers(
        root,
        repo,
        tree.as_ref(),
        ENVIRONMENT,
        Environment::shared_profile_faults,
        &mut report,
    )?;
    Ok((
        Profiles {
            quality,
            environment,
        },
        report,
    ))
}

/// The profiles that apply at the commit that the user has checked out.
pub(crate) fn at_head(root: &Root, repo: &Repo) -> Result<Profiles> {
    Ok(read(root, repo, repo.resolve("HEAD")?.as_ref())?.0)
}

/// The content of each profile in `.galley/` at `commit`. One that git has collected has none.
pub(crate) fn committed(repo: &Repo, commit: &CommitId) -> Result<Vec<Vec<u8>>> {
    let Some(tree) = repo
        .objects()?
        .tree_of(commit)
        .or_log("read an earlier base")
    else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    for name in [QUALITY, ENVIRONMENT] {
        found.extend(committed_file(repo, &tree, name)?);
    }
    Ok(found)
}

fn committed_file(repo: &Repo, tree: &TreeId, name: &str) -> Result<Option<Vec<u8>>> {
    let Ok(path) = format!(".galley/{name}").parse() else {
        return Ok(None);
    };
    Ok(repo.objects()?.file(tree, &path)?)
}

/// A linked worktree with no profile of its own uses the main checkout's.
pub(crate) fn file_in_root(root: &Root, repo: &Repo, name: &str) -> Option<PathBuf> {
    let files = [repo.root(), repo.main_root()].map(|top| root.profiles(top).join(name));
    files.into_iter().find(|file| file.exists())
}

/// `shared_faults` finds what only the root's profile may say.
fn layers<T: Format>(
    root: &Root,
    repo: &Repo,
    base: Option<&TreeId>,
    name: &str,
    shared_faults: impl Fn(&T) -> Vec<Diagnostic>,
    report: &mut Report,
) -> Result<Vec<T>> {
    let mut documents: Vec<Document<T>> = Vec::new();
    documents.extend(file_in_root(root, repo, name).map(|file| Document::read(&file)));
    let committed = base
        .map(|tree| committed_file(repo, tree, name))
        .transpose()?
        .flatten();
    let on_disk = repo.root().join(".galley").join(name);
    if let Some(content) = &committed {
        let mut shared = Document::parse(&on_disk, content);
        add_faults(&mut shared, shared_faults);
        documents.push(shared);
    }
    if on_disk.is_file() && differs(&on_disk, committed) {
        let mut uncommitted = Document::<T>::read(&on_disk);
        uncommitted.report = Report::default();
        let message = format!(
            ".galley/{name} is not committed like this at the task's base, so what you see here \
             has no effect"
        );
        let fix =
            "Commit it on that branch, or move it to the root; `galley profile resolve` says where";
        uncommitted.warn("", message, fix);
        report.extend(uncommitted.report);
    }
    let mut layers = Vec::new();
    for document in documents {
        report.extend(document.report);
        layers.extend(document.value);
    }
    Ok(layers)
}

/// Whether a file is not what was committed, apart from its line ends.
fn differs(file: &Path, committed: Option<Vec<u8>>) -> bool {
    let without_returns = |mut content: Vec<u8>| {
        content.retain(|&byte| byte != b'\r');
        content
    };
    fs::read(file).or_log("read a profile").map(without_returns) != committed.map(without_returns)
}

/// Puts a proven plan in the root's environment profile, in place of its `setup` section.
///
/// The rest of the file stays, comments included. If that cannot be made sure of, so does all of it.
pub(crate) fn save_setup_plan(root: &Root, repo: &Repo, plan: &[SetupCommand]) -> Result<PathBuf> {
    let _lock = root.lock("profiles")?;
    // A new file would hide the one in effect, with its forbidden paths; and a link should stay one.
    let in_effect = file_in_root(root, repo, ENVIRONMENT)
        .map(fs::canonicalize)
        .transpose()?;
    let old = in_effect
        .as_ref()
        .map(fs::read)
        .transpose()?
        .unwrap_or_default();
    let file = in_effect.unwrap_or_else(|| root.profiles(repo.root()).join(ENVIRONMENT));
    let new = with_setup(&galley_contract::decode_text(&old).text, plan);
    let without_setup = |content: &[u8]| {
        let profile = Document::<Environment>::parse(&file, content)
            .finish()
            .ok()?;
        Some(Environment {
            setup: Default::default(),
            ..profile
        })
    };
    let rest = without_setup(new.as_bytes());
    if rest.is_none() || rest != without_setup(&old) {
        let file = file.display();
        return Err(Error::needs_user(format!(
            "{file} has a layout that Galley does not edit"
        )));
    }
    if !old.is_empty() {
        write_atomic(&file.with_extension("yaml.before-discovery"), &old)?;
    }
    write_atomic(&file, new.as_bytes())?;
    Ok(file)
}

fn with_setup(profile: &str, plan: &[SetupCommand]) -> String {
    let mut section = Some(setup_section(plan));
    let mut is_in_setup = false;
    let mut new = String::new();
    for line in profile.lines() {
        if line.starts_with(|first: char| first.is_alphanumeric() || first == '"') {
            let key = line
                .split(':')
                .next()
                .unwrap_or_default()
                .trim_matches([' ', '"']);
            is_in_setup = key.eq_ignore_ascii_case("setup");
            if is_in_setup {
                new.extend(section.take());
            }
        }
        if !is_in_setup || line.is_empty() || line.starts_with('#') {
            new.extend([line, "\n"]);
        }
    }
    new + &section.unwrap_or_default()
}

fn setup_section(plan: &[SetupCommand]) -> String {
    // With no commands at all, the agent would be paid to look again for every task.
    let nothing = [SetupCommand {
        run: "true".into(),
        why: Some("Nothing needs setting up".into()),
        services: false,
    }];
    let mut section =
        "setup:\n  discover: true\n  # Found by an agent, and then run by Galley.\n  commands:\n"
            .to_owned();
    for command in if plan.is_empty() { &nothing } else { plan } {
        section += &format!("    - {}\n", serde_json::json!(command));
    }
    section
}
