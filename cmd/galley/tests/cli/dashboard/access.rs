//! Only the owner gets in.

use std::os::unix::fs::symlink;

use galley_testkit::Running;

use super::{FORM, Ui};
use crate::world;

#[test]
fn nothing_is_served_without_the_token() {
    let world = world();
    world.run_task(&world.task("t"));
    let ui = Ui::start(&world);
    let other = Ui::start(&world);
    let wrong_cookie = format!("Cookie: galley_{}={}", ui.port, other.token);
    let paths = [
        "/",
        "/events",
        "/app.js",
        "/tasks/t",
        "/tasks/t/diff",
        "/tasks/t/evidence/events.jsonl",
        "/absent",
    ];
    for path in paths {
        for query in [
            "",
            "?token=",
            &format!("?token={}", &ui.token[..20]),
            &format!("?token={}", other.token),
        ] {
            ui.send(&format!("GET {path}{query}"), &[], "")
                .has(401, "galley ui");
        }
        ui.send(
            &format!("GET {path}"),
            &[&wrong_cookie, &other.cookie()],
            "",
        )
        .has(401, "galley ui");
    }
    ui.send(
        "POST /tasks/t/actions/archive",
        &[FORM, &format!("Origin: {}", ui.origin())],
        "",
    )
    .has(401, "galley ui");
    assert_eq!(world.show("t")["status"], "accepted");
}

#[test]
fn the_token_earns_a_cookie_named_by_the_port() {
    let world = world();
    let ui = Ui::start(&world);
    let reply = ui
        .send(&format!("GET /?token={}", ui.token), &[], "")
        .has(200, "No tasks yet");
    let expected = format!(
        "galley_{}={}; Path=/; HttpOnly; SameSite=Strict",
        ui.port, ui.token
    );
    assert_eq!(reply.header("set-cookie"), Some(&*expected));
    assert!(!reply.body.contains(&ui.token));
    let policy = reply.header("content-security-policy").unwrap();
    assert!(
        policy.starts_with("default-src 'none';") && !policy.contains("unsafe"),
        "{policy}"
    );
    ui.send("GET /", &[&format!("{}; theirs=é", ui.cookie())], "")
        .has(200, "No tasks yet");
    assert!(!world.root.exists(), "looking makes no root");
}

#[test]
fn a_foreign_host_is_refused_even_with_the_token() {
    let world = world();
    let ui = Ui::start(&world);
    let with_host = |host: &str| {
        ui.send("GET /", &[&ui.cookie(), &format!("Host: {host}")], "")
            .status
    };
    for name in ["galley.example", "127.0.0.1.example", "localhost.example"] {
        assert_eq!(with_host(&format!("{name}:{}", ui.port)), 403, "{name}");
    }
    assert_eq!(
        [with_host("127.0.0.1"), with_host("127.0.0.1:1")],
        [403, 403]
    );
    assert_eq!(with_host(&format!("localhost:{}", ui.port)), 200);
}

#[test]
fn only_a_post_from_the_dashboard_itself_changes_a_task() {
    let world = world();
    world.run_task(&world.task("t"));
    let ui = Ui::start(&world);
    for origin in [
        "Origin: https://galley.example",
        "Origin: http://127.0.0.1:1",
        "Origin: null",
    ] {
        ui.send(
            "POST /tasks/t/actions/archive",
            &[&ui.cookie(), FORM, origin],
            "",
        )
        .has(403, "own pages");
        ui.send("GET /tasks/t", &[&ui.cookie(), origin], "")
            .has(403, "own pages");
    }
    ui.send("POST /tasks/t/actions/archive", &[&ui.cookie(), FORM], "")
        .has(403, "own pages");
    assert_eq!(ui.get("/tasks/t/actions/archive").status, 405);
    assert_eq!(world.show("t")["status"], "accepted");

    assert_eq!(ui.act("t", "archive", "").status, 303);
    assert_eq!(world.show("t")["status"], "archived");
}

#[test]
fn evidence_is_plain_text_and_never_reached_through_dots_or_a_link() {
    let world = world();
    world.run_task(&world.task("t"));
    let ui = Ui::start(&world);
    let attempt = world.root.join("runs/t/attempt-1");
    let private = world.write(world.root.join("private"), "private words");
    world.write(
        attempt.join("a page.html"),
        "<script></script>".repeat(50_000),
    );
    symlink(&private, attempt.join("link")).unwrap();
    symlink(&world.root, attempt.join("folder")).unwrap();
    world.sh(r#"mkfifo "$GALLEY_ROOT/runs/t/attempt-1/pipe""#);

    let list = ui
        .get("/tasks/t/evidence")
        .has(200, "/tasks/t/evidence/attempt-1/a%20page.html");
    assert!(!list.body.contains("private") && !list.body.contains("attempt-1/link"));
    let page = ui.get("/tasks/t/evidence/attempt-1/a%20page.html");
    assert_eq!(page.body.len(), 17 * 50_000);
    assert_eq!(
        page.header("content-type"),
        Some("text/plain; charset=utf-8")
    );
    assert_eq!(page.header("x-content-type-options"), Some("nosniff"));

    let outside = [
        "../../private",
        "%2e%2e%2f%2e%2e%2fprivate",
        "attempt-1/../../../private",
        private.to_str().unwrap(),
    ];
    let no_files = [
        "attempt-1/link",
        "attempt-1/folder/private",
        "attempt-1/pipe",
        "attempt-1",
        "a%00b",
    ];
    for path in outside.into_iter().chain(no_files) {
        ui.get(&format!("/tasks/t/evidence/{path}"))
            .has(404, "no such file");
    }
    ui.get("/tasks/../evidence/private")
        .has(404, "No task is called");
}

#[test]
fn the_browser_is_started_with_a_token_that_works_once() {
    let mut world = world();
    for opener in ["xdg-open", "open"] {
        world.script(
            world.dir.join("bin").join(opener),
            r#"echo "$1" > "$OUT/new" && mv "$OUT/new" "$OUT/opened""#,
        );
    }
    let path = format!(
        "{}:{}",
        world.dir.join("bin").display(),
        std::env::var("PATH").unwrap()
    );
    world.set_env("PATH", path);
    let ui = Ui::of(Running::start(world.galley_command(&["ui", "--port", "0"])));
    let request = format!(
        "GET {}",
        world
            .wait_for("opened")
            .trim()
            .strip_prefix(&ui.origin())
            .unwrap()
    );
    assert!(
        ui.send(&request, &[], "")
            .has(200, "")
            .header("set-cookie")
            .is_some()
    );
    assert_eq!(ui.send(&request, &[], "").status, 401);
}

#[test]
fn a_port_in_use_is_named() {
    let world = world();
    let ui = Ui::start(&world);
    let outcome = world
        .galley(&["ui", "--no-open", "--port", &ui.port.to_string()])
        .exits(1);
    assert!(
        outcome
            .stderr
            .contains(&format!("cannot listen on port {}", ui.port)),
        "{outcome}"
    );
}
