//! Galley's findings ledger, review payloads and gates. Pure: no files, no programs, no clock.
//!
//! An [`Inspection`] reads a change as it streams past, and [`check_inspected`] turns what it
//! found into a [`PathsCleared`]. The [`Ledger`] remembers every [`Finding`] and [`Round`]. The
//! [`Gate`] makes the only [`AcceptedTree`] there is. File contents come in through a [`Source`]. A
//! [`Judge`] says who stands behind a reviewer's name, and [`LedgerChanges`] are what a journal
//! stores of a round.
//!
//! One round, call by call:
//!
//! ```ignore
//! // The path rules.
//! let mut inspection = Inspection::new([(&input_path, input_bytes)]);
//! inspection.feed(line); // for each ChangedLine from the base to the tree
//! let seen = inspection.finish(&whole_diff, &settings.checks);
//! let cleared = check_inspected(&tree, &changed, &seen, &settings)?;
//!
//! // What the executor declined, and where the findings are now.
//! ledger.dispute(id, reason, "executor")?;
//! match ledger.anchored_in().filter(|old| **old != tree).map(|old| diff(old, &tree)) {
//!     Some(Ok(diff)) => ledger.carry(&tree, &diff, &source),
//!     Some(Err(_gone)) => ledger.carry_by_search(&tree, &changed, &source),
//!     None => {}
//! }
//!
//! // Who is asked, and what each is shown. With nothing new, `needs_round` is false.
//! ledger.seat(&judges(&settings.review, Some(&rules)));
//! let subject = Subject { base, tree, brief, report: None };
//! let panel = Panel::new(&settings.review, &changed, pick.as_ref());
//! for name in ledger.due(&subject, &panel) {
//!     let look = ledger.look(&name, &subject); // or Look::Full, if a resume or a replay fails
//!     let shown = match &look {
//!         Look::Full => whole_diff.clone(),
//!         Look::Delta { tree, base } => diff(replayed(tree, base), &subject.tree),
//!         Look::Unchanged => Vec::new(),
//!     };
//!     let request = ReviewRequest {
//!         round: ledger.round() + 1, // without the 1 in a catch-up
//!         diff: ledger.payload(&name, look.mode(), &shown, &whole_diff, full_patch, section),
//!         open_findings: ledger.findings_for(&name, &settings.review),
//!         dismissed_findings: ledger.dismissed_findings(),
//!         answers: Vec::new(),
//!         edited_by_hand: Vec::new(),
//!         earlier_acceptance: ledger.acceptance().to_vec(),
//!         ..
//!     };
//!     let verdict = ask(&request);
//!     check_answer(&request, &verdict, name == SUPERVISOR)?; // on a fault, ask once more
//!     answers.push(Answer::new(&request, verdict));
//! }
//! ledger.record_round(&subject, &panel, now, &answers, &source);
//!
//! let gate = Gate { ledger: &ledger, subject: &subject, panel: &panel, .. };
//! match gate.decide(&cleared) {
//!     Decision::Accept(accepted) => commit(accepted.tree()),
//!     Decision::CatchUp(names) => {} // ask them as above, `record_catch_up`, and decide again
//!     Decision::Revise { feedback } => revise(feedback, ledger.open_findings(&settings.review)),
//!     Decision::HardStop(why) | Decision::NeedsPerson(why) => stop(why),
//! }
//! ```

mod anchor;
mod answer;
mod changes;
mod command;
mod credentials;
mod dependency_folders;
mod file_kind;
mod finding;
mod gate;
mod inspection;
mod judge;
mod ledger;
mod lost_tests;
mod matcher;
mod panel;
mod path_rules;
mod payload;
mod policy;
mod private_key;
mod report;
mod round;
mod second_opinion;
mod secrets;
mod test_marks;
mod warnings;
mod wording;

pub use anchor::Source;
pub use answer::{Answer, check_answer};
pub use changes::LedgerChanges;
pub use command::files_run_by;
pub use file_kind::is_test_file;
pub use finding::{Finding, Ruling, RulingKind};
pub use gate::{AcceptedTree, Decision, Gate};
pub use inspection::{Inspected, Inspection, SecretHit};
pub use judge::{Judge, Judges, judges};
pub use ledger::{Ledger, RulingError, Standing, Subject};
pub use panel::{Look, Panel, Pick};
pub use path_rules::{PathsCleared, check_inspected, check_paths};
pub use payload::MAX_DIFF_BYTES;
pub use round::Round;
pub use secrets::{redact, redact_part, redact_value};
