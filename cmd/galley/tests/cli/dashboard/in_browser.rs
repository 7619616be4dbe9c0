//! What a person does in the dashboard.

use galley_testkit::{accept, finding, revise, sh};
use serde_json::json;

use super::Ui;
use super::browser::{Browser, ENTER};
use crate::world;

#[test]
fn a_running_task_is_followed_to_acceptance_without_a_reload() {
    let world = world();
    let task = world
        .task("t")
        .executor([sh("echo a > a").held_until("write")]);
    let task = task.supervisor([accept().held_until("rule")]);
    let ui = Ui::start(&world);
    let Some(browser) = Browser::open(&world, &ui) else {
        return;
    };
    browser.wait_for("main", "No tasks yet");
    assert_eq!(
        browser.eval("location.href"),
        format!("{}/", ui.origin()),
        "the token has left the address"
    );

    world.drop_task(&task);
    browser.wait_for("#queued #task-t", "no daemon is running");
    let _daemon = world.start_daemon(&[]);
    browser.wait_for("#running #task-t", "Follow the script");
    browser.press(&format!("j{ENTER}"));
    browser.wait_for("#status", "Running");
    browser.eval("window.sameDocument = true");

    browser.wait_for("#attempt-1", "Under way");
    world.release("write");
    browser.wait_for("#attempt-1", "1 file");
    world.release("rule");
    browser.wait_for("#status", "Accepted");
    browser.wait_for(
        "#outcome",
        &world.show("t")["commit"].as_str().unwrap()[..7],
    );
    browser.wait_for("#criteria", "1 of 1 met");
    browser.wait_for("#lines > .outcome", "");
    assert_eq!(browser.eval("window.sameDocument"), true);
    browser.assert_quiet_console();
}

#[test]
fn a_revision_is_requested_and_a_live_update_meanwhile_disturbs_nothing() {
    let world = world();
    let task = world
        .task("t")
        .executor(["echo a > a", "echo b > b", "echo c > c"])
        .budget(2);
    let task = task.supervisor([
        revise([finding("high", "a", 1, "Too short")]),
        revise([]).verify("still_present"),
        accept().verify("fixed"),
    ]);
    world.run_task(&task);
    let ui = Ui::start(&world);
    let Some(browser) = Browser::open(&world, &ui) else {
        return;
    };
    browser.visit("/tasks/t");
    browser.click("#attempt-1 summary");
    browser.click("#revise summary");
    browser.type_in("#revise textarea", "Add a file");
    browser.eval("scrollTo(0, 120)");

    world
        .galley(&["task", "dismiss", "t", "F1", "--reason", "Short is fine"])
        .exits(0);
    browser.wait_for("#F1 .state", "dismissed");
    let kept = "[document.activeElement.value, \
                document.querySelector('#attempt-1 details').open, scrollY]";
    assert_eq!(browser.eval(kept), json!(["Add a file", true, 120]));

    browser.press(" called c");
    browser.click("#revise button");
    browser.wait_for("#status", "Queued");
    world.drain();
    browser.wait_for("#status", "Accepted");
    let asked = task.executor.requests().pop().unwrap()["revision_requests"].to_string();
    assert!(asked.contains("Add a file called c"), "{asked}");
    browser.assert_quiet_console();
}

#[test]
fn a_finding_outside_the_hunks_is_dismissed_at_its_line_and_the_task_approved() {
    let world = world();
    world.commit(&[(
        "a.py",
        &(1..=40)
            .map(|number| format!("line{number} = 0\n"))
            .collect::<String>(),
    )]);
    let task = world.task("t").executor(["echo 'import os' >> a.py"]);
    world.run_task(&task.supervisor([revise([finding("high", "a.py", 9, "Wrong start")])]));
    let ui = Ui::start(&world);
    let Some(browser) = Browser::open(&world, &ui) else {
        return;
    };
    browser.visit("/tasks/t/diff");
    assert_eq!(browser.text("tr:has(+ #at-F1) td").unwrap(), "line9 = 0");
    assert_eq!(browser.text(".added .k").unwrap(), "import");

    browser.click("#dismiss-F1 summary");
    browser.type_in("#dismiss-F1 textarea", "  ");
    browser.click("#dismiss-F1 button");
    browser.wait_for("#dismiss-F1 output", "needs a reason");
    browser.type_in("#dismiss-F1 textarea", "Zero is right");
    browser.click("#dismiss-F1 button");
    browser.wait_for("#F1 .state", "dismissed");
    let shown = &world.show("t")["findings"][0];
    assert_eq!(
        [&shown["state"], &shown["history"][1]["reason"]],
        ["dismissed", "Zero is right"]
    );

    browser.click("#approve summary");
    browser.click("#approve button");
    browser.wait_for("#status", "Accepted");
    assert_eq!(
        world.git(&["diff", "--name-only", "HEAD", "agent/t"]),
        "a.py"
    );
}

#[test]
fn markup_in_a_goal_a_file_name_and_a_finding_is_shown_as_text() {
    const MARKUP: &str = r#""><img class=planted src=x onerror=alert(1)>"#;
    let world = world();
    let mut found = finding("high", MARKUP, 1, &format!("Title {MARKUP}"));
    found["detail"] = json!(format!("Detail `{MARKUP}`"));
    let task = world
        .task("t")
        .set("goal", format!("Goal {MARKUP}"))
        .supervisor([revise([found])]);
    let task = task.executor([format!("echo 'Said {MARKUP}' | tee '{MARKUP}'")]);
    world.run_task(&task.push(
        "acceptance_criteria",
        json!({"text": MARKUP, "check": format!("cat '{MARKUP}'")}),
    ));
    let ui = Ui::start(&world);
    let Some(browser) = Browser::open(&world, &ui) else {
        return;
    };
    let pages: [(&str, &[&str]); 3] = [
        ("/", &["#task-t .goal"]),
        (
            "/tasks/t",
            &[
                "h1",
                "#criteria",
                "#F1 .title",
                "#F1 .text",
                "#F1 .meta",
                "#lines",
            ],
        ),
        (
            "/tasks/t/diff",
            &["#file-list", ".file .path", ".added td", "#F1 .title"],
        ),
    ];
    for (path, places) in pages {
        browser.visit(path);
        places
            .iter()
            .for_each(|place| browser.wait_for(place, MARKUP));
        assert_eq!(browser.text(".planted"), None, "{path}");
    }
    browser.assert_quiet_console();
}

#[test]
fn a_huge_diff_loads_file_by_file_and_stays_loaded() {
    let world = world();
    let script = "seq -f 'large %g' 11000 > a; \
                  for n in $(seq 10 49); do seq -f \"$n %0100g\" 100 > b$n; done";
    world.run_task(
        &world
            .task("t")
            .executor([script])
            .supervisor([accept().opening_omitted()]),
    );
    let ui = Ui::start(&world);
    let Some(browser) = Browser::open(&world, &ui) else {
        return;
    };
    browser.visit("/tasks/t/diff");
    assert_eq!(
        browser.text(".file:last-child .content").unwrap(),
        "Show this file"
    );
    browser.click("#file-list a:last-child");
    browser.wait_for(".file:last-child .added", "49 000");

    world.galley(&["task", "archive", "t"]).exits(0);
    browser.wait_for("#status", "Archived");
    assert!(browser.text(".file:last-child .added").is_some());
    browser.click(".file:first-child .load");
    browser.wait_for(".file:first-child tr:last-child", "large 11000");
    browser.assert_quiet_console();
}
