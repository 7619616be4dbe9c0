//! The board of a root that has been in use for a long time.

use std::fs;
use std::time::{Duration, Instant};

use galley_testkit::World;

use super::Ui;
use crate::world;

/// Runs one task, and copies its history under other ids of the same length.
fn fill(world: &World, tasks: usize) {
    world.run_task(&world.task("task-00000"));
    for file in [
        "runs/task-00000/events.jsonl",
        "runs/task-00000/summary.json",
        "tasks/done/task-00000.yaml",
    ] {
        let content = fs::read_to_string(world.root.join(file)).unwrap();
        for id in (1..tasks).map(|number| format!("task-{number:05}")) {
            world.write(
                world.root.join(file.replace("task-00000", &id)),
                content.replace("task-00000", &id),
            );
        }
    }
}

#[test]
fn finished_tasks_are_capped_paged_and_searched() {
    let world = world();
    fill(&world, 230);
    let ui = Ui::start(&world);
    let rows = |path: &str| {
        ui.get(path)
            .has(200, "")
            .body
            .matches(r#"<li id="task-"#)
            .count()
    };
    assert_eq!(rows("/"), 12);
    assert_eq!(
        [1, 3, 999].map(|page| rows(&format!("/?show=finished&page={page}"))),
        [100, 30, 30]
    );
    assert_eq!([rows("/?q=TASK-0022"), rows("/?q=absent")], [10, 0]);
}

#[test]
#[ignore = "a benchmark: it prints times"]
fn time_the_board_with_ten_thousand_tasks() {
    let world = world();
    fill(&world, 10_000);
    let ui = Ui::start(&world);
    let time = |what: &str, path: &str, before: &dyn Fn()| {
        let mut times = [(); 11].map(|()| {
            before();
            let began = Instant::now();
            let bytes = ui.get(path).has(200, "task-0").body.len();
            (began.elapsed(), bytes)
        });
        times.sort();
        println!("{what}: median {:.1?}, {} bytes", times[5].0, times[5].1);
    };
    let draft = world.root.join("tasks/draft/new.yaml");
    time("after a change", "/", &|| {
        drop(world.write(&draft, "goal: g"))
    });
    std::thread::sleep(Duration::from_secs(2));
    time("unchanged", "/", &|| {});
    time(
        "a page of finished tasks",
        "/?show=finished&page=50",
        &|| {},
    );
    time("a search", "/?q=task-0999", &|| {});
    time("a task", "/tasks/task-00000", &|| {});
}
