//! The user's git settings, read in one call.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::git::{Runner, fields};

/// Git's settings by key. Of several values for one key, the last is kept.
#[derive(Debug, Clone, Default)]
pub(crate) struct Config(BTreeMap<String, String>);

impl Config {
    pub fn read(runner: &Runner, folder: &Path) -> Result<Self> {
        let listing = runner
            .with_hooks(folder)
            .args(["config", "--list", "-z"])
            .run()?;
        Ok(Self::parse(&listing))
    }

    pub fn parse(listing: &[u8]) -> Self {
        let entries = fields(listing).map(String::from_utf8_lossy).map(|entry| {
            // A key with no value is git's way to write `true`.
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            (key.to_owned(), value.to_owned())
        });
        Self(entries.collect())
    }

    /// The value of `key`, unless it is empty. Section and variable names are in lower case.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        let value = self.get(key)?.to_ascii_lowercase();
        Some(!matches!(value.as_str(), "false" | "no" | "off" | "0"))
    }

    pub fn path(&self, key: &str) -> Option<PathBuf> {
        let value = self.get(key)?;
        Some(match value.strip_prefix("~/") {
            Some(rest) => std::env::home_dir()?.join(rest),
            None => value.into(),
        })
    }

    /// The file that `key` names, or else git's default: `name` among the user's own settings.
    pub fn users_file(&self, key: &str, name: &str) -> Option<PathBuf> {
        if let Some(named) = self.path(key) {
            return Some(named);
        }
        let settings = match std::env::var_os("XDG_CONFIG_HOME") {
            Some(folder) if !folder.is_empty() => PathBuf::from(folder),
            _ => std::env::home_dir()?.join(".config"),
        };
        Some(settings.join("git").join(name))
    }

    pub fn starting_with(&self, prefixes: &[&str]) -> Vec<(&String, &String)> {
        self.0
            .iter()
            .filter(|(key, _)| prefixes.iter().any(|prefix| key.starts_with(prefix)))
            .collect()
    }

    /// `(name, value)` for each `<section>.<name>.<variable>`.
    pub fn each<'a>(
        &'a self,
        section: &'a str,
        variable: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(key, value)| {
            let name = key
                .strip_prefix(section)?
                .strip_prefix('.')?
                .strip_suffix(variable)?
                .strip_suffix('.')?;
            Some((name, value.as_str()))
        })
    }
}
