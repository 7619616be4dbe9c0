//! The user hears of a task's end, whichever command brought it about.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;

use galley_testkit::{World, revise, tool};
use serde_json::{Value, json};

use super::{queue, watching};
use crate::world;

const HOSTILE: &str = r#"-x "quoted" \ $(touch pwned) <!channel> & more"#;

fn notify_with(world: &World, command: impl Into<Value>) {
    let on = ["accepted", "failed", "needs_supervisor_review"];
    world.daemon_config(&json!({"notifications": {"on": on, "command": command.into()}}));
}

fn example(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../examples")
        .join(name)
        .to_str()
        .unwrap()
        .to_owned()
}

#[test]
fn each_ending_is_told_once_by_the_command_that_caused_it() {
    let world = world();
    notify_with(
        &world,
        r#"sleep 0.1; cat > "$OUT/last"
           echo "$GALLEY_TASK_ID $GALLEY_TASK_STATUS" >> "$OUT/told""#,
    );
    world
        .galley(&[
            "run",
            &world.task_file(&world.task("ran").supervisor([revise([])])),
        ])
        .exits(1);
    world.galley(&["task", "approve", "ran"]).exits(0);
    queue(&world, &world.task("cancelled"));
    world.galley(&["task", "cancel", "cancelled"]).exits(0);
    world.run_task(&world.task("invalid").set("gaol", "A typo"));
    world.run_task(&world.task("t").set("goal", HOSTILE));

    let told = fs::read_to_string(world.out.join("told")).unwrap();
    assert_eq!(
        told,
        "ran needs_supervisor_review\nran accepted\ncancelled failed\ninvalid failed\nt accepted\n"
    );
    let last: Value = serde_json::from_slice(&fs::read(world.out.join("last")).unwrap()).unwrap();
    let expected = json!({
        "task_id": "t", "status": "accepted", "repo": world.repo, "summary": HOSTILE,
        "run_dir": world.root.join("runs/t"), "show_hint": "galley task show t",
        "kind": null, "next": world.show("t")["next"],
    });
    assert_eq!(last, expected);
}

#[test]
fn a_command_that_hangs_or_fails_holds_up_no_task() {
    let world = world();
    notify_with(
        &world,
        r#"until [ -e "$OUT/go" ] || [ ! -d "$OUT" ]; do sleep 0.05; done; exit 3"#,
    );
    let daemon = watching(&world, &["--max-concurrent-tasks", "1"]);
    for id in ["one", "two"] {
        queue(&world, &world.task(id));
    }
    world.galley(&["task", "wait", "one", "two"]).exits(0);
    assert!(!daemon.stderr().contains("notification command"));
    world.release("go");
    super::wait_for_log(&daemon, "The notification command for one");
    assert_eq!(world.show("one")["status"], "accepted");
}

#[test]
fn the_desktop_example_passes_the_summary_as_text() {
    let mut world = world();
    let program = world.script(
        world.dir.join("bin/notify-send"),
        r#"printf '%s\n' "$@" > "$OUT/shown""#,
    );
    let path = format!(
        "{}:{}",
        program.parent().unwrap().display(),
        world.env["PATH"].display()
    );
    world.set_env("PATH", path);
    notify_with(&world, example("notify-desktop.sh"));
    world.run_task(&world.task("t").set("goal", HOSTILE));
    let body = r#"-x "quoted" \ $(touch pwned) &lt;!channel&gt; &amp; more"#;
    assert_eq!(
        world.wait_for("shown"),
        format!("--app-name\nGalley\n--\nGalley: t is accepted\n{body}")
    );
}

#[test]
fn the_slack_example_posts_the_summary_as_text() {
    let Some(_) = tool("curl") else { return };
    let world = world();
    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
    world.write(
        world.home.join(".config/galley/slack-webhook"),
        format!("http://{}/\n", webhook.local_addr().unwrap()),
    );
    let posted = world.out.join("posted");
    std::thread::spawn(move || {
        let mut request = BufReader::new(webhook.accept().unwrap().0);
        let headers: Vec<_> = (&mut request)
            .lines()
            .map(Result::unwrap)
            .take_while(|it| !it.is_empty())
            .collect();
        let length = headers
            .iter()
            .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap()];
        request.read_exact(&mut body).unwrap();
        fs::write(posted, body).unwrap();
        request
            .get_mut()
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            .unwrap();
    });
    notify_with(&world, example("notify-slack.sh"));
    let file = world.task_file(&world.task("t").set("goal", HOSTILE));
    world.galley(&["run", &file]).exits(0);

    let posted: Value =
        serde_json::from_slice(&fs::read(world.out.join("posted")).unwrap()).unwrap();
    let summary = r#"-x "quoted" \ $(touch pwned) &lt;!channel&gt; &amp; more"#;
    assert_eq!(
        posted["text"],
        format!("t is accepted\n{summary}\ngalley task show t")
    );
}
