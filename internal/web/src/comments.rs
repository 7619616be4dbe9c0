//! Comments on lines of a diff, as the text of one request.

use galley_contract::{TreeId, one_line};
use serde::Deserialize;

use crate::problem::{Problem, Result};

const MAX_QUOTED_CHARS: usize = 200;

/// What a person wrote on one line. The browser keeps it until it is sent.
#[derive(Debug, Deserialize)]
struct Comment {
    /// The submission that was on the page.
    tree: TreeId,
    path: String,
    line: u32,
    is_removed: bool,
    code: String,
    text: String,
}

/// A paragraph for each comment in `json`, in the order of files and lines. Each quotes its line,
/// since the number alone means nothing once the file has changed.
pub fn as_text(json: &str, submission: Option<&TreeId>) -> Result<String> {
    let mut comments: Vec<Comment> = serde_json::from_str(json)
        .map_err(|cause| Problem::refused(format!("The comments cannot be read: {cause}")))?;
    comments.retain(|comment| !comment.text.trim().is_empty());
    comments.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    let paragraph = |comment: &Comment| {
        let mut place = format!("{}, line {}", comment.path, comment.line);
        if comment.is_removed {
            place += " of the old file, which the change removes";
        }
        if Some(&comment.tree) != submission {
            place += ", in an earlier submission";
        }
        let code = one_line(&comment.code, MAX_QUOTED_CHARS);
        format!("\n\nOn {place}:\n> {code}\n{}", comment.text.trim())
    };
    Ok(comments.iter().map(paragraph).collect())
}
