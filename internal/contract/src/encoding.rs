//! Turning bytes into text, and back.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// A text, together with the way in which it was saved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DecodedText {
    /// The text, without its byte order mark.
    pub text: String,
    /// Whether some bytes did not fit the encoding. The text has U+FFFD in their place.
    pub is_malformed: bool,
    /// The encoding that the byte order mark named, if there was one.
    marked_as: Option<&'static Encoding>,
}

/// Reads bytes as UTF-8, or as UTF-16 if a byte order mark says so.
///
/// Nothing is guessed. UTF-16 that has no mark is read as UTF-8, and comes out full of NULs.
pub fn decode_text(bytes: &[u8]) -> DecodedText {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    DecodedText {
        text: text.into_owned(),
        is_malformed,
        marked_as: Encoding::for_bom(bytes).map(|(encoding, _)| encoding),
    }
}

impl DecodedText {
    /// The name of the encoding in which the bytes were read, such as `UTF-8`.
    pub fn encoding_name(&self) -> &'static str {
        self.marked_as.unwrap_or(UTF_8).name()
    }

    /// The text as bytes, with the encoding and the mark that it came with.
    pub fn encode(&self) -> Vec<u8> {
        let Some(encoding) = self.marked_as else {
            return self.text.clone().into_bytes();
        };
        let marked = format!("\u{feff}{}", self.text);
        // encoding_rs reads UTF-16, but does not write it.
        if encoding == UTF_16LE {
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            marked.into_bytes()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_names_the_encoding_and_is_written_back() {
        for bytes in [
            &b"a\xc3\xa9"[..],
            b"\xef\xbb\xbfa\xc3\xa9",
            b"\xff\xfea\0\xe9\0",
            b"\xfe\xff\0a\0\xe9",
        ] {
            let decoded = decode_text(bytes);
            assert_eq!(decoded.text, "aé");
            assert!(!decoded.is_malformed);
            assert_eq!(decoded.encode(), bytes);
        }
    }

    #[test]
    fn without_a_mark_nothing_is_guessed() {
        assert_eq!(decode_text(b"a\0b\0").text, "a\0b\0");
        assert!(decode_text(b"caf\xe9").is_malformed);
    }
}
