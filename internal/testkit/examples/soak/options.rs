//! The soak's arguments.

use std::path::PathBuf;

use crate::faults::Fault;

pub const USAGE: &str = "\
usage: scripts/soak.sh [--short] [--seed N] [--tasks N] [--faults N] [--only KIND,...] [--kills N]
kinds: kill, cut, root-bytes, root-inodes, repo-bytes, repo-inodes, model, forge, git";

/// What to run, and what to do to it.
pub struct Options {
    /// The binary under test.
    pub galley: PathBuf,
    pub seed: u64,
    pub tasks: usize,
    pub faults: usize,
    pub kinds: Vec<Fault>,
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self, String> {
        let galley = PathBuf::from(std::env::var_os("GALLEY").ok_or("GALLEY is not set")?);
        if !galley.is_file() {
            return Err(format!("GALLEY names no file: {}", galley.display()));
        }
        let mut options = Self {
            galley,
            seed: 1,
            tasks: 500,
            faults: 1000,
            kinds: Fault::ALL.to_vec(),
        };
        while let Some(flag) = arguments.next() {
            let mut value = || arguments.next().ok_or(format!("{flag} needs a value"));
            match flag.as_str() {
                "--short" => {
                    options.tasks = 16;
                    options.faults = 24;
                }
                "--seed" => options.seed = number(&value()?)? as u64,
                "--tasks" => options.tasks = number(&value()?)?,
                "--faults" => options.faults = number(&value()?)?,
                "--only" => {
                    options.kinds = value()?.split(',').map(kind).collect::<Result<_, _>>()?;
                }
                "--kills" => {
                    options.faults = number(&value()?)?;
                    options.kinds = vec![Fault::Kill];
                }
                _ => return Err(format!("{flag} is not a flag of the soak")),
            }
        }
        Ok(options)
    }
}

fn number(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| format!("{text} is not a number"))
}

fn kind(name: &str) -> Result<Fault, String> {
    let found = Fault::ALL.into_iter().find(|kind| kind.name() == name);
    found.ok_or(format!("{name} is not a kind of fault"))
}
