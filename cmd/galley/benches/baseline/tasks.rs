//! Whole tasks, their staging, and the queue.

use std::fs;
use std::time::{Duration, Instant};

use galley_testkit::wait_until;

use crate::figures::{Comparison, runs, time};
use crate::project::Project;

const POLL_INTERVAL: Duration = Duration::from_secs(10);

pub fn large() {
    let project = Project::new(100_000);
    let [
        mut first,
        mut reused,
        mut moved,
        mut staging_first,
        mut staging_reused,
    ] = <[Comparison; 5]>::default();
    for _ in 0..runs(5) {
        project.world.galley(&["gc"]).exits(0);
        let fresh = project.by_galley(20, 200);
        let script = project.by_script(20, 200);
        let again = project.by_galley(20, 200);
        first.push(fresh.whole, script.whole);
        reused.push(again.whole, script.whole);
        staging_first.push(fresh.staging, script.staging);
        staging_reused.push(again.staging, script.staging);
        project.advance_base();
        moved.push(project.by_galley(20, 200).whole, script.whole);
    }
    reused.print(
        "A whole task, 100,000 files, in a reused worktree; the script",
        0.15,
    );
    moved.print("The same, after a commit to the base", 0.3);
    first.print("The same, as the first task; the script", 1.3);
    staging_first.print(
        "Staging and diff, 200 new files, first task; `add -A` and `diff --cached`",
        1.3,
    );
    staging_reused.print("The same, in a reused worktree", 1.3);
    let many = Comparison::of(runs(3), || {
        project.world.galley(&["gc"]).exits(0);
        (
            project.by_galley(20, 10_000).staging,
            project.by_script(20, 10_000).staging,
        )
    });
    many.print("The same, 10,000 new files, first task", 1.3);

    project.require_check("test -d src");
    project.by_galley(20, 200);
    let checked = Comparison::of(runs(5), || project.both(20, 200));
    checked.print(
        "A whole task with a check, in reused checkouts; the script",
        0.3,
    );
}

pub fn medium() {
    let project = Project::new(1000);
    let whole = Comparison::of(runs(31), || project.both(20, 200));
    whole.print(
        "A whole task, 1,000 files, 20 edits and 200 new; the script",
        1.0,
    );
}

pub fn small() {
    let project = Project::new(100);
    let whole = Comparison::of(runs(31), || project.both(2, 2));
    whole.print(
        "A whole task, 100 files, 2 edits and 2 new; the script",
        2.0,
    );
    let _daemon = started_daemon(&project).0;
    let pickup = Comparison::of(runs(31), || (pickup(&project), POLL_INTERVAL));
    pickup.print(
        "From a rename into the queue to the executor's start; the poll interval",
        0.01,
    );
}

pub fn queue() {
    let each = |tasks: u32| {
        let project = Project::new(100);
        project.prepare(2, 2);
        let queue = project.world.root.join("tasks/queued");
        fs::create_dir_all(&queue).unwrap();
        for id in (0..tasks).map(|number| format!("queued-{number}")) {
            fs::rename(project.task_file(&id), queue.join(format!("{id}.yaml"))).unwrap();
        }
        project.settle();
        let drained = time(project.world.galley_command(&["daemon", "run", "--once"]));
        assert_eq!(
            project
                .world
                .root
                .join("tasks/done")
                .read_dir()
                .unwrap()
                .count(),
            tasks as usize
        );
        drained / tasks
    };
    Comparison::of(runs(3), || (each(1000), each(100)))
        .print("Each task when 1,000 are queued; when 100 are", 1.2);
}

/// A daemon that is watching the queue, and how long it took to get there.
pub fn started_daemon(project: &Project) -> (galley_testkit::Running, Duration) {
    let started = Instant::now();
    let daemon = project.world.start_daemon(&[]);
    spin_until(|| daemon.stderr().contains("Watching"));
    (daemon, started.elapsed())
}

/// Needs a running daemon.
pub fn pickup(project: &Project) -> Duration {
    let id = project.prepare(2, 2);
    let world = &project.world;
    let file = project.task_file(&id);
    let marker = world.out.join("started");
    let _ = fs::remove_file(&marker);
    project.settle();
    let renamed = Instant::now();
    fs::rename(file, world.root.join(format!("tasks/queued/{id}.yaml"))).unwrap();
    spin_until(|| marker.exists());
    let elapsed = renamed.elapsed();
    wait_until("the task to end", || {
        world.root.join(format!("tasks/done/{id}.yaml")).exists()
    });
    elapsed
}

fn spin_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(
            Instant::now() < deadline,
            "the daemon did nothing for a minute"
        );
        std::thread::sleep(Duration::from_micros(200));
    }
}
