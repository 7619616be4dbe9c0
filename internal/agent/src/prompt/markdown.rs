//! Data laid out as Markdown, and the fence that keeps it apart from instructions.

use galley_contract::{head_and_tail, printable};

/// What a program or an agent wrote, fenced and cut to `limit` bytes.
pub(super) fn output(text: &str, limit: usize) -> String {
    fence("text", &head_and_tail(&printable(text), limit))
}

/// `text` as inline code.
pub(super) fn code(text: &str) -> String {
    if text.contains('`') {
        format!("`` {text} ``")
    } else {
        format!("`{text}`")
    }
}

pub(super) fn code_list(items: &[String]) -> String {
    join(items.iter().map(|item| code(item)), ", ")
}

/// `content` in a Markdown fence that is longer than any run of backticks in it, so it cannot close
/// the fence.
pub(super) fn fence(language: &str, content: &str) -> String {
    if content.trim().is_empty() {
        return String::new();
    }
    let runs = content.split(|character| character != '`');
    let longest = runs.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let content = content.strip_suffix('\n').unwrap_or(content);
    format!("{fence}{language}\n{content}\n{fence}")
}

/// A Markdown list. An item's later lines are indented to stay inside it.
pub(super) fn bullets<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let bullet = |item: T| format!("- {}", item.as_ref().trim().replace('\n', "\n  "));
    join(items.into_iter().map(bullet), "\n")
}

pub(super) fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(separator)
}
