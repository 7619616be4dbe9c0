//! What holds work back across restarts: pauses, the day's spending and a full disk.

use std::collections::BTreeMap;

use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{Stored, Usage, slug};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{Entry, Error, Journal, Result, Root, disk, read_versioned, write_versioned};

/// With fewer bytes free than this, no step can keep its evidence.
const MIN_FREE_BYTES: u64 = 1 << 20;

/// With fewer inodes free than this, no step can make its files.
const MIN_FREE_INODES: u64 = 64;

/// Whether the disk that holds `path` has run out of space or of inodes.
pub fn is_full(path: &Path) -> bool {
    let Ok(disk) = rustix::fs::statvfs(path) else {
        return false;
    };
    let is_root = rustix::process::geteuid().is_root();
    let blocks = if is_root { disk.f_bfree } else { disk.f_bavail };
    let inodes = if is_root { disk.f_ffree } else { disk.f_favail };
    // Some file systems report no size, or no inodes, at all.
    (disk.f_blocks > 0 && blocks.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES)
        || (disk.f_files > 0 && inodes < MIN_FREE_INODES)
}

/// A provider that refused work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProviderPause {
    pub provider: String,
    /// When to try it again.
    pub until: Timestamp,
    /// What happened, and how to mend it.
    pub reason: String,
    /// Waiting will not help: a login or a bill needs seeing to.
    pub needs_person: bool,
    /// Refusals in a row, for the backoff.
    pub strikes: u32,
    /// Whether it could not be reached at all, so that a starting daemon tries it at once.
    #[serde(default)]
    pub outage: bool,
}

impl Stored for ProviderPause {
    const VERSION: u32 = 1;
}

impl ProviderPause {
    /// An unnamed command is known only by a digest, which would tell the user nothing.
    pub fn name(&self) -> &str {
        if self.provider.starts_with("command-") {
            "a command agent"
        } else {
            &self.provider
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Charge {
    run: String,
    usage: Usage,
}

impl Stored for Charge {
    const VERSION: u32 = 1;
}

impl Root {
    pub fn is_paused(&self) -> bool {
        self.pause_file().exists()
    }

    /// Whether the disk that holds the root is full.
    pub fn is_full(&self) -> bool {
        is_full(self.path())
    }

    pub fn set_paused(&self, paused: bool) -> Result<()> {
        let file = self.pause_file();
        if paused {
            Ok(fs::write(&file, "")?)
        } else {
            disk::remove_if_present(&file)
        }
    }

    /// The provider's last pause, even one that has run out.
    ///
    /// A damaged one counts as none, since the next refusal replaces it.
    pub fn last_pause(&self, provider: &str) -> Result<Option<ProviderPause>> {
        match read_versioned(&self.provider_file(provider)) {
            Err(damage @ Error::Damaged { .. }) => {
                tracing::debug!("ignoring a pause: {damage}");
                Ok(None)
            }
            read => read,
        }
    }

    /// The pauses that are in force.
    pub fn provider_pauses(&self) -> Result<Vec<ProviderPause>> {
        let mut pauses = Vec::new();
        for name in disk::names_in(&self.path().join("providers"))? {
            let pause = name
                .strip_suffix(".json")
                .map(|provider| self.last_pause(provider))
                .transpose()?;
            pauses.extend(
                pause
                    .flatten()
                    .filter(|pause| pause.until > Timestamp::now()),
            );
        }
        pauses.sort_by(|a, b| a.provider.cmp(&b.provider));
        Ok(pauses)
    }

    pub fn pause_provider(&self, pause: &ProviderPause) -> Result<()> {
        write_versioned(&self.provider_file(&pause.provider), pause)
    }

    pub fn resume_provider(&self, provider: &str) -> Result<()> {
        disk::remove_if_present(&self.provider_file(provider))
    }

    /// Forgets every pause, and with it the backoff.
    pub fn resume_providers(&self) -> Result<()> {
        let folder = self.path().join("providers");
        disk::names_in(&folder)?
            .iter()
            .try_for_each(|name| disk::remove_if_present(&folder.join(name)))
    }

    /// Adds a run's usage to a day. The same `run` counts once, however often it is charged.
    pub fn charge(&self, day: Date, run: &str, usage: Usage) -> Result<()> {
        let _lock = self.lock("spend")?;
        let path = self.spend_file(day);
        fs::create_dir_all(disk::parent(&path))?;
        let entry = Entry {
            at: Timestamp::now(),
            event: Charge {
                run: run.to_owned(),
                usage,
            },
        };
        let (mut journal, _) = Journal::open_with::<Charge>(&path, |_| Ok(()))?;
        journal.append(&entry)
    }

    /// What all agents used on one day. A damaged line counts as a run of unknown cost.
    pub fn spent_on(&self, day: Date) -> Result<Usage> {
        let mut total = Usage::default();
        let (_, charges) = Journal::open_with::<Charge>(&self.spend_file(day), |damage| {
            tracing::debug!("passing over a charge: {damage}");
            total.unpriced_runs += 1;
            Ok(())
        })?;
        let by_run: BTreeMap<String, Usage> = charges
            .into_iter()
            .map(|entry| (entry.event.run, entry.event.usage))
            .collect();
        by_run.into_values().for_each(|usage| total += usage);
        Ok(total)
    }

    fn pause_file(&self) -> PathBuf {
        self.path().join("paused")
    }

    fn provider_file(&self, provider: &str) -> PathBuf {
        self.path()
            .join("providers")
            .join(format!("{}.json", slug(provider)))
    }

    fn spend_file(&self, day: Date) -> PathBuf {
        self.path().join("spend").join(format!("{day}.jsonl"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_charge_is_a_run_of_unknown_cost_and_hides_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let root = Root::at(folder.path()).unwrap();
        let day = Date::constant(2030, 1, 2);
        let usage = Usage {
            cost_usd: Some(1.5),
            ..Usage::default()
        };
        root.charge(day, "a", usage).unwrap();
        let line = fs::read_to_string(root.spend_file(day)).unwrap();
        fs::write(root.spend_file(day), format!("nonsense\n{line}")).unwrap();
        root.charge(day, "b", usage).unwrap();
        let spent = root.spent_on(day).unwrap();
        assert_eq!((spent.cost_usd, spent.unpriced_runs), (Some(3.0), 1));
    }

    #[test]
    fn a_run_charged_twice_counts_once() {
        let folder = tempfile::tempdir().unwrap();
        let root = Root::at(folder.path()).unwrap();
        let day = Date::constant(2030, 1, 2);
        for run in ["a", "b", "a"] {
            root.charge(
                day,
                run,
                Usage {
                    cost_usd: Some(1.5),
                    ..Usage::default()
                },
            )
            .unwrap();
        }
        assert_eq!(root.spent_on(day).unwrap().cost_usd, Some(3.0));
        assert_eq!(
            root.spent_on(day.tomorrow().unwrap()).unwrap().cost_usd,
            None
        );
    }
}
