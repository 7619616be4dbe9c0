//! Nothing that a careless program does changes or vanishes unannounced.

mod branch;
mod hooks;
mod ignored;
mod outages;
mod unreadable;
mod watch;

use galley_contract::Settings;
use galley_review::{Gate, Ledger, Panel, Subject, check_paths};
use galley_vcs::{Committed, Error, Tool, Worktree};

use crate::{Fixture, TIME_LIMIT};

/// Plays `script` as `tool`, which passes.
fn run_tool(fixture: &Fixture, worktree: &mut Worktree, tool: Tool, script: &str) {
    worktree.admit(tool).unwrap();
    fixture.sh(worktree, script);
    worktree.tidy_after_pass().unwrap();
}

/// `script`, with the global config that the library's git reads and not the fixture's own.
fn with_global_config(script: &str) -> String {
    format!("HOME='{}'; {script}", std::env::var("HOME").unwrap())
}

/// Submits an edit, and commits it as if a person had accepted it.
fn commit_work(fixture: &Fixture, worktree: &mut Worktree) -> Result<Committed, Error> {
    let submission = fixture.attempt(worktree, "echo work > README.md");
    let settings = Settings::default();
    let cleared = check_paths(&submission.tree, &submission.paths, &[], &settings).unwrap();
    let gate = Gate {
        ledger: &Ledger::default(),
        subject: &Subject {
            base: fixture.head(),
            tree: submission.tree.clone(),
            brief: String::new(),
            report: None,
        },
        panel: &Panel::new(&settings.review, &submission.paths, None),
        criteria: &[],
        checks: &[],
        results: &[],
        since_round: 0,
    };
    let accepted = gate.overrule(&cleared).0;
    let committed = worktree.commit(&accepted, "Work", &[], TIME_LIMIT, &fixture.log())?;
    if let Committed::Made(commit) = &committed {
        worktree.advance_to(commit)?;
    }
    Ok(committed)
}

/// Asserts that there is one sentence for each of `expected`, and that it holds all of its words.
#[track_caller]
fn assert_says(sentences: &[String], expected: &[&[&str]]) {
    assert_eq!(sentences.len(), expected.len(), "{sentences:#?}");
    for words in expected {
        let holds_all = |sentence: &String| words.iter().all(|word| sentence.contains(word));
        assert!(sentences.iter().any(holds_all), "{words:?} {sentences:#?}");
    }
}

/// The content of the copy that `sentence` ends by naming.
fn named_copy(sentence: &str) -> String {
    let (_, copy) = sentence.rsplit_once(" is in ").unwrap();
    crate::read(copy.trim_end_matches('.'))
}
