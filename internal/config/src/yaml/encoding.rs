//! Reading a file of bounded size, and refusing one that is not text.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use galley_contract::{DecodedText, decode_text};

use crate::Diagnostic;

const MAX_BYTES: usize = 1 << 20;

/// Reads at most one byte more than [`decode`] accepts, so that a huge file costs nothing.
pub(crate) fn read_capped(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other(if metadata.is_dir() {
            "it is a folder"
        } else {
            "it is not a regular file"
        }));
    }
    let limit = MAX_BYTES as u64 + 1;
    let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize);
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file's text, and the reason that it cannot be parsed, if there is one.
///
/// With a reason, the text is only fit for a snippet.
pub(crate) fn decode(bytes: &[u8]) -> (DecodedText, Option<Diagnostic>) {
    if bytes.len() > MAX_BYTES {
        let fix = "move long text to a file of its own, listed under `files`";
        let error = Diagnostic::at(0..0, "the file is over 1 MiB", fix);
        return (decode_text(b""), Some(error));
    }
    let mut decoded = decode_text(bytes);
    let error = if let Some(at) = decoded.text.find('\0') {
        // A key with NULs between its letters would not be recognised, and so not be masked.
        decoded.text.truncate(at + 1);
        let message = "a NUL byte: the file is not text, or is UTF-16 with no byte order mark";
        Some(Diagnostic::at(at..at + 1, message, "save it as UTF-8"))
    } else if decoded.is_malformed {
        let at = decoded.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let message = format!(
            "this character is not in the {} encoding",
            decoded.encoding_name()
        );
        Some(Diagnostic::at(at..at, message, "save the file as UTF-8"))
    } else {
        None
    };
    (decoded, error)
}
