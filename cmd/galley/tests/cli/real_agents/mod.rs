//! The real agent programs, against a scripted model service, from a dropped file to the commit.

/// Makes two tests of each story: each program is the executor once, with the other as its
/// supervisor.
macro_rules! both_ways {
    ($($story:ident),* $(,)?) => {$(
        mod $story {
            use galley_testkit::Wire;

            #[test]
            fn claude_executes_and_codex_supervises() {
                crate::real_agents::Pair::start(Wire::Claude, Wire::Codex).inspect(super::$story);
            }

            #[test]
            fn codex_executes_and_claude_supervises() {
                crate::real_agents::Pair::start(Wire::Codex, Wire::Claude).inspect(super::$story);
            }
        }
    )*};
}

mod acp;
mod confined;
mod pipeline;
mod planner;
mod reviewers;
mod steering;

use galley_testkit::{ModelRequest, ModelServer, Task, Turn, Wire, World};
use serde_json::{Value, json};

struct Pair {
    world: World,
    server: ModelServer,
    executor: Wire,
    supervisor: Wire,
}

impl Pair {
    /// `None` if the programs are not installed.
    fn start(executor: Wire, supervisor: Wire) -> Option<Self> {
        Self::within(crate::world(), executor, supervisor)
    }

    /// Both programs speak ACP, or neither does.
    fn within(mut world: World, executor: Wire, supervisor: Wire) -> Option<Self> {
        let server = ModelServer::start();
        let environment = match executor {
            Wire::Claude | Wire::Codex => server.environment(&world.home)?,
            Wire::Gemini | Wire::OpenCode | Wire::Qwen => server.acp_environment(&world.home)?,
        };
        world.env.extend(environment);
        Some(Self {
            world,
            server,
            executor,
            supervisor,
        })
    }

    fn task(&self) -> Task<'_> {
        self.world
            .task("t")
            .set("executor", cli(self.executor))
            .set("supervisor", cli(self.supervisor))
            .budget(2)
    }

    fn executes(&self, turns: impl IntoIterator<Item = Turn>) {
        self.server.script(self.executor, turns);
    }

    fn supervises(&self, turns: impl IntoIterator<Item = Turn>) {
        self.server.script(self.supervisor, turns);
    }

    /// What the supervisor's model was sent.
    fn reviews(&self) -> Vec<ModelRequest> {
        self.server.requests(self.supervisor)
    }
}

fn cli(wire: Wire) -> Value {
    json!({"cli": wire.program()})
}

fn done() -> Turn {
    Turn::Answer(json!({"status": "completed", "summary": "CLAIM: it all works"}))
}

fn objection() -> Turn {
    Turn::Answer(
        json!({"status": "needs_revision", "acceptance": [], "findings": [crate::rounds::bug()]}),
    )
}

/// It calls F1 fixed, should there be one.
fn approval(opened: &[&str]) -> Turn {
    Turn::Answer(json!({
        "status": "accepted",
        "acceptance": [{"id": "AC1", "status": "satisfied"}],
        "fix_verifications": [{"id": "F1", "status": "fixed"}],
        "reviewed_files": opened,
    }))
}
