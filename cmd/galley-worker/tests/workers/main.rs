//! Tasks on real workers, through a real Temporal server. Each worker has a home of its own.

/// The test's [`galley_testkit::Fleet`]. Without Temporal, the test ends here.
macro_rules! fleet {
    () => {
        match galley_testkit::Fleet::start(env!("CARGO_BIN_EXE_galley-worker")) {
            Some(fleet) => fleet,
            None => return,
        }
    };
}

mod pipeline;
mod real_agents;
mod recovery;
mod settings;
mod steering;
mod tls;
mod trust;

use galley_testkit::{Fleet, Step, sh, wait_until};
use serde_json::{Value, json};

/// An executor's step that writes `half.txt`, leaves its pid in `$OUT/name`, and waits for
/// [`release`].
fn held(name: &str) -> Step {
    sh(&format!("echo half > half.txt; {}", hold(name)))
}

/// A snippet that leaves its pid in `$OUT/name`, and lives until [`release`].
fn hold(name: &str) -> String {
    format!(
        "echo $$ > $OUT/{name}; until [ -e $OUT/{name}-goes-on ]; do [ -d $OUT ]; sleep 0.1; done"
    )
}

fn release(fleet: &Fleet, name: &str) {
    fleet.release(&format!("{name}-goes-on"));
}

fn criterion(check: &str) -> Value {
    json!({"id": "AC1", "text": "It passes", "check": check})
}

/// The text of a file in `$OUT`, which is empty if there is none.
fn left(fleet: &Fleet, name: &str) -> String {
    std::fs::read_to_string(fleet.out.join(name)).unwrap_or_default()
}

fn logs(fleet: &Fleet, id: &str) -> String {
    fleet.galley(&["task", "logs", id]).stdout
}

/// Waits until the task says that it waits for something that has `words` in it.
#[track_caller]
fn wait_for_reason(fleet: &Fleet, id: &str, words: &str) {
    wait_until(&format!("{id} to wait for {words:?}"), || {
        let shown = fleet.galley(&["task", "show", id, "-o", "json"]);
        shown.code == Some(0) && shown.json()["waiting"].to_string().contains(words)
    });
}

fn losses(fleet: &Fleet, id: &str) -> usize {
    let dropped = fleet.job_events(id, "dropped");
    dropped.iter().filter(|event| event["lost"] == true).count()
}

/// Every object that the remote has ever been sent, as text.
fn all_on_remote(fleet: &Fleet) -> String {
    let mut git = fleet.command("git");
    git.current_dir(&fleet.remote);
    git.args(["cat-file", "--batch", "--batch-all-objects"]);
    String::from_utf8_lossy(&git.output().unwrap().stdout).into_owned()
}
