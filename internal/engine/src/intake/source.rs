//! The content of a task file.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use galley_config::{Document, Task};
use galley_contract::TaskId;

use crate::Result;

/// More than any task file may hold, so that a larger one is refused and not cut short.
const MAX_READ_BYTES: u64 = 2 << 20;

/// A task file's content, read once, and where its relative paths start.
#[derive(Debug, Clone)]
pub struct TaskSource {
    pub(crate) path: PathBuf,
    pub(crate) content: Vec<u8>,
    /// A dropped file has none, so it must use absolute paths.
    pub(crate) origin: Option<PathBuf>,
}

impl TaskSource {
    /// Reads a file whose relative paths start in its own folder.
    pub fn read(path: &Path) -> Result<Self> {
        let source = Self::dropped(path)?;
        let origin = std::path::absolute(path)?.parent().map(Path::to_owned);
        Ok(Self { origin, ..source })
    }

    /// Reads a file in one of the queue folders.
    pub fn dropped(path: &Path) -> Result<Self> {
        match read_start(path) {
            Ok(content) => Ok(Self {
                path: path.to_owned(),
                content,
                origin: None,
            }),
            // Reading it as a document gives the cause in the form of any other fault.
            Err(_) => Err(Document::<Task>::read(path).report.into()),
        }
    }

    /// What its faults call it.
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub(crate) fn file_name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// The task, with the id that its file's name gives if it names none.
    pub(crate) fn parse(&self) -> Document<Task> {
        let mut document = Document::<Task>::parse(&self.path, &self.content);
        if let Some(task) = &mut document.value {
            task.id
                .get_or_insert_with(|| TaskId::from_file_name(&self.file_name()));
        }
        document
    }
}

/// The bytes of a task file, as far as a valid one could go.
pub(super) fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    if !path.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut content = Vec::new();
    fs_err::File::open(path)?
        .take(MAX_READ_BYTES)
        .read_to_end(&mut content)?;
    Ok(content)
}
