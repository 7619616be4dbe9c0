//! Where a program's output goes.

use std::collections::VecDeque;
use std::fmt;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const KIB: usize = 1024;
const LOG: Cap = Cap {
    head: 6 * KIB * KIB,
    tail: 2 * KIB * KIB,
};
const EXCERPT: Cap = Cap {
    head: 256 * KIB,
    tail: 768 * KIB,
};
const REWRITE_EVERY: Duration = Duration::from_secs(1);

/// Where one output stream of a program goes.
#[derive(Debug, Default)]
pub enum Sink {
    /// All of it, in memory. Only for programs whose output is known to be modest.
    #[default]
    Capture,
    /// A file, made afresh, that grows as the output comes. Past 8 MiB it keeps the first 6 and the
    /// latest 2, with a line between that says how much is missing; that end is rewritten each
    /// second.
    Log(PathBuf),
    /// Straight to this file. Galley does not see it, so it feeds neither `on_line` nor the idle
    /// limit.
    File(File),
    /// For stderr: wherever stdout goes, in the order written. For stdout it means `Capture`.
    Stdout,
}

/// Keeps what is read from one pipe.
pub(crate) enum Collector {
    Memory(Vec<u8>),
    Log(Log),
}

impl Collector {
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Memory(all) => all.extend_from_slice(bytes),
            Self::Log(log) => log
                .push(bytes)
                .map_err(|error| log_error(&log.path, error))?,
        }
        Ok(())
    }

    /// Brings a log that is past its cap up to date, if that is due.
    pub fn refresh(&mut self) -> io::Result<()> {
        match self {
            Self::Log(log)
                if log
                    .stale_since
                    .is_some_and(|since| since.elapsed() >= REWRITE_EVERY) =>
            {
                log.rewrite_tail()
                    .map_err(|error| log_error(&log.path, error))
            }
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Memory(all) => Ok(all),
            Self::Log(mut log) => {
                log.rewrite_tail()
                    .map_err(|error| log_error(&log.path, error))?;
                Ok(log.excerpt())
            }
        }
    }
}

struct Cap {
    head: usize,
    tail: usize,
}

impl Cap {
    /// How many of `total` bytes fall between the head and the tail.
    fn omitted(&self, total: u64) -> u64 {
        total.saturating_sub((self.head + self.tail) as u64)
    }
}

pub(crate) struct Log {
    path: PathBuf,
    file: File,
    total: u64,
    /// The excerpt's head.
    first: Vec<u8>,
    /// The latest bytes after `first`, enough for the tail of both the file and the excerpt.
    latest: VecDeque<u8>,
    stale_since: Option<Instant>,
}

impl Log {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let file = File::create(&path).map_err(|error| log_error(&path, error))?;
        Ok(Self {
            path,
            file,
            total: 0,
            first: Vec::new(),
            latest: VecDeque::new(),
            stale_since: None,
        })
    }

    fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (first, rest) = bytes.split_at(bytes.len().min(EXCERPT.head - self.first.len()));
        self.first.extend_from_slice(first);
        self.latest.extend(rest);
        self.latest
            .drain(..self.latest.len().saturating_sub(LOG.tail));

        let room = ((LOG.head + LOG.tail) as u64).saturating_sub(self.total);
        self.total += bytes.len() as u64;
        if LOG.omitted(self.total) > 0 {
            self.stale_since.get_or_insert_with(Instant::now);
        }
        self.file
            .write_all(&bytes[..bytes.len().min(room as usize)])
    }

    /// Never shortens the file, since the tail has a fixed size and the count only grows.
    fn rewrite_tail(&mut self) -> io::Result<()> {
        if self.stale_since.take().is_some() {
            self.file.seek(SeekFrom::Start(LOG.head as u64))?;
            self.file
                .write_all(gap(LOG.omitted(self.total)).as_bytes())?;
            self.file.write_all(self.latest.make_contiguous())?;
        }
        Ok(())
    }

    fn excerpt(mut self) -> Vec<u8> {
        let omitted = EXCERPT.omitted(self.total);
        if omitted > 0 {
            self.first.extend_from_slice(gap(omitted).as_bytes());
        }
        let latest = self.latest.make_contiguous();
        self.first
            .extend_from_slice(&latest[latest.len().saturating_sub(EXCERPT.tail)..]);
        self.first
    }
}

fn gap(omitted: u64) -> String {
    format!("\n[galley: {omitted} bytes of output left out]\n")
}

fn log_error(path: &Path, error: io::Error) -> io::Error {
    // A caller reads `NotFound` as a program that is not installed.
    let kind = if error.kind() == io::ErrorKind::NotFound {
        io::ErrorKind::Other
    } else {
        error.kind()
    };
    let error = LogError {
        path: path.to_owned(),
        source: error,
    };
    io::Error::new(kind, error)
}

/// A failure to write a log. It keeps the system's error as its source, since a lack of open files
/// has no kind of its own and is known only by its code.
#[derive(Debug)]
struct LogError {
    path: PathBuf,
    source: io::Error,
}

impl fmt::Display for LogError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        write!(f, "cannot write the log {path}: {}", self.source)
    }
}

impl std::error::Error for LogError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.source)
    }
}
