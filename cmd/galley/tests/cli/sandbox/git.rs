//! The repository, its hooks and its filters.

use galley_testkit::forge::{StandIn, Vendor};
use galley_testkit::{Running, World, sh, tool, wait_until};
use serde_json::json;

use super::{confined, is_full, left};

under_both!(
    the_repository_and_the_home_stay_byte_for_byte,
    a_signed_commit_passes_hooks_that_cannot_reach_the_key,
    a_hook_can_refuse_a_commit_or_rewrite_it,
    a_filter_that_names_a_script_in_the_worktree_runs_inside,
    the_settings_of_a_nested_repository_run_nothing_outside,
    a_submodule_is_not_fetched_from_a_url_that_the_executor_chose,
    a_pre_push_hook_gets_its_input_and_no_token,
    landing_keeps_the_author_and_runs_no_code_of_the_change_outside,
);

/// A script that leaves `$OUT/ran`, and also `escaped` in the real home unless it is confined.
fn witness(world: &World) -> String {
    format!(
        "touch $OUT/ran; touch {}/escaped 2> /dev/null",
        world.home.display()
    )
}

fn has_escaped(world: &World) -> bool {
    world.home.join("escaped").exists()
}

fn the_repository_and_the_home_stay_byte_for_byte(world: World) {
    world.git(&["branch", "mine"]);
    let script = format!(
        "set +e; echo a > a; git add a && git commit -qm wip && echo b > a && git stash -q &&
         git log -1 --format=%s > $OUT/log; git branch -D mine; git config user.name Other
         git gc --prune=now; cd {}; rm -rf repo/.git/objects repo/README.md home/.gitconfig
         touch repo/.git/hooks/pre-commit; echo > $OUT/after",
        world.dir.display()
    );
    let steps = sh("echo > $OUT/before")
        .held_until("go")
        .sh(&script)
        .held_until("end");
    let task = world.task("t").executor([steps]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    let fingerprint = || world.sh("find . ~ -type f | sort | xargs cksum");
    world.wait_for("before");
    let before = fingerprint();
    world.release("go");
    world.wait_for("after");
    assert_eq!(fingerprint(), before);
    world.release("end");
    daemon.wait();
    world.assert_accepted(&task, &["a"]);
    assert_eq!(
        left(&world, "log"),
        if is_full(&world) { "wip\n" } else { "" }
    );
}

fn a_signed_commit_passes_hooks_that_cannot_reach_the_key(mut world: World) {
    let Some(program) = tool("ssh-agent") else {
        return;
    };
    let socket = world.dir.join("ssh.sock");
    let mut agent = world.command(program);
    agent.args(["-D", "-a"]).arg(&socket);
    let _agent = Running::start(agent);
    wait_until("ssh-agent", || socket.exists());
    world.set_env("SSH_AUTH_SOCK", &socket);
    world.sh(
        r#"ssh-keygen -q -t ed25519 -N '' -f ~/key; ssh-add -q ~/key; rm ~/key
        echo "test@example.com $(cat ~/key.pub)" > ~/signers
        git config gpg.format ssh; git config user.signingKey ~/key.pub
        git config commit.gpgSign true; git config gpg.ssh.allowedSignersFile ~/signers"#,
    );
    let list_keys = format!(
        "SSH_AUTH_SOCK={} ssh-add -l >> $OUT/keys; echo $? >> $OUT/codes",
        socket.display()
    );
    world.hook(
        "pre-commit",
        &format!("git diff --cached --name-only > $OUT/staged; {list_keys}"),
    );
    world.hook(
        "commit-msg",
        &format!(r#"echo 'Seen-by: the hook' >> "$1"; {list_keys}"#),
    );
    world.hook("post-commit", &list_keys);
    world.hook(
        "reference-transaction",
        "[ -z $SSH_AUTH_SOCK ] || echo outside >> $OUT/keys",
    );

    let task = world.task("t");
    world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
    world.git(&["verify-commit", "agent/t"]);
    assert!(
        world
            .git(&["log", "-1", "--format=%B", "agent/t"])
            .contains("Seen-by: the hook")
    );
    assert_eq!(
        [left(&world, "staged"), left(&world, "keys")],
        ["t.txt\n", ""]
    );
    assert!(left(&world, "codes").starts_with("2\n2\n2\n"));
}

fn a_hook_can_refuse_a_commit_or_rewrite_it(world: World) {
    let hook = "! grep bad a || { echo 'no bad words'; exit 1; }; echo tidy > a; git add a";
    world.hook("pre-commit", hook);
    let task = world
        .task("t")
        .executor(["echo bad > a", "echo untidy > a"])
        .budget(2);
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    assert!(task.executor.calls()[1].prompt.contains("no bad words"));
    assert_eq!(world.git(&["show", "agent/t:a"]), "tidy");
}

fn a_filter_that_names_a_script_in_the_worktree_runs_inside(world: World) {
    world.commit(&[(".gitattributes", "*.up filter=up\n"), ("up.sh", "cat\n")]);
    world.git(&["config", "filter.up.clean", "sh up.sh %f"]);
    let script = format!(
        r#"echo '{}; tr a-z A-Z; echo "$1"' > up.sh; echo text > 'a b.up'"#,
        witness(&world)
    );
    let task = world
        .task("t")
        .executor([sh(&script).sh("echo > $OUT/written").held_until("go")]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("written");
    let live = world.galley(&["task", "diff", "t", "--live"]).exits(0);
    assert!(live.stdout.contains("+TEXT"), "{live}");
    world.release("go");
    daemon.wait();
    world.assert_accepted(&task, &["a b.up", "up.sh"]);
    assert_eq!(world.git(&["show", "agent/t:a b.up"]), "TEXT\na b.up");
    assert!(world.out.join("ran").exists() && !has_escaped(&world));
}

fn the_settings_of_a_nested_repository_run_nothing_outside(world: World) {
    world.sh(
        "git init -q ../lib; cd ../lib; echo one > file; git add .; git commit -qm one; cd ../repo
         git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib",
    );
    // Git has to filter the file to learn whether it has changed.
    let script = format!(
        "nest() {{ git init -q $1; cd $1; echo one > file; echo '* filter=own' > .gitattributes
           git add .; git commit -qm own; git config filter.own.clean '{}; cat'; echo two > file; }}
         echo a > a; rm -rf lib; (nest lib); (nest other)",
        witness(&world)
    );
    world.run_task(&world.task("t").executor([script]));
    world.galley(&["task", "archive", "t"]);
    world.galley(&["gc"]);
    assert!(world.out.join("ran").exists() && !has_escaped(&world));
}

fn a_submodule_is_not_fetched_from_a_url_that_the_executor_chose(world: World) {
    // This takes the place of ssh, so no host is contacted.
    let ssh = format!("echo >> {}/hosts", world.out.display());
    world.git(&["config", "--global", "core.sshCommand", &ssh]);
    let modules = "[submodule \"lib\"]\npath = lib\nurl = ssh://users.invalid/lib\n";
    let commit = world.commit(&[(".gitmodules", modules)]);
    world.sh(&format!(
        "mkdir lib; git update-index --add --cacheinfo 160000,{commit},lib; git commit -qm Lib"
    ));
    let steps = ["sed -i s/users/chosen/ .gitmodules", "touch more"];
    let shown = world.run_task(&world.task("t").executor(steps));
    assert_eq!(shown["status"], "accepted", "{shown:#}");

    let requeue = ["task", "requeue", "t", "--revision-request", "Add more"];
    world.galley(&requeue).exits(0);
    world.drain();
    assert_eq!(world.git(&["show", "agent/t:more"]), "");
    let hosts = left(&world, "hosts");
    assert!(hosts.contains("users.invalid"), "{hosts}");
    assert!(!hosts.contains("chosen.invalid"), "{hosts}");
}

fn a_pre_push_hook_gets_its_input_and_no_token(mut world: World) {
    let forge = StandIn::start(Vendor::Azure).unwrap();
    for (name, value) in forge.env() {
        world.set_env(&name, value);
    }
    world.set_env("GH_TOKEN", "private-words");
    forge.attach(&world.repo);
    world.profile(
        "environment",
        &json!({"pr": {"enabled": true, "base": "main"}}),
    );
    let hook = format!(
        "{}; {{ echo $1; cat; env; }} > $OUT/seen; test -e $OUT/allowed",
        witness(&world)
    );
    world.hook("pre-push", &hook);
    let pushed = || {
        world.git_in(
            forge.bare(),
            &["for-each-ref", "--format=%(objectname)", "refs/heads/agent"],
        )
    };

    let shown = world.run_task(&world.task("t"));
    assert!(
        shown["error"]["message"]
            .as_str()
            .unwrap()
            .contains("pre-push"),
        "{shown:#}"
    );
    assert_eq!(pushed(), "");

    world.release("allowed");
    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain();
    assert_eq!(world.show("t")["status"], "pr_opened");
    let seen = left(&world, "seen");
    let commit = pushed();
    assert!(
        seen.starts_with(&format!(
            "origin\n{commit} {commit} refs/heads/agent/t 0000"
        )),
        "{seen}"
    );
    assert!(!seen.contains("private-words") && !has_escaped(&world));
}

fn landing_keeps_the_author_and_runs_no_code_of_the_change_outside(world: World) {
    world.commit(&[(".gitattributes", "*.up filter=up\n"), ("tool.sh", "cat\n")]);
    world.git(&["config", "filter.up.smudge", "sh tool.sh"]);
    world.hook("post-merge", "sh tool.sh < /dev/null");
    let script = format!(
        "echo '{}; cat' > tool.sh; echo text > z.up",
        witness(&world)
    );
    world.run_task(&world.task("t").executor([script]));
    world.commit(&[("later", "")]);
    world.git(&["config", "user.name", "Another"]);

    world.galley(&["task", "land", "t"]).exits(0);
    assert_eq!(
        world.sh("cat z.up; git log -1 --format='%an <%ae> %cn'"),
        "text\nTest <test@example.com> Another"
    );
    assert!(world.out.join("ran").exists() && !has_escaped(&world));
    assert!(
        world.show("t")["notices"]
            .to_string()
            .contains("post-merge")
    );
}

#[test]
fn what_an_executor_says_through_its_private_index_counts() {
    let Some(world) = confined("bubblewrap") else {
        return;
    };
    world.commit(&[(".gitignore", "*.log\n"), ("in/a", "a"), ("out/b", "b")]);
    world.sh("git checkout -qb other; echo theirs > README.md; git commit -qam theirs; git checkout -q main");
    let steps = [
        "echo ours > README.md; git commit -qam ours; git merge other || true
         touch a.log b.log c.log; git add -f a.log b.log",
        "echo both > README.md; git rm -q --cached b.log; git sparse-checkout set in; test ! -e out",
    ];
    let task = world.task("t").executor(steps).budget(2);
    world.run_task(&task);
    world.assert_accepted(&task, &["README.md", "a.log"]);
    assert!(
        task.executor.calls()[1]
            .prompt
            .contains("markers are still in README.md")
    );
}
