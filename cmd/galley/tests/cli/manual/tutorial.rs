//! docs/tutorial.md, word for word.

use std::fs;

use galley_testkit::{ModelServer, Turn, Wire, World};
use serde_json::json;

use super::reader::{Reader, new_machine, replace_keys, section};

/// The page has to give git its identity and its branch's name.
fn newcomer() -> World {
    let world = new_machine();
    let settings = "[user]\nuseConfigOnly = true\n[maintenance]\nauto = false\n";
    world.write(world.home.join(".gitconfig"), settings);
    world
}

#[test]
fn a_task_is_sent_back_fixed_and_landed_and_nothing_is_left() {
    let world = newcomer();
    let mut reader = Reader::new(&world, section("tutorial.md", "# Tutorial"));
    // The last block needs an account, and has the next test.
    reader.blocks.pop_back();
    reader.follow_until("rm -rf");

    let shown = reader.run("galley task show greet -o json");
    let shown: serde_json::Value = serde_json::from_str(&shown).unwrap();
    assert_eq!(shown["status"], "merged");
    assert_eq!(shown["attempts"].as_array().unwrap().len(), 2);
    assert_eq!(shown["findings"][0]["state"], "fixed");
    assert_eq!(
        shown["tree"],
        reader.run("git rev-parse 'main^{tree}'").trim()
    );
    assert_eq!(reader.run("git status --porcelain"), "");

    reader.finish();
    assert_eq!(reader.run("ls -A ~; echo $GALLEY_ROOT"), ".gitconfig\n\n");
}

#[test]
fn two_lines_switch_the_task_to_claude_code_and_codex() {
    let mut world = newcomer();
    let model = ModelServer::start();
    let Some(agents) = model.environment(&world.home) else {
        return;
    };
    for (name, value) in agents {
        world.set_env(&name, value);
    }
    let programs = [world.dir.join("bin")].into_iter();
    let path = std::env::join_paths(programs.chain(std::env::split_paths(&world.env["PATH"])));
    world.set_env("PATH", path.unwrap());
    let work = Turn::run(r#"echo 'echo "Hello, ${1:-world}" # by a model' > greet.sh"#);
    let rulings = ["AC1", "AC2"].map(|id| json!({"id": id, "status": "satisfied"}));
    let verdict = json!({"status": "accepted", "acceptance": rulings});
    model
        .script(
            Wire::Claude,
            [work, Turn::Answer(json!({"status": "completed"}))],
        )
        .script(Wire::Codex, [Turn::Answer(verdict)]);

    let mut reader = Reader::new(&world, section("tutorial.md", "# Tutorial"));
    let switch = reader.blocks.pop_back().unwrap().body;
    reader.follow_until("galley run");
    let task = world.home.join("galley-tutorial/greet.yaml");
    replace_keys(&task, &switch);
    assert!(!fs::read_to_string(task).unwrap().contains("mock"));
    reader.run(&reader.blocks[0].body);
    let script = reader.run("git show agent/greet:greet.sh");
    assert!(script.contains("by a model"), "{script}");
}
