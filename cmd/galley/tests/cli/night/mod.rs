//! What happens to a daemon overnight: outages, power cuts and careless agents.

mod careless;
mod outages;
mod power_cuts;
mod remedies;

use galley_testkit::{Step, World, sh};
use serde_json::json;

use crate::checks::notices;
use crate::daemon::{assert_waits, queue};
use crate::world;

/// Runs `script`, says so in `$OUT/paused`, and never ends.
fn pausing_after(script: &str) -> Step {
    sh(script).sh(r#"echo > "$OUT/paused""#).held_until("never")
}

/// Runs a daemon until a step pauses, and kills it.
fn kill_at_pause(world: &World) {
    let daemon = world.start_daemon(&[]);
    world.wait_for("paused");
    daemon.kill();
    std::fs::remove_file(world.out.join("paused")).unwrap();
}
