//! Where a pull request goes, and what stops a task before an agent is paid.

use galley_testkit::World;
use galley_testkit::forge::{Access, Gitea, ME, Vendor};
use serde_json::{Value, json};

use super::{BRANCH, Team, text};

on_both_forges!(
    a_fork_is_left_for_upstream_when_gh_says_so,
    a_fork_keeps_its_pull_request_otherwise_and_a_wrong_login_is_found_first,
);

#[track_caller]
fn assert_stops_unpaid(world: &World, id: &str, words: &str) {
    let task = world.task(id);
    let shown = world.run_task(&task);
    assert_eq!(shown["status"], "failed", "{shown:#}");
    assert!(
        text(&shown["error"]["message"]).contains(words),
        "{shown:#}"
    );
    assert!(task.executor.calls().is_empty());
}

fn set_pr(world: &World, mut pr: Value) {
    pr["enabled"] = true.into();
    world.profile("environment", &json!({"pr": pr}));
}

fn a_fork_is_left_for_upstream_when_gh_says_so(team: &Team) {
    let fork = team.forge.fork(&team.repo);
    team.git(&["config", "remote.upstream.gh-resolved", "base"]);
    team.forge.push("main", &[("theirs.txt", "new\n")]);
    // Someone else's branch of the same name is none of the task's business.
    team.forge.push(BRANCH, &[("other.txt", "other\n")]);
    team.forge.open("other", BRANCH, "main", "Not Galley's");
    let task = team
        .task("t")
        .executor(["echo 1 > t.txt", "echo 2 > t.txt"]);
    team.open(&task);
    let pull = team.forge.pull(2);
    assert_eq!((pull.from_fork, &*pull.branch), (true, BRANCH));
    let files = team.git_in(&fork, &["ls-tree", "--name-only", BRANCH]);
    assert!(files.ends_with("t.txt\ntheirs.txt"), "{files}");

    // A pull request stays where it was opened.
    team.git(&["config", "--unset", "remote.upstream.gh-resolved"]);
    team.forge.comment(2, ME, "/galley make it 2");
    let revised = team.drain_to("t", "pr_opened");
    assert_eq!(team.git_in(&fork, &["show", "agent/t:t.txt"]), "2");
    assert_eq!(team.forge.pull(2).head, text(&revised["commit"]));
    assert_eq!(team.forge.pulls().len(), 2);
    assert_eq!(team.forge.pull(1).body, "Not Galley's");
}

fn a_fork_keeps_its_pull_request_otherwise_and_a_wrong_login_is_found_first(team: &Team) {
    team.forge.fork(&team.repo);
    let task = team.task("t").executor(["exit 1"]);
    let notices = team.run_task(&task)["notices"].to_string();
    assert!(notices.contains("origin is a fork of"), "{notices}");

    let task = team.task("u");
    team.drop_task(&task);
    let mut daemon = team.galley_command(&["daemon", "run", "--once"]);
    for (name, _) in team
        .forge
        .env()
        .iter()
        .filter(|(name, _)| !name.ends_with("DIR"))
    {
        daemon.env(name, "wrong");
    }
    assert_eq!(daemon.output().unwrap().status.code(), Some(1));
    let error = team.show("u")["error"].to_string();
    assert!(
        error.contains("refused the token") || error.contains("not logged in"),
        "{error}"
    );
    assert!(task.executor.calls().is_empty());
}

#[test]
fn a_stack_from_a_fork_goes_to_the_main_branch() {
    let team = Team::new();
    team.forge.fork(&team.repo);
    set_pr(&team, json!({"remote": "upstream"}));
    team.open(&team.task("t"));
    team.open(&team.task("u").push("depends_on", "t"));
    let pull = team.forge.pull(2);
    assert_eq!(pull.base, "main");
    assert_eq!(team.parents(&pull.head), [team.forge.pull(1).head]);
}

#[test]
fn the_push_remote_and_the_pattern_for_branches_are_obeyed() {
    let team = Team::new();
    team.forge.fork(&team.repo);
    let pr = json!({"remote": "upstream", "push_remote": "upstream", "branch": "feature/{id}-x"});
    set_pr(&team, pr);
    team.open(&team.task("t"));
    let pull = team.forge.pull(1);
    assert_eq!((pull.from_fork, &*pull.branch), (false, "feature/t-x"));

    set_pr(&team, json!({"push_remote": "mine"}));
    assert_stops_unpaid(&team, "u", "no remote called mine");
}

#[test]
fn a_remote_that_is_no_forge_or_takes_no_push_stops_the_task() {
    let team = Team::new();
    let refusal = "echo 'ERROR: Permission to acme/widgets.git denied to me.' >&2; exit 1";
    let refuser = team.script(team.dir.join("refuse"), refusal);
    team.git(&[
        "config",
        "remote.origin.receivepack",
        refuser.to_str().unwrap(),
    ]);
    assert_stops_unpaid(&team, "t", "denied to me");

    team.git(&[
        "remote",
        "set-url",
        "origin",
        team.forge.bare().to_str().unwrap(),
    ]);
    assert_stops_unpaid(&team, "u", "not on a forge");
}

#[test]
fn github_says_who_may_not_push() {
    Team::on(Vendor::GitHub).inspect(|team| {
        team.forge.grant(ME, Access::Read);
        assert_stops_unpaid(team, "t", "may not push to acme/widgets");
    });
}

#[test]
fn a_real_gitea_says_who_may_not_push_and_is_followed_through_a_rename() {
    let Some(gitea) = Gitea::start() else {
        return;
    };
    let mut world = crate::world();
    for (name, value) in gitea.env() {
        world.set_env(&name, value);
    }
    gitea.attach(&world.repo);
    set_pr(&world, json!({"forge": "gitea"}));
    assert_stops_unpaid(&world, "t", "may not push to acme/widgets");

    gitea.grant(ME, "write");
    gitea.repo(Gitea::OWNER, "PATCH", "", json!({"name": "gadgets"}));
    let shown = world.run_task(&world.task("u"));
    assert_eq!(shown["status"], "pr_opened", "{shown:#}");
    assert!(
        shown["pr"].to_string().contains("acme/gadgets/pulls/1"),
        "{shown:#}"
    );
}

#[test]
fn a_renamed_repository_is_followed() {
    for team in [Vendor::GitHub, Vendor::GitLab]
        .into_iter()
        .filter_map(Team::on)
    {
        team.forge.rename("gadgets");
        team.open(&team.task("t"));
        assert_eq!(team.forge.pulls().len(), 1);
    }
}

#[test]
fn an_ssh_alias_is_resolved_by_gits_own_ssh() {
    let Some(team) = Team::on(Vendor::GitHub) else {
        return;
    };
    if galley_testkit::tool("ssh").is_none() {
        return;
    }
    let settings = team.write(team.dir.join("ssh"), "Host work\n  HostName github.com\n");
    let url = "git@work:acme/widgets.git";
    let rewrite = format!("url.{}.insteadOf", team.forge.bare().display());
    team.git(&[
        "config",
        "core.sshCommand",
        &format!("ssh -F {}", settings.display()),
    ]);
    team.git(&["config", &rewrite, url]);
    team.git(&["remote", "set-url", "origin", url]);
    team.open(&team.task("t"));
}

#[test]
fn a_shorthand_is_expanded_where_it_names_no_forge() {
    let Some(gitea) = Gitea::start() else {
        return;
    };
    let mut world = crate::world();
    for (name, value) in gitea.env() {
        world.set_env(&name, value);
    }
    gitea.attach(&world.repo);
    gitea.grant(ME, "write");
    let site = gitea.url("acme").replace("acme/widgets.git", "");
    world.git(&["config", &format!("url.{site}.insteadOf"), "tea:"]);
    world.git(&["remote", "set-url", "origin", "tea:acme/widgets"]);
    set_pr(&world, json!({"forge": "gitea"}));
    let shown = world.run_task(&world.task("t"));
    assert_eq!(shown["status"], "pr_opened", "{shown:#}");
}

#[test]
fn an_older_azure_server_is_spoken_to_in_its_version_and_a_build_may_have_no_timeline() {
    let team = Team::new();
    team.forge.limit_api_version(6.0);
    set_pr(&team, json!({"fix_ci": true}));
    let task = team
        .task("t")
        .executor(["echo 1 > t.txt", "echo 2 > t.txt"]);
    team.open(&task);
    let fault = "/azure-pipelines.yml (Line: 3, Col: 1): Unexpected value 'step'";
    team.forge.set_check(1, "build", Some(fault));
    team.drain_to("t", "pr_opened");
    let feedback = task.executor.requests()[1]["feedback"].to_string();
    assert!(feedback.contains(fault), "{feedback}");
}

#[test]
fn the_failing_step_of_a_long_actions_log_reaches_the_executor() {
    let Some(team) = Team::on(Vendor::GitHub) else {
        return;
    };
    set_pr(&team, json!({"fix_ci": true}));
    let task = team
        .task("t")
        .executor(["echo 1 > t.txt", "echo 2 > t.txt"]);
    team.open(&task);
    let noise = "the runner at work\n".repeat(5_000);
    let log = format!("{noise}##[group]Run make\n1 is not 2\n##[error]Exit code 2.\n{noise}");
    team.forge.set_check(1, "tests", Some(&log));
    team.drain_to("t", "pr_opened");
    let feedback = task.executor.requests()[1]["feedback"].to_string();
    assert!(feedback.contains("1 is not 2") && !feedback.contains("runner at work"));
}
