//! The files of one run, which are also how a finished run is known after a crash.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use fs_err::{self as fs, File};
use galley_config::DaemonConfig;
use galley_contract::{OrLog, Session, decode_text};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Run;
use crate::files::if_present;

const VERSION: u32 = 1;

pub(crate) const PLAN: &str = "command_plan.json";
pub(crate) const RECORD: &str = "run_result.json";
pub(crate) const REQUEST: &str = "request.json";
pub(crate) const GUARD: &str = "guard.json";
pub(crate) const SCHEMA: &str = "answer.schema.json";
pub(crate) const STDOUT: &str = "agent_stdout.log";
pub(crate) const STDERR: &str = "agent_stderr.log";
/// An empty file that is made the moment a program exits 0.
pub(crate) const RECEIPT: &str = "exited_ok";
/// Where a `command` program writes its answer.
pub(crate) const RESULT: &str = "agent_result.json";

/// The most bytes that are read of a file: more than any log that is kept, and than any answer that
/// makes sense.
const MAX_READ_BYTES: u64 = 32 * 1024 * 1024;

/// How a program was started. It is written last before a program starts, so its presence means
/// that the logs beside it belong to `key`.
#[derive(Serialize, Deserialize)]
pub(crate) struct PlanRecord {
    pub key: String,
    pub argv: Vec<String>,
    pub cwd: String,
    /// Only the variables that Galley sets.
    pub env: BTreeMap<String, String>,
    pub resumed: Option<Session>,
    #[serde(default)]
    pub sandbox: galley_contract::Confinement,
    /// The names of the inherited variables that the sandbox kept from the program.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_variables: Vec<String>,
}

/// How a run ended. It is written as soon as the program has ended.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunRecord<A> {
    pub key: String,
    pub ending: String,
    #[serde(flatten)]
    pub run: Run<A>,
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// The keys in daemon.yaml. An agent can print its own environment, so whatever is kept or sent on
/// is cleared of them.
pub(crate) struct Keys(Vec<String>);

impl Keys {
    pub fn of(daemon: &DaemonConfig) -> Self {
        let keys = [&daemon.glm_api_key, &daemon.kimi_api_key]
            .into_iter()
            .flatten()
            .map(|key| key.trim());
        // Hiding a placeholder such as "x" would only mangle the evidence.
        Self(
            keys.filter(|key| key.len() >= 6)
                .map(str::to_owned)
                .collect(),
        )
    }

    /// `text` with each key masked.
    pub fn hide<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.0.iter().fold(Cow::Borrowed(text), |text, key| {
            if text.contains(key) {
                Cow::Owned(text.replace(key, "[redacted]"))
            } else {
                text
            }
        })
    }
}

/// The folder that holds one run's files.
pub(crate) struct Evidence {
    dir: PathBuf,
    pub keys: Keys,
}

impl Evidence {
    pub fn open(dir: &Path, keys: Keys) -> io::Result<Self> {
        fs::create_dir_all(dir)?;
        Ok(Self {
            dir: std::path::absolute(dir)?,
            keys,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Writes a file, whole or not at all.
    pub fn write(&self, name: &str, text: &str) -> io::Result<()> {
        let partial = self.path(&format!(".{name}.partial"));
        let written = fs::write(&partial, self.keys.hide(text).as_bytes())
            .and_then(|()| fs::rename(&partial, self.path(name)));
        if written.is_err() {
            if_present(fs::remove_file(&partial), "remove a partial file");
        }
        written
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        self.write(name, &(serde_json::to_string_pretty(value)? + "\n"))
    }

    pub fn write_record(&self, name: &str, content: &impl Serialize) -> io::Result<()> {
        self.write_json(
            name,
            &Versioned {
                version: VERSION,
                content,
            },
        )
    }

    /// Writes a record, and returns once it and its name are on the disk.
    pub fn write_durable_record(&self, name: &str, content: &impl Serialize) -> io::Result<()> {
        self.write_record(name, content)?;
        File::open(self.path(name))?.sync_all()?;
        File::open(&self.dir)?.sync_all()
    }

    /// A file's text. It is empty if the file is missing, or is not a plain file: opening a pipe
    /// that a program put there would never return.
    pub fn read(&self, name: &str) -> io::Result<String> {
        let path = self.path(name);
        let mut bytes = Vec::new();
        if path.is_file() {
            File::open(&path)?
                .take(MAX_READ_BYTES)
                .read_to_end(&mut bytes)?;
        }
        Ok(decode_text(&bytes).text)
    }

    /// A record, or `None` if it is missing, empty, torn or filled with zeros. One from a newer
    /// Galley is an error, so that it is never replaced.
    pub fn read_record<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let text = self.read(name)?;
        if text.is_empty() {
            return Ok(None);
        }
        let record = serde_json::from_str::<serde_json::Value>(&text);
        let Some(record) = record.or_log(&format!("parse {name}")) else {
            return Ok(None);
        };
        if record["version"]
            .as_u64()
            .is_some_and(|version| version > u64::from(VERSION))
        {
            return Err(too_new(&self.path(name)));
        }
        // The error's own text may quote the record, so only its class is logged.
        let record =
            serde_json::from_value(record).map_err(|error| format!("{:?} error", error.classify()));
        Ok(record.or_log(&format!("read {name}")))
    }

    /// Takes the keys out of the files that the program filled.
    pub fn scrub(&self) -> io::Result<()> {
        if self.keys.0.is_empty() {
            return Ok(());
        }
        for name in [STDOUT, STDERR, RESULT] {
            if let Cow::Owned(clean) = self.keys.hide(&self.read(name)?) {
                self.write(name, &clean)?;
            }
        }
        Ok(())
    }

    /// Moves an earlier run's files, and `others`, to the first free `earlier-N/`.
    pub fn set_aside(&self, others: [&str; 2]) -> io::Result<()> {
        // The plan goes first: after a crash half-way, what is left must not pass for a run to
        // recover.
        let names = [
            PLAN, RECORD, RECEIPT, RESULT, STDOUT, STDERR, REQUEST, GUARD, SCHEMA,
        ]
        .into_iter()
        .chain(others);
        let present: Vec<&str> = names
            .filter(|name| self.path(name).symlink_metadata().is_ok())
            .collect();
        if present.is_empty() {
            return Ok(());
        }
        for number in 1_u64.. {
            let earlier = self.path(&format!("earlier-{number}"));
            match fs::create_dir(&earlier) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                made => made?,
            }
            for name in present {
                fs::rename(self.path(name), earlier.join(name))?;
            }
            break;
        }
        Ok(())
    }
}

/// The start of a file that a confined run wrote, or `None` if it is missing, a link or not a file.
pub(crate) fn read_plain_file(folder: impl AsFd, name: &Path) -> io::Result<Option<Vec<u8>>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = match rustix::fs::openat(folder, name, flags, Mode::empty()) {
        Err(Errno::NOENT | Errno::LOOP | Errno::NXIO | Errno::ACCESS) => return Ok(None),
        opened => std::fs::File::from(opened?),
    };
    if !file.metadata()?.is_file() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// The error for a file from a newer Galley.
pub(crate) fn too_new(path: &Path) -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        format!(
            "{} was written by a newer Galley; upgrade Galley",
            path.display()
        ),
    )
}
