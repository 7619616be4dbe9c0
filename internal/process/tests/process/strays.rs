//! Ending what is ours, and nothing else.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use galley_process::{Policy, ProcessScope, Program};
use galley_testkit::{Running, Scratch, is_alive};

use crate::bash;

/// Each way of getting away. `set -m` gives a background command a process group of its own.
const ESCAPES: &[(&str, &str)] = &[
    ("plain", "stay plain &"),
    ("group", "(set -m; stay group &)"),
    (
        "bare",
        r#"(env -i sh -c 'echo $$ > "$0"; exec sleep 90' $OUT/bare &)"#,
    ),
    ("frozen", "stay frozen & await frozen; kill -STOP $!"),
    #[cfg(target_os = "linux")]
    (
        "hidden",
        r#"(env -i setsid sh -c 'echo $$ > "$0"; exec sleep 90' $OUT/hidden &)"#,
    ),
];

fn escapes() -> String {
    ESCAPES
        .iter()
        .map(|(name, script)| format!("{script}\nawait {name}\n"))
        .collect()
}

fn survivors(scratch: &Scratch) -> Vec<&'static str> {
    ESCAPES
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| is_alive(scratch.pid(name)))
        .collect()
}

#[test]
fn nothing_outlives_a_contained_job() {
    let scratch = Scratch::empty();
    assert!(
        bash(&scratch, &ProcessScope::new(), &escapes())
            .contain()
            .run()
            .unwrap()
            .success()
    );
    assert_eq!(survivors(&scratch), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_keeps_changing_its_pid_is_caught() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let script = "hop() { echo >> $OUT/hops && ((SECONDS < 60)) && { hop & }; }
        (set -m; hop >&- 2>&- &) >&- 2>&-; await hops";
    bash(&scratch, &scope, script).contain().run().unwrap();
    let hops = || scratch.out.join("hops").metadata().unwrap().len();
    let before = hops();
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(hops(), before);
}

#[test]
fn siblings_and_strangers_are_left_alone() {
    let scratch = Scratch::empty();
    let ours = ProcessScope::new();
    let theirs = ProcessScope::new();
    let mut sleep = Command::new("sleep");
    sleep.arg("90");
    let unmarked = Running::start(sleep);
    bash(&scratch, &theirs, "stay stranger & await stranger")
        .run()
        .unwrap();

    std::thread::scope(|threads| {
        let job = threads.spawn(|| {
            bash(&scratch, &ours, "stay own & await own; await sibling")
                .contain()
                .run()
                .unwrap()
        });
        scratch.pid("own");
        bash(&scratch, &ours, "stay sibling & await sibling")
            .run()
            .unwrap();
        assert!(job.join().unwrap().success());
    });
    assert_eq!(
        ["own", "sibling"].map(|name| is_alive(scratch.pid(name))),
        [false, true]
    );

    assert_eq!(ours.end_all(), 1);
    assert_eq!(
        [
            scratch.pid("sibling"),
            scratch.pid("stranger"),
            unmarked.pid()
        ]
        .map(is_alive),
        [false, true, true]
    );
    assert_eq!(theirs.end_all(), 1);
}

#[test]
fn an_unmarked_child_is_known_by_its_parent_even_after_the_parent_dies() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    // No program is involved, so there is no second mark and no process group to go by.
    let mark = bash(&scratch, &scope, "printf %s $GALLEY_CUSTODY")
        .run()
        .unwrap()
        .stdout;
    let mut parent = scratch.command("bash");
    parent.env("GALLEY_CUSTODY", String::from_utf8(mark).unwrap());
    parent.args([
        "-c",
        r#"set -m; env -i sh -c 'trap "" TERM; echo $$ > "$0"; exec sleep 90' $OUT/child & wait"#,
    ]);
    let _parent = Running::start(parent);
    let child = scratch.pid("child");
    assert_eq!(scope.end_all(), 2);
    assert!(!is_alive(child));
}

#[test]
fn a_spared_server_and_its_children_live_on() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let name = "a-long-named-build-server";
    scratch.script(
        name,
        "sleep 90 & echo $! > $OUT/worker; echo $$ > $OUT/server; wait",
    );
    let sparing = scope.clone().sparing(vec![name.into()]);
    let script = format!("./{name} & stay other & await server; await other");
    bash(&scratch, &sparing, &script).contain().run().unwrap();
    assert_eq!(sparing.end_all(), 0);
    assert_eq!(
        ["server", "worker", "other"].map(|name| is_alive(scratch.pid(name))),
        [true, true, false]
    );
    assert_eq!(scope.end_all(), 2);
}

#[test]
fn a_panic_in_the_caller_ends_the_job() {
    let scratch = Scratch::empty();
    let job = bash(
        &scratch,
        &ProcessScope::new(),
        "stay child & await child; echo; wait",
    )
    .on_line(|_| panic!("on purpose"));
    assert!(catch_unwind(AssertUnwindSafe(|| job.run())).is_err());
    assert!(!is_alive(scratch.pid("child")));
}

#[test]
fn a_damaged_or_newer_token_is_refused() {
    let token = ProcessScope::new().token();
    assert_eq!(
        ProcessScope::from_token(&format!("{token}\n"))
            .unwrap()
            .token(),
        token
    );
    for bad in [
        "",
        "v1-0",
        "v1-ffffffffffffffff",
        &token[..token.len() - 1],
        &token.replace("v1", "v2"),
    ] {
        assert!(ProcessScope::from_token(bad).is_none(), "{bad}");
    }
}

/// This test binary again, in the part of a Galley that runs `script` in the scope of `token`.
fn galley(scratch: &Scratch, scope: &ProcessScope, script: &str) -> Command {
    let mut command = scratch.command(std::env::current_exe().unwrap());
    command.args(["--exact", "strays::act_as_galley", "--ignored"]);
    command
        .env("TOKEN", scope.token())
        .env("SCRIPT", format!("{}{script}", crate::PRELUDE));
    command
}

#[test]
#[ignore = "a part that other tests start"]
fn act_as_galley() {
    let (Ok(token), Ok(script)) = (std::env::var("TOKEN"), std::env::var("SCRIPT")) else {
        return;
    };
    let mut command = Command::new("bash");
    command.args(["-c", &script]);
    let job = Program::new(
        command,
        &ProcessScope::from_token(&token).unwrap(),
        &Policy::trusted(),
    );
    let job = if std::env::var_os("UNCONTAINED").is_some() {
        job
    } else {
        job.contain()
    };
    assert!(job.run().unwrap().success());
}

#[test]
fn the_token_finds_what_a_killed_galley_left() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let daemon = Running::start(galley(
        &scratch,
        &scope,
        &format!("{}stay agent", escapes()),
    ));
    let agent = scratch.pid("agent");
    daemon.kill();
    assert_eq!(survivors(&scratch).len(), ESCAPES.len());

    assert_eq!(
        ProcessScope::from_token(&scope.token()).unwrap().end_all(),
        ESCAPES.len() + 1
    );
    assert_eq!(survivors(&scratch), [""; 0]);
    assert!(!is_alive(agent));
}

#[test]
fn a_galley_inside_a_check_ends_its_own_strays_and_not_the_check() {
    let scratch = Scratch::empty();
    let inner = galley(&scratch, &ProcessScope::new(), &escapes());
    // Uncontained, so that whatever is ended was ended by the inner one.
    assert!(
        Program::new(inner, &ProcessScope::new(), &Policy::trusted())
            .run()
            .unwrap()
            .success()
    );
    assert_eq!(survivors(&scratch), [""; 0]);
}

#[test]
fn the_outer_galley_ends_what_a_killed_inner_one_left() {
    let scratch = Scratch::empty();
    let inner = galley(
        &scratch,
        &ProcessScope::new(),
        &format!("{}kill -9 $PPID", escapes()),
    );
    assert!(
        !Program::new(inner, &ProcessScope::new(), &Policy::trusted())
            .contain()
            .run()
            .unwrap()
            .success()
    );
    // When these tests are themselves a Galley's check, the outermost place for a mark is taken.
    if cfg!(target_os = "linux") && std::env::var_os("GALLEY_CUSTODY").is_none() {
        assert_eq!(survivors(&scratch), [""; 0]);
    }
    assert!(!is_alive(scratch.pid("group")));
}

#[test]
#[cfg(target_os = "linux")]
fn a_job_cannot_reach_the_terminal_that_galley_runs_in() {
    let Some(script) = galley_testkit::tool("script") else {
        return;
    };
    let scratch = Scratch::empty();
    let probe = "if (: < /dev/tty); then echo reached; else echo none; fi >> $OUT/tty";
    let inner = galley(&scratch, &ProcessScope::new(), probe);
    let run = r#""$GALLEY" --exact strays::act_as_galley --ignored"#;
    let mut terminal = scratch.command(script);
    terminal
        .envs(
            inner
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .env("GALLEY", inner.get_program());
    terminal.args([
        "-qec",
        &format!("{probe}; {run} && UNCONTAINED=1 {run}"),
        "/dev/null",
    ]);
    Running::start(terminal).wait().exits(0);
    assert_eq!(scratch.wait_for("tty"), "reached\nnone\nnone");
}
