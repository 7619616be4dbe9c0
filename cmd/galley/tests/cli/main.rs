//! Stories told to the built binary. One test program, since each takes a while to link.

mod change_sets;
mod daemon;
mod dashboard;
mod onboarding;
mod own_review;
mod pipeline;
mod pool;
mod pull_requests;
mod real_agents;
mod rounds;
mod terminal;

use galley_testkit::World;

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_galley"))
}
