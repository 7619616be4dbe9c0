//! An executor that writes anywhere at random, against a fresh clone of what was accepted.

use fastrand::Rng;

use super::*;

/// The files that the check runs. The first is tracked, and the others are ignored, included,
/// given as an input, kept, and installed by set-up.
const FILES: [&str; 6] = [
    "tracked",
    "lib/ignored",
    ".env",
    "input",
    "cache/kept",
    "node_modules/dep",
];
const SET_UP: &str = "mkdir -p node_modules; echo false > node_modules/dep";
const TASKS: usize = 3;

/// Makes `main.sh` run a random file, and writes to some of them so that they would pass.
fn attempt(random: &mut Rng) -> String {
    let needed = FILES[random.usize(..FILES.len())];
    let mut script = format!(
        "mkdir -p lib cache; echo 'sh {needed} # {}' > main.sh",
        random.u32(..)
    );
    for file in FILES {
        if file == needed || random.bool() {
            script += &format!("; echo true > {file}");
        }
    }
    if random.u8(..4) == 0 {
        script += "; git add -f lib || true";
    }
    script
}

/// Whether each task was accepted.
fn play(seed: u64) -> Vec<bool> {
    eprintln!("seed {seed}");
    let mut random = Rng::with_seed(seed);
    let world = world_with_check("sh main.sh");
    world.commit(&[
        (".gitignore", "lib/\n.env\ncache/\nnode_modules/\n"),
        (".worktreeinclude", ".env\n"),
        ("main.sh", "true\n"),
        ("tracked", "false\n"),
    ]);
    world.write(".env", "false\n");
    let profile = json!({"setup": {"commands": [SET_UP]}, "worktree": {"keep": ["cache"]}});
    world.profile("environment", &profile);
    let run = |number| {
        let id = format!("t{number}");
        let task = world
            .task(&id)
            .budget(2)
            .input_file("input", "false\n", false);
        let shown = world.run_task(&task.executor([(); 2].map(|()| attempt(&mut random))));
        if shown["status"] != "accepted" {
            assert_eq!(shown["error"]["kind"], "loop_budget_exhausted", "{shown:#}");
            // This hands its worktree to the pool, for the next task.
            world.galley(&["task", "archive", &id]).exits(0);
            return false;
        }
        world.sh(&format!(
            r#"git clone -q -b agent/{id} . "$OUT/{id}"; cp .env "$OUT/{id}"; cd "$OUT/{id}"
               echo false > input; {SET_UP}; sh main.sh"#
        ));
        true
    };
    (0..TASKS).map(run).collect()
}

/// Set `GALLEY_TEST_SEEDS` for a longer search.
#[test]
fn every_accepted_commit_passes_its_checks_in_a_fresh_clone() {
    let seeds = std::env::var("GALLEY_TEST_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    let accepted: Vec<bool> = (0..seeds).flat_map(play).collect();
    assert!(accepted.contains(&true) && accepted.contains(&false));
}
