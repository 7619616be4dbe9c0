//! What Galley adds to steps that take time of their own.

use std::time::Duration;

use serde_json::json;

use crate::figures::{Comparison, runs, time};
use crate::project::Project;

/// Set-up 3 s, executor 5 s, a required check 3 s and reviewer 2 s.
const SUM: Duration = Duration::from_secs(13);
const VERDICT: &str = r#"{"status":"accepted","acceptance":[{"id":"AC1","status":"satisfied"}]}"#;

pub fn steps() {
    let measure = |sandbox: &str, writes_test: bool| {
        let project = Project::new(1000);
        let world = &project.world;
        project.require_check("sleep 3");
        let profile = json!({
            "setup": {"commands": ["sleep 3"]},
            "sandbox": {"mode": sandbox},
            "required_checks": {"baseline": writes_test},
        });
        world.profile("environment", &profile);
        // A changed test is what makes Galley try the required checks without the change.
        let name = if writes_test { "test_new.py" } else { "new.py" };
        let executor = format!("sleep 5; echo $GALLEY_TASK_ID | tee app.py > {name}");
        let reviewer = format!("sleep 2; echo '{VERDICT}'");
        let run = || {
            let id = project.prepare(0, 0);
            let task = world.task(&id);
            let task = task.set("executor.command", json!(["sh", "-c", executor]));
            let task = task.set("supervisor.command", json!(["sh", "-c", reviewer]));
            let command = world.galley_command(&["run", &world.task_file(&task)]);
            project.settle();
            let elapsed = time(command);
            assert_eq!(world.show(&id)["proof"][0].is_object(), writes_test);
            elapsed
        };
        if writes_test {
            // This leaves the baseline in its cache.
            run();
        }
        Comparison::of(runs(3), || (run(), SUM))
    };
    measure("off", false).print(
        "Set-up 3 s, executor 5 s, check 3 s, reviewer 2 s; their sum",
        1.05,
    );
    measure("auto", false).print("The same in the sandbox", 1.05);
    measure("off", true).print("The same with proof and a cached baseline", 1.3);
}
