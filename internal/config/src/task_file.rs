//! Looking at a task file without validating it, and the one edit that Galley makes to it.

use std::path::{Component, Path, PathBuf};

use galley_contract::{OrLog, Status, TaskId, is_windows_path, one_line};

use crate::yaml::encoding;
use crate::yaml::tree::{self, Kind, Node};

/// What it takes to list a task, whatever state its file is in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TaskPeek {
    pub id: TaskId,
    pub goal: String,
    pub cwd: Option<String>,
    pub tags: Vec<String>,
    pub depends_on: Vec<TaskId>,
    pub status: Option<Status>,
    pub pr_url: Option<String>,
    pub pr_status: Option<String>,
}

/// Reads what can be read of the task file at `path`. A file that is broken or gone still has an
/// id.
pub fn peek_task(path: &Path) -> TaskPeek {
    let bytes = encoding::read_capped(path).or_log(&format!("read {}", path.display()));
    let (decoded, _) = encoding::decode(&bytes.unwrap_or_default());
    let root = tree::parse(&decoded.text).0;
    let text = |keys: &[&str]| root.as_ref()?.text_at(keys).map(str::to_owned);
    let list = |key| root.iter().flat_map(move |root| texts_at(root, key));
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    TaskPeek {
        id: text(&["id"])
            .and_then(|id| id.parse().ok())
            .unwrap_or_else(|| TaskId::from_file_name(&file_name)),
        goal: text(&["goal"]).unwrap_or_default(),
        cwd: text(&["scope", "cwd"]),
        tags: list("tags").flat_map(crate::parse_tag).collect(),
        depends_on: list("depends_on").flat_map(str::parse).collect(),
        status: text(&["status"]).and_then(|status| Status::named(&status)),
        pr_url: text(&["pr", "url"]),
        pr_status: text(&["pr", "status"]),
    }
}

/// The texts in the list at `key`. One text counts as a list of one.
fn texts_at<'a>(root: &'a Node, key: &str) -> Vec<&'a str> {
    let Some(entry) = root.entry(key) else {
        return Vec::new();
    };
    let items = match &entry.value.kind {
        Kind::List(items) => items.as_slice(),
        _ => std::slice::from_ref(&entry.value),
    };
    items.iter().filter_map(|item| item.text()).collect()
}

/// The file with only the value of its top-level `status:` changed, or `None` if there is nothing
/// to change.
pub fn with_status(bytes: &[u8], status: Status) -> Option<Vec<u8>> {
    let (mut decoded, None) = encoding::decode(bytes) else {
        return None;
    };
    let root = tree::parse(&decoded.text).0?;
    let entry = root.entry("status").filter(|entry| !entry.merged)?;
    let Kind::Scalar { text: old, .. } = &entry.value.kind else {
        return None;
    };
    if old == status.as_str() {
        return None;
    }
    let after_key = decoded.text.get(entry.span.end..)?;
    let value = after_key
        .trim_start_matches([' ', '\t'])
        .strip_prefix(':')?;
    let colon_end = decoded.text.len() - value.len();
    let span = if entry.value.span.is_empty() {
        colon_end..colon_end
    } else {
        entry.value.span.clone()
    };
    // An anchor, an alias or a block scalar ties the value to other lines, which are not Galley's
    // to change.
    let gap = decoded.text.get(colon_end..span.start)?;
    let written = decoded.text.get(span.start..)?;
    let quote = written
        .get(..1)
        .filter(|first| matches!(*first, "\"" | "'"))
        .unwrap_or_default();
    let old = format!("{quote}{old}{quote}");
    if !gap.trim().is_empty()
        || !written.starts_with(&old)
        || written.trim_start().starts_with(['&', '!', '|', '>'])
    {
        return None;
    }
    let space = if span.is_empty() { " " } else { "" };
    let new = format!("{space}{quote}{status}{quote}");
    decoded
        .text
        .replace_range(span.start..span.start + old.len(), &new);
    Some(decoded.encode())
}

/// A path on this machine as a file gives it: `~` is the home folder, and a relative path starts at
/// `from`.
///
/// A backslash is a slash, unless something exists under the name as it is written.
pub fn expand_path(text: &str, from: Option<&Path>) -> Result<PathBuf, String> {
    let expanded = expand(text, from, std::env::home_dir());
    if text.contains('\\') && !expanded.as_ref().is_ok_and(|path| path.exists()) {
        return expand(&text.replace('\\', "/"), from, std::env::home_dir());
    }
    expanded
}

fn expand(text: &str, from: Option<&Path>, home: Option<PathBuf>) -> Result<PathBuf, String> {
    let shown = one_line(text, 200);
    let path = if text == "~" || text.starts_with("~/") {
        let home = home.filter(|home| home.is_absolute());
        let home = home.ok_or(format!("`{shown}` starts with ~, and HOME is not set"))?;
        home.join(text[1..].trim_start_matches('/'))
    } else if text.starts_with('/') {
        PathBuf::from(text)
    } else if is_windows_path(text) {
        return Err(format!("`{shown}` is a Windows path"));
    } else {
        let Some(from) = from else {
            return Err(format!(
                "`{shown}` is relative, and a dropped file must use absolute or ~ paths"
            ));
        };
        from.join(text)
    };
    // `..` stays: only the disk knows what it means after a symlink.
    let clean: PathBuf = path
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    Ok(if clean.as_os_str().is_empty() {
        ".".into()
    } else {
        clean
    })
}
