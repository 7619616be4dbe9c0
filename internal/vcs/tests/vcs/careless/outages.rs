//! A failure that passes by itself is told from one that needs a person.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use galley_contract::ErrorKind::{self, NeedsUser, Transient};
use galley_vcs::Committed;

use super::commit_work;
use galley_vcs::Pushed;

use crate::{Fixture, TIME_LIMIT, failure, isolated};

/// The port of a server that answers with `status`, or hangs up if that is empty.
///
/// With `lists_refs`, it first lets a push begin.
fn serve(status: &'static str, lists_refs: bool) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            if lists_refs && request[0].starts_with("GET") {
                let line = format!("{} capabilities^{{}}\0report-status\n", "0".repeat(40));
                let length = line.len() + 4;
                let body = format!("001f# service=git-receive-pack\n0000{length:04x}{line}0000");
                let kind = "Content-Type: application/x-git-receive-pack-advertisement";
                write!(stream, "HTTP/1.0 200 OK\r\n{kind}\r\n\r\n{body}").unwrap();
            } else if !status.is_empty() {
                write!(stream, "HTTP/1.0 {status}\r\nContent-Length: 0\r\n\r\n").unwrap();
                // Closing with a request's body unread would reset the connection.
                std::io::copy(&mut stream, &mut std::io::sink()).ok();
            }
        }
    });
    port
}

fn use_origin(fixture: &Fixture, port: u16) {
    let url = format!("http://127.0.0.1:{port}/repo");
    fixture.scratch.git(&["config", "remote.origin.url", &url]);
}

fn failed_push(fixture: &Fixture) -> ErrorKind {
    let repo = &fixture.repo;
    let log = fixture.log();
    match repo.push(repo.root(), &fixture.head(), "topic", TIME_LIMIT, &log) {
        Ok(Pushed::Refused(_) | Pushed::RefusedByHook(_)) => NeedsUser,
        other => failure(other).kind(),
    }
}

#[test]
fn a_remote_that_is_down_may_pass_and_one_that_refuses_does_not() {
    isolated(|fixture| {
        let answers = [
            ("", Transient),
            ("503 Service Unavailable", Transient),
            ("429 Too Many Requests", Transient),
            ("400 Bad Request", NeedsUser),
            ("401 Unauthorized", NeedsUser),
            ("403 Forbidden", NeedsUser),
            ("404 Not Found", NeedsUser),
        ];
        for (status, kind) in answers {
            use_origin(fixture, serve(status, false));
            let fetched = failure(fixture.repo.fetch("refs/heads/main"));
            assert_eq!(fetched.kind(), kind, "{fetched}");
            assert_eq!(failed_push(fixture), kind, "{status}");
            let tried = failure(fixture.repo.check_may_push(&fixture.head()));
            assert_eq!(tried.kind(), kind, "{tried}");
            let by_id = fixture.repo.fetch_by_id(&"1".repeat(40).parse().unwrap());
            assert_eq!(by_id.is_err(), kind == Transient, "{status}");
        }
    });
}

#[test]
fn a_push_that_breaks_off_may_pass_whatever_a_refusing_hook_prints() {
    isolated(|fixture| {
        use_origin(fixture, serve("502 Bad Gateway", true));
        assert_eq!(failed_push(fixture), Transient);
        use_origin(fixture, serve("413 Content Too Large", true));
        assert_eq!(failed_push(fixture), NeedsUser);
        let hook = "echo a test failed: Connection refused; exit 1";
        fixture.scratch.hook("pre-push", hook);
        assert_eq!(failed_push(fixture), NeedsUser);
    });
}

#[test]
fn a_full_disk_is_no_hooks_refusal() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        fixture.scratch.hook("pre-commit", "echo no; exit 1");
        let refused = commit_work(fixture, &mut worktree).unwrap();
        assert!(matches!(refused, Committed::Rejected(_)), "{refused:?}");

        let full = "echo 'cp: cache: No space left on device' >&2; exit 1";
        fixture.scratch.hook("pre-commit", full);
        let committed = commit_work(fixture, &mut worktree);
        assert_eq!(failure(committed).kind(), Transient);
        let ran = worktree.run_pre_commit(TIME_LIMIT, &fixture.log());
        assert_eq!(failure(ran).kind(), Transient);
    });
}
