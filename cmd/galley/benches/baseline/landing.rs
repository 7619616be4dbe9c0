//! Landing a night's work.

use std::time::Instant;

use crate::figures::{Comparison, runs, time};
use crate::project::Project;

const TASKS: usize = 10;

pub fn landing() {
    let turn = || {
        let project = Project::new(1000);
        let world = &project.world;
        let ids = Vec::from_iter((0..TASKS).map(|number| format!("t{number}")));
        ids.iter().for_each(|id| world.drop_task(&world.task(id)));
        world.drain();
        for id in &ids {
            world.git(&["branch", &format!("by-hand/{id}"), &format!("agent/{id}")]);
        }
        world.git(&["branch", "by-hand/main"]);
        project.settle();
        let by_galley = time(world.galley_command(&["task", "land", "--all"]));

        world.git(&["switch", "-q", "by-hand/main"]);
        project.settle();
        let started = Instant::now();
        for id in &ids {
            let branch = format!("by-hand/{id}");
            world.git(&["rebase", "-q", "by-hand/main", &branch]);
            world.git(&["switch", "-q", "by-hand/main"]);
            world.git(&["merge", "-q", "--ff-only", &branch]);
        }
        let by_hand = started.elapsed();
        assert_eq!(world.git(&["diff", "generated", "by-hand/main"]), "");
        (by_galley, by_hand)
    };
    Comparison::of(runs(5), turn).print("Landing ten tasks; ten rebases and merges by hand", 3.0);
}
