//! What is checked and reviewed again on a newer tip, and what the landed commit is like.

use galley_testkit::{accept, finding, revise, sh};

use super::*;

#[test]
fn the_same_patch_is_checked_again_and_both_trees_are_on_record() {
    let (world, _) = project();
    require_check(
        &world,
        r#"cat numbers.txt | tr -d '\n' >> "$OUT/checked"; echo >> "$OUT/checked""#,
    );
    let task = world
        .task("t")
        .executor(["sed -i.bak s/2/two/ numbers.txt; rm *.bak"]);
    accept_all(&world, &[&task]);
    let reviewed = rev(&world, "agent/t^{tree}");
    let tip = world.commit(&[("numbers.txt", &NUMBERS.replace('4', "four"))]);

    land(&world, &["t"]).exits(0);
    assert_eq!(landed_since(&world, &tip), ["t"]);
    let checked = world.wait_for("checked");
    assert_eq!(
        Vec::from_iter(checked.lines()),
        ["1two3456789", "1two3four56789"]
    );
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (1, 1)
    );

    let landed = rev(&world, "main^{tree}");
    let shown = world.show("t");
    assert_eq!(shown["status"], "merged");
    assert_eq!(shown["commit"], rev(&world, "main"));
    assert_eq!(shown["landing"]["reviewed_tree"], reviewed);
    assert_eq!(shown["landing"]["landed_tree"], landed);
    assert_eq!(shown["attempts"][0]["same_patch"], false);
    assert_eq!(shown["attempts"][1]["same_patch"], true);
    let told = world.galley(&["task", "show", "t"]).stdout;
    assert!(
        told.contains(&reviewed[..7]) && told.contains(&landed[..7]),
        "{told}"
    );
    assert!(world.root.join("tasks/done/t.yaml").exists());
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_conflict_goes_to_the_executor_with_the_incoming_commits_and_is_reviewed() {
    let (world, _) = project();
    world.set_up_with("! grep '^<<<<<<<' CHANGELOG.md");
    let task = world.task("t").executor([ADD_TO_CHANGELOG]);
    accept_all(&world, &[&task]);
    world.sh("echo '- theirs' >> CHANGELOG.md; git commit -qam 'Note their change'");
    let tip = rev(&world, "main");

    land(&world, &["t"]).exits(0);
    let prompt = &task.executor.calls()[1].prompt;
    assert!(
        prompt.contains(&tip[..7]) && prompt.contains("Note their change"),
        "{prompt}"
    );
    assert_eq!(
        task.supervisor.requests()[1]["tree"],
        rev(&world, "main^{tree}")
    );
    assert_eq!(
        world.show("t")["landing"]["reviewed_tree"],
        rev(&world, "main^{tree}")
    );
    assert_eq!(landed_since(&world, &tip), ["t"]);
}

#[test]
fn a_check_that_fails_on_the_new_tip_goes_to_the_executor_with_a_new_budget() {
    let (world, _) = project();
    require_check(&world, "test ! -e caller.txt || cmp numbers.txt caller.txt");
    let task = world.task("t").executor(["cp numbers.txt caller.txt"]);
    accept_all(&world, &[&task]);
    let tip = world.commit(&[("numbers.txt", "renumbered\n")]);

    land(&world, &["t"]).exits(0);
    let prompt = &task.executor.calls()[1].prompt;
    assert!(
        prompt.contains("The check tests failed") && prompt.contains(&tip[..7]),
        "{prompt}"
    );
    assert_eq!(read(&world, "caller.txt"), "renumbered\n");
    assert_eq!(
        task.supervisor.requests()[1]["tree"],
        rev(&world, "main^{tree}")
    );
}

#[test]
fn a_resolution_that_is_refused_does_not_land() {
    let (world, _) = project();
    let refusal = revise([finding("high", "CHANGELOG.md", 1, "Wrong")]);
    let task = world.task("t").executor([ADD_TO_CHANGELOG]);
    accept_all(&world, &[&task.supervisor([accept(), refusal])]);
    let tip = world.commit(&[("CHANGELOG.md", "# Changes\n- theirs\n")]);
    land(&world, &["t"]).exits(1);
    assert_eq!(rev(&world, "main"), tip);

    world.galley(&["task", "approve", "t"]).exits(0);
    assert_eq!(rev(&world, "main"), tip);
    land(&world, &["t"]).exits(0);
    assert_eq!(landed_since(&world, &tip), ["t"]);
}

#[test]
fn a_patch_that_a_merge_driver_changes_is_reviewed_whole() {
    let (world, _) = project();
    world.commit(&[(".gitattributes", "numbers.txt merge=odd\n")]);
    world.git(&["config", "merge.odd.driver", "echo unseen >> %A"]);
    let task = world.task("t").executor(["echo 10 >> numbers.txt"]);
    accept_all(&world, &[&task]);
    world.commit(&[("numbers.txt", &format!("0\n{NUMBERS}"))]);
    land(&world, &["t"]).exits(0);
    assert!(task.supervisor.calls()[1].prompt.contains("+unseen"));
}

#[test]
fn what_a_hook_or_a_person_adds_is_reviewed() {
    let (world, _) = project();
    let [hooked, added] = ["hooked", "added"].map(|id| world.task(id));
    accept_all(&world, &[&hooked, &added]);
    world
        .sh("git checkout -q agent/added; echo x > mine.txt; git add .; git commit -qm 'Add mine'");
    let ran = land(&world, &["added"]).exits(1);
    assert!(
        flat(&ran.stdout).contains("agent/added is checked out"),
        "{ran}"
    );
    world.git(&["checkout", "-q", "main"]);
    let base = rev(&world, "main");

    land(&world, &["added"]).exits(0);
    assert_eq!(
        added.supervisor.requests()[1]["tree"],
        rev(&world, "main^{tree}")
    );
    assert!(
        world
            .git(&["log", "-1", "--format=%b"])
            .contains("- Add mine")
    );
    world.hook(
        "pre-commit",
        "echo formatted > hooked.txt; git add hooked.txt",
    );
    land(&world, &["hooked"]).exits(0);
    assert_eq!(
        hooked.supervisor.requests()[1]["tree"],
        rev(&world, "main^{tree}")
    );
    assert_eq!(landed_since(&world, &base), ["added", "hooked"]);
    assert_eq!(read(&world, "mine.txt"), "x\n");
}

#[test]
fn todays_checks_and_gates_hold_although_the_branch_has_not_moved() {
    let (world, base) = project();
    let checked = world
        .task("checked")
        .executor(["echo a > a.txt", "echo b > b.txt"]);
    accept_all(&world, &[&checked, &world.task("gated")]);
    world.profile("environment", &json!({"forbidden_paths": ["gated.txt"]}));
    land(&world, &["gated"]).exits(1);
    assert_eq!(world.show("gated")["error"]["kind"], "forbidden_path");
    require_check(&world, "test -e b.txt");
    land(&world, &["checked"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["checked"]);
    assert_eq!(read(&world, "b.txt"), "b\n");
}

#[test]
fn an_approval_covers_the_same_patch_and_only_the_checks_that_it_waived() {
    let (world, _) = project();
    let check = |id, command| json!({"id": id, "preferred_commands": [command]});
    let checks = [
        check("red", "false"),
        check("green", "test ! -e b.txt -o ! -e breaks-b"),
    ];
    world.profile("quality", &json!({"required_checks": checks}));
    let [a, b] = ["a", "b"].map(|id| world.task(id));
    for task in [&a, &b] {
        world.run_task(task);
        world.galley(&["task", "approve", &task.id]).exits(0);
    }
    let tip = world.commit(&[("breaks-b", "")]);
    land(&world, &["--all"]).exits(1);
    assert_eq!(landed_since(&world, &tip), ["a"]);
    assert_eq!(
        (a.executor.calls().len(), a.supervisor.calls().len()),
        (1, 0)
    );
    assert!(world.show("a")["approval"]["by"].is_string());
    assert_eq!(b.executor.calls().len(), 2);
}

#[test]
fn the_commit_keeps_its_message_and_author_and_is_signed_through_the_hooks() {
    let (world, _) = project();
    let signer = world.script(
        world.dir.join("signer"),
        r"cat > /dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signature",
    );
    world.git(&["config", "gpg.program", signer.to_str().unwrap()]);
    world.git(&["config", "commit.gpgSign", "true"]);
    let first = sh(ADD_TO_CHANGELOG).with("commit_message", "feat: note it\n\nFor a reason.");
    let second = sh(ADD_TO_CHANGELOG).with("commit_message", "Resolve the conflict");
    let steps = [first, second].map(|step| step.with("status", "completed"));
    accept_all(&world, &[&world.task("t").executor(steps)]);
    let described = |revision| world.git(&["log", "-1", "--format=%an <%ae>%n%B", revision]);
    let accepted = described("agent/t");
    world.commit(&[("CHANGELOG.md", "# Changes\n- theirs\n")]);
    world.git(&["config", "user.name", "Another"]);
    world.hook("commit-msg", r#"touch "$OUT/commit-msg""#);
    world.hook("post-merge", r#"touch "$OUT/post-merge""#);

    land(&world, &["t"]).exits(0);
    assert_eq!(described("main"), accepted);
    assert!(
        world
            .git(&["cat-file", "commit", "main"])
            .contains("gpgsig signature")
    );
    assert!(world.out.join("commit-msg").exists() && world.out.join("post-merge").exists());
}

#[test]
fn a_branch_that_moves_during_the_checks_is_followed() {
    let (world, _) = project();
    let repo = world.repo.display();
    let racing = format!(
        "test ! -e first.txt -o -e raced.txt || \
         (cd {repo}; touch raced.txt; git add raced.txt; git commit -qm Race)"
    );
    require_check(&world, &racing);
    accept_all(&world, &[&world.task("t")]);
    let tip = world.commit(&[("first.txt", "x\n")]);
    land(&world, &["t"]).exits(0);
    assert_eq!(landed_since(&world, &tip), ["", "t"]);
    let shown = world.show("t");
    assert_eq!(shown["attempts"][2]["tree"], rev(&world, "main^{tree}"));
    assert_eq!(shown["attempts"][2]["checks"][0]["passed"], true);
    assert_eq!(
        shown["landing"]["reviewed_tree"],
        shown["attempts"][0]["tree"]
    );
}

#[test]
fn a_union_merge_of_the_changelog_needs_no_agent() {
    let (world, _) = project();
    let base = world.commit(&[(".gitattributes", "CHANGELOG.md merge=union\n")]);
    let [a, b] = ["a", "b"].map(|id| world.task(id).executor([ADD_TO_CHANGELOG]));
    accept_all(&world, &[&a, &b]);
    land(&world, &["--all"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["a", "b"]);
    assert_eq!(read(&world, "CHANGELOG.md").lines().count(), 3);
    assert_eq!(b.executor.calls().len(), 1);
    assert_eq!(b.supervisor.calls().len(), 1);
}

#[test]
fn the_same_patch_keeps_its_proof() {
    let (world, _) = project();
    let criterion = json!({"text": "It is there", "check": "test -e t.txt"});
    accept_all(
        &world,
        &[&world.task("t").push("acceptance_criteria", criterion)],
    );
    world.commit(&[("other.txt", "x\n")]);
    land(&world, &["t"]).exits(0);
    assert_eq!(
        world.show("t")["proof"][0]["result"],
        "fails_without_change"
    );
}
