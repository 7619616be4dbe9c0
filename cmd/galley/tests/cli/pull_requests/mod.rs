//! A task's pull request, with the real `gh` and real git, against stand-in forges.

/// Makes one test for each forge out of each story.
macro_rules! on_both_forges {
    ($($story:ident),* $(,)?) => {$(
        mod $story {
            use galley_testkit::forge::Vendor;

            #[test]
            fn github() {
                crate::pull_requests::Team::on(Vendor::GitHub).inspect(super::$story);
            }

            #[test]
            fn gitlab() {
                crate::pull_requests::Team::on(Vendor::GitLab).inspect(super::$story);
            }

            #[test]
            fn azure() {
                crate::pull_requests::Team::on(Vendor::Azure).inspect(super::$story);
            }
        }
    )*};
}

mod commands;
mod crashes;
mod destination;
mod issues;
mod pruning;
mod publishing;
mod refusals;
mod story;
mod threads;
mod updating;

use std::ops::Deref;

use galley_testkit::forge::{ME, StandIn, Vendor};
use galley_testkit::{Task, World};
use serde_json::{Value, json};

const BRANCH: &str = "agent/t";

/// A world whose repository has a stand-in forge as `origin`, and pull requests turned on.
struct Team {
    world: World,
    forge: StandIn,
}

impl Team {
    fn on(vendor: Vendor) -> Option<Self> {
        let forge = StandIn::start(vendor)?;
        let mut world = crate::world();
        forge
            .env()
            .into_iter()
            .for_each(|(name, value)| world.set_env(&name, value));
        if let Some(name) = forge.named() {
            // It is committed, so that a test may replace the root's profile.
            let profile = json!({"pr": {"forge": name}}).to_string();
            world.commit(&[(".galley/environment.yaml", &profile)]);
        }
        forge.attach(&world.repo);
        world.profile(
            "environment",
            &json!({"pr": {"enabled": true, "base": "main"}}),
        );
        Some(Self { world, forge })
    }

    /// For a story that is about git, in which the forge makes no difference. This one needs no
    /// other program.
    fn new() -> Self {
        Self::on(Vendor::Azure).unwrap()
    }

    #[track_caller]
    fn open(&self, task: &Task<'_>) -> Value {
        self.drop_task(task);
        self.drain_to(&task.id, "pr_opened")
    }

    #[track_caller]
    fn drain_to(&self, id: &str, status: &str) -> Value {
        let outcome = self.drain();
        let shown = self.show(id);
        assert_eq!(shown["status"], status, "{outcome}\n{shown:#}");
        shown
    }

    /// Git in the forge's repository.
    #[track_caller]
    fn remote(&self, args: &[&str]) -> String {
        self.git_in(self.forge.bare(), args)
    }

    fn parents(&self, revision: &str) -> Vec<String> {
        self.remote(&["log", "-1", "--format=%P", revision])
            .split(' ')
            .map(str::to_owned)
            .collect()
    }

    fn pushed_file(&self, path: &str) -> String {
        self.remote(&["show", &format!("{BRANCH}:{path}")])
    }

    /// What Galley has written in the first pull request's comments.
    fn answers(&self) -> Vec<String> {
        let pull = self.forge.pull(1);
        let own = pull
            .comments()
            .filter(|comment| comment.author == ME && comment.body.starts_with("<!-- galley:"));
        own.map(|comment| comment.body.clone()).collect()
    }
}

impl Deref for Team {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}
