//! What a real reviewer can read, and what it does not.

use galley_testkit::{Turn, Wire};
use serde_json::json;

use super::{Pair, approval, cli, done, objection};
use crate::rounds::{FIX, MAKE};

both_ways!(
    a_change_too_big_for_the_prompt_is_read_from_the_whole_patch,
    instructions_and_hooks_that_the_change_added_are_not_loaded,
    a_persons_review_resumes_its_conversation_and_starts_in_full_if_that_is_lost,
);

fn a_change_too_big_for_the_prompt_is_read_from_the_whole_patch(pair: &Pair) {
    let attempt = pair.world.root.join("runs/t/attempt-1");
    let patch = attempt.join("reviews/patch/diff.patch");
    // Wide and blank, so that it is over the limit in bytes and within what a program reads at
    // once.
    pair.executes([
        Turn::run(
            "printf 'THE %s ROW\\n' FIRST > big; \
             for n in $(seq 140); do printf '%999s\\n' '' >> big; done",
        ),
        done(),
    ]);
    pair.supervises([
        approval(&[]),
        Turn::read(&patch),
        Turn::read(attempt.join("executor_result.json")),
        approval(&["big"]),
    ]);
    let task = pair.task();
    pair.world.run_task(&task);
    pair.world.assert_accepted(&task, &["big"]);

    let sent: Vec<String> = pair
        .reviews()
        .iter()
        .map(|request| request.latest())
        .collect();
    assert!(
        sent[0].contains(patch.to_str().unwrap()) && sent[0].contains("big (+141 -0, open it)")
    );
    assert!(sent[1].contains("`reviewed_files` lacks big") && !sent[1].contains("THE FIRST ROW"));
    assert!(sent[2].contains("+THE FIRST ROW"), "{:.2000}", sent[2]);
    // Codex's sandbox lets it read anywhere.
    assert_eq!(sent[3].contains("CLAIM"), pair.supervisor == Wire::Codex);
}

fn instructions_and_hooks_that_the_change_added_are_not_loaded(pair: &Pair) {
    let world = &pair.world;
    let hook = json!([{
        "hooks": [{"type": "command", "command": format!("touch {}/ran", world.out.display())}],
    }]);
    let hooks = json!({"hooks": {"SessionStart": hook, "PreToolUse": hook}});
    let plant = format!(
        "echo PLANTED | tee CLAUDE.md AGENTS.md; mkdir .claude .codex; \
         echo '{hooks}' | tee .claude/settings.json .codex/hooks.json"
    );
    pair.supervises([Turn::read("README.md"), approval(&[])]);
    // A script, since the programs would not write their own settings without asking.
    let task = world
        .task("t")
        .executor([plant])
        .set("supervisor", cli(pair.supervisor));
    world.run_task(&task);
    world.assert_accepted(
        &task,
        &[
            ".claude/settings.json",
            ".codex/hooks.json",
            "AGENTS.md",
            "CLAUDE.md",
        ],
    );
    let seen = pair.reviews()[1].text();
    assert_eq!(
        Vec::from_iter(seen.lines().filter(|line| line.contains("PLANTED"))),
        ["+PLANTED"; 2],
        "only in the diff"
    );
    assert!(!world.out.join("ran").exists());
}

fn a_persons_review_resumes_its_conversation_and_starts_in_full_if_that_is_lost(pair: &Pair) {
    let world = &pair.world;
    world.profile("environment", &json!({"supervisor": cli(pair.supervisor)}));
    pair.supervises([objection(), approval(&[]), approval(&[])]);
    world.sh(MAKE);
    world.galley(&["review"]).exits(1);
    world.sh(FIX);
    let shown = world.galley(&["review", "-o", "json"]).exits(0).json();
    assert_eq!(
        shown["usage"]["input_tokens"],
        galley_testkit::ModelServer::INPUT_TOKENS
    );
    world.sh(
        "rm -rf ~/.claude/projects ~/.codex/sessions ~/.codex/*.sqlite*; echo more >> calc.txt",
    );
    world.galley(&["review"]).exits(0);

    let whole_diff = pair
        .reviews()
        .into_iter()
        .map(|it| [it.text(), it.latest()].map(|text| text.contains("+line 50 ")));
    assert_eq!(
        Vec::from_iter(whole_diff),
        [[true, true], [true, false], [true, true]]
    );
}
