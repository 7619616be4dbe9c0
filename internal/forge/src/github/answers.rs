//! Reading checks and comments out of GitHub's answers.

use galley_contract::one_line;
use serde_json::Value;

use crate::forge::{Comment, FailedCheck, Place, User};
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
        let review = &node["pullRequestReview"];
        Comment {
            id: comment_id(kind, node),
            author: account(&node["author"]),
            own_login: node["viewerDidAuthor"] == true,
            body: text(&node["body"]),
            review: review.is_object().then(|| comment_id("review", review)),
        }
    }))
}

fn comment_id(kind: &str, node: &Value) -> String {
    let number = node["fullDatabaseId"].to_string();
    format!("{kind}-{}", number.trim_matches('"'))
}

/// The account that GraphQL calls an actor.
pub(super) fn account(actor: &Value) -> User {
    // REST spells an app's login so; without it an app could pass for the person of the same name.
    let suffix = if actor["__typename"] == "Bot" {
        "[bot]"
    } else {
        ""
    };
    let login = text(&actor["login"]) + suffix;
    User {
        id: login.clone(),
        name: login,
    }
}

/// Where a review thread is. One that a later push has outdated has only its original line.
pub(super) fn place(thread: &Value) -> Place {
    let line = match thread["subjectType"].as_str() {
        Some("FILE") => None,
        _ => thread["line"].as_u64().or(thread["originalLine"].as_u64()),
    };
    Place {
        path: text(&thread["path"]),
        line: line.and_then(|line| line.try_into().ok()),
        old_side: thread["diffSide"] == "LEFT",
        hunk: text(&thread["page"]["nodes"][0]["diffHunk"]),
        commit: None,
    }
}
