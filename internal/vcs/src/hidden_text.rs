//! Text that git calls binary: UTF-16, or source with a stray NUL. A patch shows no lines for it.

use std::collections::HashSet;

use bstr::ByteSlice;
use galley_contract::{Change, ChangedLine, FileDiff, RepoPath, TreeId};

use crate::{Objects, Result};

/// How many bytes are looked at, which is as many as git itself looks at.
const SAMPLE: usize = 8000;

impl Objects<'_> {
    /// Shows `inspect` the lines that such files among `files` gained.
    pub(crate) fn inspect_hidden_text(
        &self,
        from: &TreeId,
        to: &TreeId,
        files: &[FileDiff],
        inspect: &mut dyn FnMut(ChangedLine),
    ) -> Result<()> {
        for file in files {
            if !file.binary || file.change == Change::Deleted {
                continue;
            }
            let Some(new) = self.as_text(to, &file.path)? else {
                continue;
            };
            let old = self.as_text(from, file.old_path())?.unwrap_or_default();
            let old: HashSet<&[u8]> = old.lines().collect();
            for (text, number) in new.lines().zip(1..).filter(|(text, _)| !old.contains(text)) {
                inspect(ChangedLine {
                    path: &file.path,
                    added: true,
                    number,
                    text,
                });
            }
        }
        Ok(())
    }

    /// The file without its NULs, unless it is real binary data.
    ///
    /// Without its NULs, the ASCII in UTF-16 reads as ASCII. Real binary data is full of other
    /// control bytes.
    fn as_text(&self, tree: &TreeId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let Some(mut content) = self.file(tree, path)? else {
            return Ok(None);
        };
        content.retain(|&byte| byte != 0);
        let controls = content
            .iter()
            .take(SAMPLE)
            .filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
        let is_text = controls.count() * 20 <= content.len().min(SAMPLE);
        Ok(if is_text { Some(content) } else { None })
    }
}
