//! Telling a remote that is out of reach for now from one that needs a person.
//!
//! Git exits with the same code for both, so only its words, and those of curl and ssh, can tell.

use galley_contract::ErrorKind;

/// What is said of a network or a server that is down.
const OUTAGES: &[&str] = &[
    "Could not resolve host",
    "Could not resolve proxy",
    "Temporary failure in name resolution",
    "unable to look up",
    "Failed to connect to",
    "Connection refused",
    "Connection reset",
    "Network is unreachable",
    "No route to host",
    "timed out",
    "Empty reply from server",
    "returned error: 5",
    "returned error: 408",
    "returned error: 429",
    "early EOF",
];

/// What is said of a failure that trying again will not mend.
const LASTING_FAILURES: &[&str] = &[
    "Authentication failed",
    "could not read Username",
    "could not read Password",
    "Permission denied",
    "permission denied",
    "Permission to ",
    "not allowed to push",
    "marked as read only",
    "access denied",
    "TF401027",
    "Host key verification failed",
    "does not appear to be a git repository",
    "not found",
    "does not exist",
    "repository not exported",
    "returned error: 4",
    "certificate verification failed",
    "SSL certificate problem",
    "URL rejected",
    "URL using bad/illegal format",
    "unable to find remote helper",
    "' not allowed",
    "cannot run ssh",
    "dubious ownership",
];

/// How git's own line starts when a push broke off after it had begun.
const BROKEN_OFF: &[&str] = &[
    "error: RPC failed",
    "send-pack: unexpected disconnect",
    "fatal: the remote end hung up unexpectedly",
];

/// Whether git said that the network or the server is down.
pub(super) fn is_outage(said: &str) -> bool {
    OUTAGES.iter().any(|words| said.contains(words))
}

/// Whether a failure to talk to the remote needs a person, or may pass by itself.
pub(crate) fn failure_kind(said: &str) -> ErrorKind {
    if !is_outage(said) && LASTING_FAILURES.iter().any(|words| said.contains(words)) {
        ErrorKind::NeedsUser
    } else {
        ErrorKind::Transient
    }
}

/// The kind of a push that exited with 1, as it does when a hook or the remote turns it down.
///
/// A hook may print anything, so only git's own lines count.
pub(super) fn refusal_kind(said: &str) -> ErrorKind {
    let is_gits = |line: &&str| {
        let is_servers_fault = line.starts_with('!')
            && (line.contains("[remote failure]") || line.contains("(Internal Server Error)"));
        is_servers_fault || BROKEN_OFF.iter().any(|start| line.starts_with(start))
    };
    let lines: Vec<&str> = said.lines().filter(is_gits).collect();
    if lines.is_empty() {
        return ErrorKind::NeedsUser;
    }
    failure_kind(&lines.join("\n"))
}

/// Whether a push that exited with 1 was stopped by the project's own `pre-push` hook.
///
/// Git then reports on no ref. Git LFS uploads from the same hook, and no edit mends its failures.
pub(super) fn is_hooks_refusal(said: &str) -> bool {
    let is_report = |line: &str| line.starts_with("!\t");
    let is_lfs = ["LFS", "git-lfs", "batch response", "batch request"]
        .iter()
        .any(|words| said.contains(words));
    said.contains("error: failed to push some refs") && !said.lines().any(is_report) && !is_lfs
}
