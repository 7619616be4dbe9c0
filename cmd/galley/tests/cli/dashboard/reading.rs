//! Nothing that a reader needs is hidden, cut or out of place.

use galley_testkit::{Scratch, answer, sh};
use serde_json::json;

use super::browser::{Browser, ENTER};
use crate::world;

#[test]
fn a_burst_in_the_log_ends_with_its_last_line_and_a_mark_while_the_agent_runs() {
    let world = world();
    let chatty = sh("seq -f 'line %g' 500").held_until("never");
    world.drop_task(&world.task("t").executor([chatty]));
    let _daemon = world.start_daemon(&[]);
    world.wait_for_status("t", "running");
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    browser.wait_for("#lines > :last-child", "line 500");
    browser.wait_for("#lines", "lines left out");
    world.galley(&["task", "cancel", "t"]).exits(0);
}

#[test]
fn a_reason_of_several_lines_keeps_its_cause_on_a_phone() {
    let world = world();
    world.set_up_with("seq -f 'step %g went well' 6; echo The disk is too small; exit 1");
    world.run_task(&world.task("t"));
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    browser.resize(390, 800);
    browser.wait_for("#task-t .why", "went well\nThe disk is too small");
    let is_whole = "[document.querySelector('.why'), document.documentElement].every(it => \
                    it.scrollWidth <= it.clientWidth) && document.querySelector('.why').scrollHeight \
                    <= document.querySelector('.why').clientHeight";
    assert_eq!(browser.eval(is_whole), true);
}

#[test]
fn code_in_a_goal_and_a_report_stays_in_its_line() {
    let world = world();
    let report = answer(json!({"status": "completed", "summary": "Use `a` or `b` here"}));
    let task = world.task("t").set("goal", "Look\n\nAt `a` and `b` now");
    world.run_task(&task.set("scope.permission", "read-only").executor([report]));
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    for card in ["goal", "report"] {
        let tops =
            format!("[...document.querySelectorAll('#{card} code')].map(it => it.offsetTop)");
        let tops = browser.eval(&tops);
        assert!(tops[0].is_number() && tops[0] == tops[1], "{card}: {tops}");
    }
}

#[test]
fn the_diff_shows_a_change_of_line_ends_and_a_file_that_became_a_link() {
    let world = world();
    world.commit(&[("a", "one\ntwo\n"), ("b", "text\n"), ("c", "x\r\n")]);
    let script = r"printf 'one\r\ntwo\r\n' > a; rm b; ln -s a b; printf 'y\r\n' > c";
    world.run_task(&world.task("t").executor([script]));
    let Some(browser) = Browser::at(&world, "/tasks/t/diff") else {
        return;
    };
    browser.wait_for("[data-path=a] .remark", "The line ends differ");
    browser.wait_for("[data-path=a] .added", "CRLF");
    assert_eq!(
        browser.text(".removed .ending, [data-path=c] .ending"),
        None
    );
    browser.wait_for(
        "[data-path=b] .remark",
        "was a regular file, and is now a symbolic link",
    );
}

#[test]
fn clicking_the_last_of_fifty_files_lands_on_it() {
    let world = world();
    let script = "for n in $(seq 10 58); do seq -f \"$n %0100g\" 100 > b$n; done; echo end > z";
    let reviewer = galley_testkit::accept().opening_omitted();
    world.run_task(&world.task("t").executor([script]).supervisor([reviewer]));
    let Some(browser) = Browser::at(&world, "/tasks/t/diff") else {
        return;
    };
    browser.click("#file-list a:last-child");
    browser.wait_for("[data-path=b58] .added", "58 000");
    browser.wait_for("[data-path=z] .added", "end");
    let at_top = "document.elementFromPoint(700, 40).closest('.file')?.dataset.path";
    assert_eq!(browser.eval(at_top), "z");
}

#[test]
fn the_search_finds_words_apart_and_two_repositories_of_one_name_differ() {
    let world = world();
    let other = Scratch::new();
    world.run_task(
        &world
            .task("a")
            .set("goal", "Mend the parser of\ndates at last"),
    );
    world.run_task(&world.task("b").set("scope.cwd", other.repo.to_str()));
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    let [a, b] = ["#task-a .repo", "#task-b .repo"].map(|it| browser.text(it).unwrap());
    assert!(
        a != b && a.ends_with("/repo") && b.ends_with("/repo"),
        "{a} {b}"
    );
    browser.press(&format!("/DATES mend{ENTER}"));
    browser.wait_for("#back", "");
    browser.wait_for("#task-a", "");
    assert_eq!(browser.text("#task-b"), None);
}

#[test]
fn damaged_spending_a_moved_repository_and_a_bad_query_are_explained() {
    let world = world();
    let other = Scratch::new();
    world.run_task(&world.task("t").set("scope.cwd", other.repo.to_str()));
    super::spend(&world, "damage\n");
    std::fs::rename(&other.repo, other.dir.join("moved")).unwrap();
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    browser.wait_for("#tiles", "$2.00+");
    browser.visit("/tasks/t");
    browser.wait_for("#gone", "scope.cwd");
    browser.visit("/tasks/t/diff");
    browser.wait_for("#nothing", "is gone");
    browser.wait_for("#status", "Accepted");
    let queries = [
        "/?show=all",
        "/?page=-1",
        "/tasks/t/diff?since=x",
        "/report?since=then",
    ];
    for path in queries {
        browser.visit(path);
        browser.wait_for("#problem", "");
        browser.wait_for("main a.button", "Back to the board");
    }
}
