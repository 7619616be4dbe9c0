//! Reading a file as text, in the encodings that editors save, and writing it back the same way.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::Flaw;

const MAX_BYTES: usize = 1 << 20;

/// At most one byte more than [`decode`] accepts, so a huge file costs nothing.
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

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

pub(crate) struct Decoded {
    /// Without the byte order mark. Only fit for a snippet when there is a flaw.
    pub text: String,
    pub flaw: Option<Flaw>,
    encoding: Encoding,
    marks: usize,
}

pub(crate) fn decode(bytes: &[u8]) -> Decoded {
    let encoding = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => Encoding::Utf16Le,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => Encoding::Utf16Be,
        _ => Encoding::Utf8,
    };
    if bytes.len() > MAX_BYTES {
        let flaw = Flaw::new(
            0..0,
            "the file is over 1 MiB",
            "move long text to a file of its own, listed under `files`",
        );
        return Decoded {
            text: String::new(),
            flaw: Some(flaw),
            encoding,
            marks: 0,
        };
    }
    let (whole, is_exact) = match encoding {
        Encoding::Utf8 => (
            String::from_utf8_lossy(bytes).into_owned(),
            str::from_utf8(bytes).is_ok(),
        ),
        _ => {
            let unit = if encoding == Encoding::Utf16Le {
                u16::from_le_bytes
            } else {
                u16::from_be_bytes
            };
            let (pairs, odd) = bytes.as_chunks();
            let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
            (
                String::from_utf16_lossy(&units),
                odd.is_empty() && String::from_utf16(&units).is_ok(),
            )
        }
    };
    let text = whole.trim_start_matches('\u{feff}').to_owned();
    let marks = (whole.len() - text.len()) / '\u{feff}'.len_utf8();
    let flaw = if let Some(at) = text.find('\0') {
        Some(Flaw::new(
            at..at + 1,
            "a NUL byte: the file is not UTF-8 or UTF-16 text",
            "save it as UTF-8",
        ))
    } else if !is_exact {
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(text.len());
        let name = if encoding == Encoding::Utf8 {
            "UTF-8"
        } else {
            "UTF-16"
        };
        Some(Flaw::new(
            at..at,
            format!("this character is not in the {name} encoding"),
            "save the file as UTF-8",
        ))
    } else {
        None
    };
    Decoded {
        text,
        flaw,
        encoding,
        marks,
    }
}

impl Decoded {
    /// The inverse of [`decode`].
    pub fn encode(&self) -> Vec<u8> {
        let text = "\u{feff}".repeat(self.marks) + &self.text;
        match self.encoding {
            Encoding::Utf8 => text.into_bytes(),
            Encoding::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}
