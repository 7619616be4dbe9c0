//! Keeping the machine awake, against a stand-in for the system's inhibitor.

use galley_process::KeepAwake;
use galley_testkit::{Running, Scratch, is_alive, wait_until};

#[test]
#[ignore = "a part that other tests start"]
fn act_as_galley() {
    let Some(out) = std::env::var_os("OUT").map(std::path::PathBuf::from) else {
        return;
    };
    let awake = KeepAwake::start();
    wait_until("the word to let go", || out.join("drop").exists());
    drop(awake);
    wait_until("the word to exit", || out.join("exit").exists());
}

fn start(scratch: &Scratch, path: &str) -> Running {
    let mut command = scratch.command(std::env::current_exe().unwrap());
    command
        .args(["--exact", "awake::act_as_galley", "--ignored"])
        .env("PATH", path);
    Running::start(command)
}

#[test]
fn the_inhibitor_ends_with_the_guard_or_with_galley() {
    for crash in [false, true] {
        let scratch = Scratch::empty();
        for name in ["systemd-inhibit", "caffeinate"] {
            scratch.script(
                name,
                r#"echo $$ > $OUT/pid; while [ "${1#-}" != "$1" ]; do shift; done; exec "$@""#,
            );
        }
        let galley = start(
            &scratch,
            &format!("{}:/usr/bin:/bin", scratch.repo.display()),
        );
        let inhibitor = scratch.pid("pid");
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert!(is_alive(inhibitor));
        if crash {
            galley.kill();
        } else {
            scratch.release("drop");
        }
        wait_until("the inhibitor to end", || !is_alive(inhibitor));
    }
}

#[test]
fn a_system_without_an_inhibitor_gets_no_complaint() {
    let scratch = Scratch::empty();
    scratch.release("drop");
    scratch.release("exit");
    assert_eq!(
        start(&scratch, scratch.repo.to_str().unwrap())
            .wait()
            .exits(0)
            .stderr,
        ""
    );
}
