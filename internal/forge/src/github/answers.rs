//! Reading checks and comments out of GitHub's answers.

use galley_contract::one_line;
use serde_json::Value;

use crate::forge::{Comment, FailedCheck, User};
use crate::http::text;
use crate::sanitize::bounded_log;

/// A check run, if it failed.
pub(super) fn failed_run(run: &Value) -> Option<FailedCheck> {
    if !matches!(run["conclusion"].as_str(), Some("failure" | "timed_out")) {
        return None;
    }
    let output = ["title", "summary", "text"].map(|key| text(&run["output"][key]));
    let has_log = run["app"]["slug"] == "github-actions";
    Some(FailedCheck {
        name: one_line(&text(&run["name"]), 200),
        url: run["html_url"].as_str().map(|url| one_line(url, 2_000)),
        summary: bounded_log(&output.join("\n"), 4_000),
        run: if has_log { run["id"].as_u64() } else { None },
        project: None,
    })
}

/// A commit status, if it failed.
pub(super) fn failed_status(status: &Value) -> Option<FailedCheck> {
    if !matches!(status["state"].as_str(), Some("failure" | "error")) {
        return None;
    }
    Some(FailedCheck {
        name: one_line(&text(&status["context"]), 200),
        url: status["target_url"]
            .as_str()
            .map(|url| one_line(url, 2_000)),
        summary: bounded_log(&text(&status["description"]), 4_000),
        run: None,
        project: None,
    })
}

/// The comments among `nodes`, without the drafts of a review that is not submitted yet, which
/// their author's token can see.
pub(super) fn comments(kind: &str, nodes: &[Value]) -> Vec<Comment> {
    let submitted = nodes.iter().filter(|node| node["state"] != "PENDING");
    Vec::from_iter(submitted.map(|node| {
        // REST spells an app's login so; without it an app could pass for the person of the same
        // name.
        let suffix = if node["author"]["__typename"] == "Bot" {
            "[bot]"
        } else {
            ""
        };
        let login = text(&node["author"]["login"]) + suffix;
        Comment {
            id: format!(
                "{kind}-{}",
                node["fullDatabaseId"].to_string().trim_matches('"')
            ),
            author: User {
                id: login.clone(),
                name: login,
            },
            own_login: node["viewerDidAuthor"] == true,
            body: text(&node["body"]),
        }
    }))
}
