use std::process::Command;

use galley_process::{Custody, Ending, Job};

#[test]
fn runs_a_program() {
    let mut command = Command::new("sh");
    command.args(["-c", "cat; sleep 60 & exit 3"]);
    let done = Job::new(command, &Custody::new()).stdin(b"hi").contain().run().unwrap();
    assert_eq!((done.ending, done.stdout.as_slice()), (Ending::Exited(3), &b"hi"[..]));
}
