//! Killing `galley task land`.

use std::time::Duration;

use galley_testkit::{Running, wait_until};

use super::*;

const TEN: [&str; 10] = ["t0", "t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8", "t9"];

/// Ten accepted tasks, each of which adds a line at the end of the changelog.
fn ten_on_one_changelog() -> (World, String) {
    let (world, base) = project();
    require_check(&world, "! grep '^[<=>]' CHANGELOG.md");
    let tasks = TEN.map(|id| world.task(id).executor([ADD_TO_CHANGELOG]));
    accept_all(&world, &tasks.each_ref());
    (world, base)
}

#[track_caller]
fn assert_ten_in_a_line(world: &World, base: &str) {
    assert_eq!(landed_since(world, base), TEN);
    let lines = TEN.map(|id| format!("- {id}\n")).concat();
    assert_eq!(read(world, "CHANGELOG.md"), format!("# Changes\n{lines}"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
    for (id, commit) in TEN
        .iter()
        .rev()
        .zip(world.git(&["rev-list", "main"]).lines())
    {
        let shown = world.show(id);
        assert_eq!(shown["status"], "merged", "{shown:#}");
        assert_eq!(shown["landing"]["status"], "landed", "{shown:#}");
        assert_eq!(
            shown["landing"]["reviewed_tree"],
            rev(world, &format!("{commit}^{{tree}}"))
        );
        assert!(world.root.join(format!("tasks/done/{id}.yaml")).exists());
    }
}

/// How many events the ten journals hold.
fn events(world: &World) -> usize {
    let journal = |id| std::fs::read(world.root.join(format!("runs/{id}/events.jsonl"))).unwrap();
    let lines = |id| journal(id).iter().filter(|byte| **byte == b'\n').count();
    TEN.into_iter().map(lines).sum()
}

#[test]
fn ten_tasks_on_one_changelog_land_as_ten_commits_beside_a_daemon() {
    let (world, base) = ten_on_one_changelog();
    let _daemon = world.start_daemon(&[]);
    let landing = Running::start(world.galley_command(&["task", "land", "--all"]));
    for id in TEN {
        let line = format!("- {id}");
        wait_until(id, || {
            world.git(&["show", "main:CHANGELOG.md"]).contains(&line)
        });
    }
    landing.wait().exits(0);
    assert_ten_in_a_line(&world, &base);
}

#[test]
fn they_do_so_although_the_process_is_killed_at_random() {
    let seeds = std::env::var("GALLEY_TEST_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let (world, base) = ten_on_one_changelog();
        let mut kills = 0;
        loop {
            // Counting events spreads the kills over every step, however fast the machine is.
            let enough = events(&world) + rng.usize(2..12);
            let landing = Running::start(world.galley_command(&["task", "land", "--all"]));
            while events(&world) < enough && landing.stdout().is_empty() {
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(Duration::from_millis(rng.u64(..20)));
            if !landing.stdout().is_empty() {
                landing.wait().exits(0);
                break;
            }
            landing.kill();
            kills += 1;
        }
        assert!(kills >= 10, "only {kills} kills");
        assert_ten_in_a_line(&world, &base);
    }
}

/// Starts a landing, and kills it and its git once a hook or filter has called `$OUT/pause`.
fn kill_at_pause(world: &World) {
    let script = r#"[ -e "$OUT/git" ] && exit; echo $1 > "$OUT/git"
        while [ -d "$OUT" ] && kill -0 $1 2> /dev/null; do sleep 0.02; done"#;
    world.script(world.out.join("pause"), script);
    let landing = Running::start(world.galley_command(&["task", "land", "t"]));
    let git = world.pid("git");
    // Git must not have the time to clean up, nor Galley to see it go.
    world.sh(&format!(
        "kill -STOP {0}; kill -KILL {git} {0}",
        landing.pid()
    ));
    landing.wait();
    wait_until("git to be gone", || !galley_testkit::is_alive(git));
}

#[test]
fn a_checkout_that_was_killed_half_written_is_mended_and_later_edits_are_kept() {
    for is_edited in [false, true] {
        let (world, _) = project();
        let base = world.commit(&[
            (".gitattributes", "z.txt filter=slow\n"),
            ("z.txt", "old\n"),
        ]);
        let change = "echo 10 >> numbers.txt; echo new | tee new.txt > z.txt; rm CHANGELOG.md";
        accept_all(&world, &[&world.task("t").executor([change])]);
        world.git(&["config", "filter.slow.smudge", r#""$OUT/pause" $PPID; cat"#]);
        kill_at_pause(&world);
        assert_eq!(
            (rev(&world, "main"), read(&world, "new.txt")),
            (base.clone(), "new\n".into())
        );
        assert_eq!(world.show("t")["next"], "galley task land t");

        if is_edited {
            world.write("numbers.txt", "1\n2\n");
            land(&world, &["--all"]).exits(1);
            assert_eq!(read(&world, "numbers.txt"), "1\n2\n");
            assert_eq!(world.git(&["diff", "--name-only", "HEAD"]), "numbers.txt");
            world.git(&["checkout", "numbers.txt"]);
        }
        land(&world, &["--all"]).exits(0);
        assert_eq!(landed_since(&world, &base), ["t"]);
        assert_eq!(world.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_daemon_tidies_up_after_a_killed_landing_and_does_not_move_the_branch() {
    for (moment, status) in [("prepared", "accepted"), ("committed", "merged")] {
        let (world, base) = project();
        accept_all(&world, &[&world.task("t")]);
        let hook = format!(
            r#"[ "$1" = {moment} ] && grep -q refs/heads/main || exit 0; "$OUT/pause" $PPID"#
        );
        world.hook("reference-transaction", &hook);
        kill_at_pause(&world);
        world.drain();
        assert_status(&world, "t", status);
        assert_eq!(world.git(&["status", "--porcelain"]), "");
        land(&world, &["t"]).exits(0);
        assert_eq!(landed_since(&world, &base), ["t"]);
        assert_eq!(world.show("t")["landing"]["status"], "landed");
    }
}

#[test]
fn a_worktree_that_was_killed_half_removed_is_removed() {
    let (world, _) = project();
    accept_all(&world, &[&world.task("t")]);
    world.commit(&[("other.txt", "x\n")]);
    let teardown = json!({"setup": {"commands": ["true"]}, "teardown": [r#""$OUT/pause" $$"#]});
    world.profile("environment", &teardown);
    kill_at_pause(&world);
    // This is the first thing that a removal does.
    std::fs::remove_file(world.root.join("runs/t/git/worktree.json")).unwrap();

    land(&world, &["--all"]).exits(0);
    assert_status(&world, "t", "merged");
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
    assert!(!world.root.join("worktrees/t").exists());
}

#[test]
fn an_interruption_leaves_the_rest_for_the_next_run() {
    let (world, _) = project();
    accept_all(&world, &[&world.task("a"), &world.task("b")]);
    let tip = world.commit(&[("other.txt", "x\n")]);
    require_check(
        &world,
        r#"[ -e "$OUT/checking" ] || { echo 1 > "$OUT/checking"; sleep 600; }"#,
    );
    let landing = Running::start(world.galley_command(&["task", "land", "--all"]));
    world.wait_for("checking");
    landing.interrupt();
    landing.wait().exits(1);
    assert_eq!(rev(&world, "main"), tip);
    let shown = world.show("a");
    assert_eq!(shown["waiting"], "its landing was interrupted");
    assert_eq!(shown["next"], "galley task land a");

    land(&world, &["--all"]).exits(0);
    assert_eq!(landed_since(&world, &tip), ["a", "b"]);
}
