//! Git's config at every level, in a form that holds no secret.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::ByteSlice;
use galley_contract::{digest, one_line};
use galley_process::mask_credentials;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::git::fields;
use crate::worktree::Worktree;
use crate::{Repo, Result};

/// The level of the config that only the task's own worktree reads.
const OWN_LEVEL: &str = "task";

const MASK: &str = "***";
const MAX_SHOWN: usize = 200;

/// A variable whose name ends in one of these has a secret for its value.
const SECRET_ENDINGS: [&str; 7] = ["pass", "passwd", "passphrase", "pwd", "auth", "key", "pat"];

/// One line of git's config.
pub(super) struct Entry {
    /// This is `system`, `global`, `local`, `worktree` or [`OWN_LEVEL`].
    pub level: String,
    pub file: PathBuf,
    pub key: String,
    pub value: String,
}

impl Entry {
    pub fn is_own(&self) -> bool {
        self.level == OWN_LEVEL
    }
}

/// All the values of one key at one level.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Setting {
    level: String,
    /// The key and the values are as they may be shown.
    key: String,
    values: Vec<String>,
    /// This tells a change that the masking hides.
    digest: String,
}

/// Each setting under its level and the digest of its key.
pub(super) type Settings = BTreeMap<String, Setting>;

impl Repo {
    /// The config that the user's checkout reads, or else the one in `file`, in git's order.
    pub(super) fn config_entries(&self, file: Option<PathBuf>) -> Result<Vec<Entry>> {
        let mut git = self.git().args(["config", "--list", "-z", "--includes"]);
        if let Some(file) = &file {
            git = git.arg("--file").arg(file);
        }
        let listing = git.args(["--show-scope", "--show-origin"]).run()?;
        let fields: Vec<&[u8]> = fields(&listing).collect();
        let mut entries = Vec::new();
        for [level, origin, line] in fields.as_chunks().0 {
            // Any other origin is Galley's own command line.
            let Some(origin) = origin.strip_prefix(b"file:") else {
                continue;
            };
            let line = line.to_str_lossy();
            let (key, value) = line.split_once('\n').unwrap_or((&line, "true"));
            entries.push(Entry {
                level: match file {
                    Some(_) => OWN_LEVEL.to_owned(),
                    None => level.to_str_lossy().into_owned(),
                },
                file: self.root().join(OsStr::from_bytes(origin)),
                key: key.to_owned(),
                value: value.to_owned(),
            });
        }
        Ok(entries)
    }
}

impl Worktree {
    /// The user's config, and then what this worktree adds to it.
    pub(super) fn config_entries(&self) -> Result<Vec<Entry>> {
        let mut entries = self.repo.config_entries(None)?;
        let own = self.state.admin.join("config.worktree");
        if own.is_file() {
            entries.extend(self.repo.config_entries(Some(own))?);
        }
        Ok(entries)
    }
}

/// The settings that hold when `entries` are read in order.
pub(super) fn in_effect<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Config {
    let lines = entries.into_iter();
    let listing: String = lines
        .flat_map(|entry| [&entry.key, "\n", &entry.value, "\0"])
        .collect();
    Config::parse(listing.as_bytes())
}

pub(super) fn masked(entries: &[Entry]) -> Settings {
    let mut settings = Settings::new();
    for entry in entries {
        let name = format!("{} {}", entry.level, digest(&entry.key));
        let setting = settings.entry(name).or_default();
        setting.level.clone_from(&entry.level);
        setting.key = mask(&entry.key);
        setting.values.push(mask_value(&entry.key, &entry.value));
        setting.digest = digest(format!("{}{}", setting.digest, entry.value));
    }
    settings
}

fn mask_value(key: &str, value: &str) -> String {
    let section = key.split('.').next().unwrap_or_default();
    let variable = key.rsplit('.').next().unwrap_or_default();
    let probe = format!("{section}.{variable}=");
    let is_secret = mask_credentials(probe.as_ref()) != probe
        || variable != "signingkey" && SECRET_ENDINGS.iter().any(|end| variable.ends_with(end));
    if is_secret {
        MASK.to_owned()
    } else {
        mask(value)
    }
}

/// `text` on one line, without the credentials of a URL, a proxy or a command, or a known token.
fn mask(text: &str) -> String {
    let text = galley_review::redact(text);
    let words = text.split(' ').map(|word| match word.rsplit_once('@') {
        // A proxy is often written as `name:password@host`, with no scheme.
        Some((login, host)) if login.contains(':') && !login.contains("://") => {
            format!("{MASK}@{host}")
        }
        _ => word.to_owned(),
    });
    let text = words.collect::<Vec<_>>().join(" ");
    one_line(&mask_credentials(text.as_ref()), MAX_SHOWN)
}

/// A sentence for each setting that differs.
pub(super) fn changes(before: &Settings, now: &Settings) -> Vec<String> {
    let shown = |setting: &Setting| format!("`{}`", setting.values.join("`, `"));
    let names: BTreeSet<&String> = before.keys().chain(now.keys()).collect();
    let mut sentences = Vec::new();
    for name in names {
        let (setting, change) = match (before.get(name), now.get(name)) {
            (Some(old), Some(new)) if old.digest != new.digest => (
                old,
                format!("changed from {} to {}", shown(old), shown(new)),
            ),
            (Some(old), None) => (old, format!("was removed; it was {}", shown(old))),
            (None, Some(new)) => (new, format!("was set to {}; it was not set", shown(new))),
            _ => continue,
        };
        let place = place(&setting.level);
        sentences.push(format!("In {place}, {} {change}.", setting.key));
    }
    sentences
}

/// What a person would call the config of `level`.
pub(super) fn place(level: &str) -> String {
    match level {
        "local" => "the repository's .git/config".to_owned(),
        "worktree" => "the git config of your checkout".to_owned(),
        OWN_LEVEL => "the git config of the task's worktree".to_owned(),
        level => format!("git's {level} config"),
    }
}
