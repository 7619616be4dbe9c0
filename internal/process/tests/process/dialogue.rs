//! A program that is answered while it runs.

use std::process::Command;
use std::time::Duration;

use galley_process::{Activity, Ending, Input, Policy, ProcessScope, Program};

#[test]
fn input_stays_open_for_replies_and_for_its_delay() {
    let delay = Duration::from_millis(300);
    let input = Input::default();
    input.send(b"first\n");
    let finished = Program::new(
        Command::new("cat"),
        &ProcessScope::new(),
        &Policy::trusted(),
    )
    .dialogue(input.clone())
    .timeout(Duration::from_secs(120))
    .on_line(|_| {
        input.send(b"second\n");
        input.close_after(delay);
        Activity::Output
    })
    .run()
    .unwrap();
    assert_eq!(finished.ending, Ending::Exited(0));
    assert_eq!(finished.stdout, b"first\nsecond\n");
    // A slow machine can only make this truer.
    assert!(finished.elapsed >= delay);
}
