//! Cutting a stream into lines, in bounded memory.

const MAX_LINE: usize = 8 * 1024 * 1024;

/// The unfinished last line of a stream.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    /// The current line is too long, and is being skipped.
    overlong: bool,
}

impl Lines {
    /// Calls `each` for every line that `bytes` completes, without its line ending.
    pub fn push(&mut self, mut bytes: &[u8], mut each: impl FnMut(&[u8])) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.append(&bytes[..end]);
            self.end_line(&mut each);
            bytes = &bytes[end + 1..];
        }
        self.append(bytes);
    }

    /// Calls `each` for a last line that had no newline.
    pub fn finish(&mut self, each: impl FnMut(&[u8])) {
        if !self.partial.is_empty() {
            self.end_line(each);
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        self.overlong |= self.partial.len() + bytes.len() > MAX_LINE;
        if self.overlong {
            self.partial.clear();
        } else {
            self.partial.extend_from_slice(bytes);
        }
    }

    fn end_line(&mut self, mut each: impl FnMut(&[u8])) {
        if !std::mem::take(&mut self.overlong) {
            each(self.partial.strip_suffix(b"\r").unwrap_or(&self.partial));
        }
        self.partial.clear();
    }
}
