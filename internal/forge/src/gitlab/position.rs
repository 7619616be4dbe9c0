//! Where in a merge request's diff a thread goes.

use galley_contract::{CommitId, RepoPath};
use serde_json::{Value, json};

use super::GitLab;
use crate::error::{Error, Result};
use crate::http::{items, text};

impl GitLab {
    /// The `position` for a line of `head`, or for the whole file.
    pub(super) fn position(
        &self,
        number: u64,
        head: &CommitId,
        path: &RepoPath,
        line: Option<u32>,
    ) -> Result<Value> {
        let route = format!("{}/versions", self.pull_route(number));
        let versions = self.api.list(&route)?;
        let is_of_head = |version: &&Value| version["head_commit_sha"] == head.as_str();
        let Some(version) = versions.iter().find(is_of_head) else {
            let why = format!("it has not worked out the diff of {} yet", head.short());
            return Err(Error::Unavailable(why));
        };
        let version = self.api.get(&format!("{route}/{}", version["id"]))?;
        let path = String::from_utf8_lossy(path.as_bytes());
        let file = items(&version["diffs"])
            .iter()
            .find(|file| file["new_path"] == *path);
        let mut position = json!({
            "position_type": if line.is_some() { "text" } else { "file" },
            "base_sha": version["base_commit_sha"],
            "start_sha": version["start_commit_sha"],
            "head_sha": head,
            "old_path": file.and_then(|file| file["old_path"].as_str()).unwrap_or(&path),
            "new_path": path,
        });
        if let Some(line) = line {
            position["new_line"] = line.into();
            if let Some(old) = file.and_then(|file| old_line(&text(&file["diff"]), line)) {
                position["old_line"] = old.into();
            }
        }
        Ok(position)
    }
}

/// The number that a line of the new file had in the old one, if `diff` shows it unchanged. GitLab
/// wants both numbers for such a line.
fn old_line(diff: &str, wanted: u32) -> Option<u32> {
    let mut old = 0_u32;
    let mut new = 0_u32;
    for line in diff.lines() {
        match line.chars().next() {
            Some('@') => {
                let mut starts = line
                    .split(' ')
                    .skip(1)
                    .map(|range| range.get(1..)?.split(',').next()?.parse::<u32>().ok());
                old = starts.next()??;
                new = starts.next()??;
            }
            Some(' ') if new == wanted => return Some(old),
            Some(' ') => {
                old = old.checked_add(1)?;
                new = new.checked_add(1)?;
            }
            Some('-') => old = old.checked_add(1)?,
            Some('+') => new = new.checked_add(1)?,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unchanged_line_has_an_old_number() {
        let diff =
            "@@ -1,3 +1,4 @@ fn a\n one\n-two\n+2\n+2b\n three\n@@ -9 +10,2 @@\n+new\n nine\n";
        let found = [1, 2, 3, 4, 5, 10, 11].map(|line| old_line(diff, line));
        assert_eq!(found, [Some(1), None, None, Some(3), None, None, Some(9)]);
    }
}
