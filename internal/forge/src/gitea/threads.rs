//! Threads, which Gitea's API does not have: it lists reviews, each with comments on lines.
//!
//! A reply is one more comment on the same line. Galley's own replies end with a hidden line that
//! names their thread, since two findings can share a line, and a push can move it.

use galley_contract::{CommitId, RepoPath};
use serde_json::{Value, json};

use super::{Gitea, user};
use crate::error::{Error, Result};
use crate::forge::{Comment, Place, Thread};
use crate::http::{commit, required, text};

const REPLY_TO: &str = "\n\n<!-- galley:reply-to ";

impl Gitea {
    pub(super) fn read_threads(&self, number: u64) -> Result<Vec<Thread>> {
        let mut remarks = self
            .api
            .list(&format!("{}/issues/{number}/comments", self.repo))?;
        let me = self.api.me()?;
        let mut reviews = self.reviews(number)?;
        reviews.retain(|review| review["state"] != "PENDING");
        remarks.extend(self.line_comments(number, &reviews)?);
        let mut threads = group(remarks, me);
        for review in reviews.iter().filter(|review| review["body"] != "") {
            threads.push(thread_of(read_comment("review", review, me), review));
        }
        Ok(threads)
    }

    pub(super) fn start_thread(
        &self,
        number: u64,
        head: &CommitId,
        path: &RepoPath,
        line: Option<u32>,
        body: &str,
    ) -> Result<()> {
        if self.has_unsent_review(&self.reviews(number)?)? {
            return Err(Error::setup(
                format!("your unfinished review of pull request {number} would be sent as well"),
                "Submit or delete it on Gitea, then try again",
            ));
        }
        // With line 0, it shows under the file's name and no diff.
        let path = String::from_utf8_lossy(path.as_bytes());
        let comment = json!({"path": path, "new_position": line.unwrap_or(0), "body": body});
        self.send_review(number, json!(head), comment)
    }

    pub(super) fn reply_on_line(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        let body = format!("{body}{REPLY_TO}{} -->", thread.id);
        let mut reviews = self.reviews(number)?;
        if self.has_unsent_review(&reviews)? {
            return crate::Forge::comment(self, number, &body);
        }
        let id = thread.first_number()?;
        reviews.retain(|review| review["state"] != "PENDING");
        for review in &reviews {
            let comments = self.line_comments(number, std::slice::from_ref(review))?;
            if let Some(first) = comments.iter().find(|comment| comment["id"] == id) {
                let comment = json!({
                    "path": first["path"],
                    "new_position": first["position"],
                    "old_position": first["original_position"],
                    "body": body,
                });
                return self.send_review(number, review["commit_id"].clone(), comment);
            }
        }
        required(None, "such thread any more")
    }

    fn reviews(&self, number: u64) -> Result<Vec<Value>> {
        self.api
            .list(&format!("{}/reviews", self.pull_route(number)))
    }

    fn line_comments(&self, number: u64, reviews: &[Value]) -> Result<Vec<Value>> {
        let mut comments = Vec::new();
        for review in reviews
            .iter()
            .filter(|review| review["comments_count"] != 0)
        {
            let route = format!(
                "{}/reviews/{}/comments",
                self.pull_route(number),
                review["id"]
            );
            comments.extend(self.api.list(&route)?);
        }
        Ok(comments)
    }

    /// Whether the token's owner is drafting a review, which Gitea would send with Galley's.
    fn has_unsent_review(&self, reviews: &[Value]) -> Result<bool> {
        let me = self.api.me()?;
        let is_unsent = |review: &Value| review["state"] == "PENDING" && review["user"]["id"] == me;
        Ok(reviews.iter().any(is_unsent))
    }

    fn send_review(&self, number: u64, commit: Value, comment: Value) -> Result<()> {
        let review = json!({"event": "COMMENT", "commit_id": commit, "comments": [comment]});
        let route = format!("{}/reviews", self.pull_route(number));
        self.api.write("POST", &route, review)?;
        Ok(())
    }
}

/// Sorts the conversation's comments and those on lines into threads.
fn group(mut remarks: Vec<Value>, me: u64) -> Vec<Thread> {
    // Both kinds are numbered from one sequence.
    remarks.sort_by_key(|remark| remark["id"].as_u64());
    // Each thread, with Gitea's form of its first comment.
    let mut threads: Vec<(Thread, &Value)> = Vec::new();
    for remark in &remarks {
        let is_on_a_line = remark["path"].is_string();
        let kind = if is_on_a_line { "inline" } else { "comment" };
        let mut comment = read_comment(kind, remark, me);
        let place = if comment.marker().is_some() {
            let named = take_thread_name(&mut comment.body);
            threads
                .iter()
                .position(|(thread, _)| Some(&thread.id) == named.as_ref())
        } else if is_on_a_line {
            continued(&threads, remark)
        } else {
            None
        };
        match place.and_then(|place| threads.get_mut(place)) {
            Some((thread, _)) => thread.comments.push(comment),
            None => threads.push((thread_of(comment, remark), remark)),
        }
    }
    threads.into_iter().map(|(thread, _)| thread).collect()
}

/// The place of the thread that a person's comment on a line goes on with.
fn continued(threads: &[(Thread, &Value)], remark: &Value) -> Option<usize> {
    let shares = |first: &Value, key: &str| first[key] == remark[key];
    let on_same_line = |first: &Value| {
        ["path", "position", "original_position"]
            .into_iter()
            .all(|key| shares(first, key))
    };
    // The reply button files a comment under the review of the one that it answers.
    let answered = threads
        .iter()
        .rposition(|(_, first)| on_same_line(first) && shares(first, "pull_request_review_id"));
    answered.or_else(|| {
        threads
            .iter()
            .rposition(|(_, first)| on_same_line(first) && is_unmoved(first, remark))
    })
}

/// Whether two comments are on lines with the same text. A hunk ends with its comment's line.
fn is_unmoved(first: &Value, remark: &Value) -> bool {
    let [first, remark] = [first, remark].map(|comment| text(&comment["diff_hunk"]));
    first.lines().last() == remark.lines().last()
}

/// Removes the last line of one of Galley's replies, and returns the thread that it names.
fn take_thread_name(body: &mut String) -> Option<String> {
    let (kept, rest) = body.rsplit_once(REPLY_TO)?;
    let name = rest.trim_end().strip_suffix(" -->")?.to_owned();
    body.truncate(kept.len());
    Some(name)
}

pub(super) fn read_comment(kind: &str, remark: &Value, me: u64) -> Comment {
    Comment {
        id: format!("{kind}-{}", remark["id"]),
        author: user(&remark["user"]),
        own_login: remark["user"]["id"] == me,
        body: text(&remark["body"]),
        review: remark["pull_request_review_id"]
            .as_u64()
            .map(|id| format!("review-{id}")),
    }
}

/// Where a comment is, if it is on the diff. The side that it is not on has the line 0.
fn place_of(remark: &Value) -> Option<Place> {
    let line = |key: &str| {
        u32::try_from(remark[key].as_u64()?)
            .ok()
            .filter(|line| *line > 0)
    };
    let old = line("original_position");
    Some(Place {
        path: remark["path"].as_str()?.to_owned(),
        line: line("position").or(old),
        old_side: old.is_some(),
        hunk: text(&remark["diff_hunk"]),
        commit: commit(&remark["commit_id"]),
    })
}

fn thread_of(first: Comment, remark: &Value) -> Thread {
    Thread {
        id: first.id.clone(),
        inline: remark["path"].is_string(),
        place: place_of(remark),
        resolved: !remark["resolver"].is_null(),
        can_toggle: false,
        comments: vec![first],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ME: u64 = 1;

    fn remark(id: u64, author: u64, review: u64, line: &str, body: &str) -> Value {
        json!({
            "id": id, "user": {"id": author}, "pull_request_review_id": review, "body": body,
            "path": "a", "position": 2, "diff_hunk": format!("@@ -0,0 +1,2 @@\n+{line}"),
        })
    }

    #[test]
    fn comments_on_one_line_go_to_the_thread_that_they_answer() {
        let reply = format!("<!-- galley:closed -->\nFixed{REPLY_TO}inline-1 -->");
        let remarks = vec![
            remark(5, ME, 13, "moved", &reply),
            remark(1, ME, 10, "x", "<!-- galley:finding F1 -->"),
            remark(2, ME, 11, "x", "<!-- galley:finding F2 -->"),
            remark(3, 2, 10, "x", "By the reply button"),
            remark(4, 2, 12, "x", "In a review of my own"),
            remark(6, 2, 14, "other text", &reply),
        ];
        let threads = group(remarks, ME);
        let ids =
            |thread: &Thread| Vec::from_iter(thread.comments.iter().map(|each| each.id.clone()));
        assert_eq!(
            Vec::from_iter(threads.iter().map(ids)),
            [
                vec!["inline-1", "inline-3", "inline-5"],
                vec!["inline-2", "inline-4"],
                vec!["inline-6"]
            ]
        );
        assert!(threads[0].comments[2].body.ends_with("Fixed"));
    }
}
