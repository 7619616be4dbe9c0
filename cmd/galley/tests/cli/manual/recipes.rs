//! docs/recipes.md, with scripted agents in place of the reader's own.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use galley_testkit::forge::{ME, StandIn, Vendor};
use galley_testkit::{Agent, Step, World, accept, answer, finding, revise, sh, tool, wait_until};
use serde_json::json;

use super::reader::{Reader, install, new_machine, section};
use crate::checkout;

const OWN_FILE: &str = r#"echo done >> "$GALLEY_TASK_ID.txt""#;

fn recipe<'a>(world: &'a World, heading: &str) -> Reader<'a> {
    Reader::new(world, section("recipes.md", &format!("## {heading}")))
}

/// A machine with an empty `~/code/app`.
fn machine() -> Option<World> {
    let mut world = new_machine();
    install(&world, "make")?;
    // With Claude Code present, `galley init` names no agent, whatever else the system has.
    world.script(world.dir.join("bin/claude"), "exit 1");
    world.repo = world.home.join("code/app");
    fs::create_dir_all(&world.repo).unwrap();
    Some(world)
}

/// The repository that the page assumes. `galley init` turns the sandbox on, if one can start.
fn project() -> Option<World> {
    let world = machine()?;
    world.git(&["init", "-q"]);
    world.commit(&[("Makefile", "test:\n\ttest ! -e broken\n")]);
    world.galley(&["init", "--yes"]).exits(0);
    Some(world)
}

/// Gives the machine its agents, and returns the executor.
fn agents(world: &World, work: Vec<Step>, verdicts: Vec<Step>) -> Agent {
    let executor = world.agent(work);
    world.daemon_config(&json!({
        "executor": executor.config(),
        "supervisor": world.agent(verdicts).config(),
        "poll_interval": "200ms",
        // A profile's `mode` outranks this one, and the lists add up.
        "sandbox": {"mode": "off", "write": [world.agents(), world.out], "env": ["OUT"]},
    }));
    executor
}

fn github(world: &mut World) -> Option<StandIn> {
    install(world, "gh")?;
    let forge = StandIn::start(Vendor::GitHub)?;
    for (name, value) in forge.env() {
        world.set_env(&name, value);
    }
    forge.attach(&world.repo);
    Some(forge)
}

/// The tasks that are on `main`, oldest first.
fn landed(world: &World) -> Vec<String> {
    let format = "--format=%(trailers:key=Galley-Task,valueonly)";
    let log = world.git(&["log", "--reverse", format, "main"]);
    log.split_whitespace().map(str::to_owned).collect()
}

#[test]
fn every_recipe_has_a_test() {
    let page = fs::read_to_string(checkout().join("docs/recipes.md")).unwrap();
    for heading in page.lines().filter_map(|line| line.strip_prefix("## ")) {
        let call = format!("world, \"{heading}\")");
        assert!(include_str!("recipes.rs").contains(&call), "{heading}");
    }
}

#[test]
fn a_nights_work_lands_without_the_task_that_stopped() {
    let Some(world) = project() else { return };
    let question = r#"{"status": "needs_input", "questions": [{"text": "May I add an index?"}]}"#;
    let work = format!(
        r#"if [ "$GALLEY_TASK_ID" = search ]; then echo '{question}' > "$GALLEY_RESULT"; else {OWN_FILE}; fi"#
    );
    agents(&world, vec![sh(&work)], vec![accept()]);
    let mut reader = recipe(&world, "Land a night's work");
    reader.follow_until("galley report");
    world.wait_for_status("search", "needs_supervisor_review");
    world.wait_for_status("json-docs", "accepted");
    reader.finish();
    assert_eq!(landed(&world), ["json-flag", "json-docs"]);
}

#[test]
fn a_running_task_is_taken_over_and_finished_by_hand() {
    let Some(world) = project() else { return };
    let stuck = sh(r#"echo agent > search.txt; echo > "$OUT/working""#).held_until("never");
    let executor = agents(&world, vec![stuck], vec![accept()]);
    let mut reader = recipe(&world, "Take over a task");
    reader.run("galley task add 'Fix the slow search' --id search; galley daemon start");
    world.wait_for("working");
    reader.follow_until("galley task submit");
    reader.run("echo person >> search.txt");
    reader.finish();
    assert_eq!(
        world.git(&["show", "agent/search:search.txt"]),
        "agent\nperson"
    );
    assert_eq!(executor.calls().len(), 1);
}

#[test]
fn a_list_is_planned_run_and_landed() {
    let Some(world) = project() else { return };
    let plan = answer(
        json!({"summary": "Add the export, and then describe it.", "tasks": [
            {
                "id": "csv-export",
                "goal": "Export the list as CSV",
                "acceptance_criteria": [{"text": "list --csv prints a header", "check": "make test"}],
            },
            {
                "id": "export-docs",
                "goal": "Describe the export in the manual",
                "acceptance_criteria": ["The manual has an example of --csv"],
                "depends_on": ["csv-export"],
            },
        ]}),
    );
    let executor = agents(&world, vec![plan, sh(OWN_FILE)], vec![accept()]);
    recipe(&world, "Run a batch from a plan").finish();
    let prompt = &executor.calls()[0].prompt;
    assert!(prompt.contains("- [ ] Export the list as CSV"), "{prompt}");
    assert_eq!(landed(&world), ["csv-export", "export-docs"]);
}

#[test]
fn a_chore_runs_when_it_is_due_and_may_change_nothing() {
    for (work, commits) in [(OWN_FILE, 1), ("true", 0)] {
        let Some(mut world) = project() else { return };
        // It is about noon in this zone, so no second run falls due during the test.
        let hour = jiff::Timestamp::now().as_second() % 86_400 / 3600;
        world.set_env("TZ", format!("HERE{}", hour - 12));
        agents(&world, vec![sh(work)], vec![accept()]);
        let mut reader = recipe(&world, "Schedule a nightly chore");
        reader.follow_until("galley daemon start");
        let schedule = File::open(world.root.join("schedules/deps.yaml")).unwrap();
        let yesterday = SystemTime::now() - Duration::from_hours(24);
        schedule.set_modified(yesterday).unwrap();
        reader.follow_until("galley task list");
        assert!(reader.printed.contains("02:30"), "{}", reader.printed);

        let id = format!("deps-{}-0230", world.sh("date +%F"));
        world.wait_for_status(&id, "accepted");
        reader.finish();
        assert!(reader.printed.contains(&id), "{}", reader.printed);
        assert_eq!(landed(&world), vec![id; commits]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_checks_get_a_postgresql_of_their_own_with_the_new_schema() {
    let (Some(_), Some(_), Some(world)) = (tool("pg_ctlcluster"), tool("unshare"), project())
    else {
        return;
    };
    let makefile = "test:\n\
        \ttest $$(psql -Atc 'select count(*) from users') = 0\n\
        \t! grep email db/schema.sql || psql -c 'select email from users'\n";
    world.commit(&[
        ("Makefile", makefile),
        ("db/schema.sql", "create table users (name text);\n"),
    ]);
    let work = r#"psql --port "$GALLEY_PORT" -c "insert into users values ('a row')"
        echo 'alter table users add email text;' >> db/schema.sql"#;
    let executor = agents(&world, vec![sh(work)], vec![accept()]);
    let mut reader = recipe(&world, "Test against a database");
    // PostgreSQL refuses to run as root.
    if rustix::process::geteuid().is_root() {
        reader.shell = vec!["unshare", "--map-user=65534", "--map-group=65534", "bash"];
    }
    reader.finish();
    let changed = world.git(&["diff", "--name-only", "main", "agent/email"]);
    assert_eq!(changed, "db/schema.sql");
    assert_eq!(executor.calls().len(), 1);
}

#[test]
fn a_teammates_task_is_held_to_the_shared_check() {
    let (Some(world), Some(other)) = (project(), machine()) else {
        return;
    };
    let remote = world.dir.join("remote.git");
    let remote = remote.to_str().unwrap();
    world.git(&["init", "-q", "--bare", remote]);
    world.git(&["remote", "add", "origin", remote]);
    world.git(&["push", "-qu", "origin", "main"]);
    other.git(&["clone", "-q", remote, "."]);
    let work = vec![sh("touch broken"), sh("mv broken fixed")];
    agents(&other, work, vec![accept()]);

    let mut reader = recipe(&world, "Share settings with a team");
    reader.follow_until("git pull");
    Reader::new(&other, std::mem::take(&mut reader.blocks)).finish();
    other.galley(&["run", "Add a file", "--id", "t"]).exits(0);
    let changed = other.git(&["diff", "--name-only", "main", "agent/t"]);
    assert_eq!(changed, "fixed");
}

#[test]
fn a_pull_request_goes_from_the_fork_to_the_project_and_is_followed() {
    let Some(mut world) = project() else { return };
    let Some(forge) = github(&mut world) else {
        return;
    };
    let fork = forge.fork(&world.repo);
    let latest = forge.push("main", &[("theirs.txt", "new\n")]);
    agents(&world, vec![sh(OWN_FILE)], vec![accept()]);
    let mut reader = recipe(&world, "Open pull requests from a fork");
    reader.finish();
    let pull = forge.pull(1);
    assert!(pull.from_fork);
    assert_eq!(world.git_in(&fork, &["rev-parse", "agent/typo^"]), latest);

    forge.comment(1, ME, "/galley Fix the manual too");
    wait_until("the revision to be pushed", || {
        world.git_in(&fork, &["rev-parse", "agent/typo^"]) == pull.head
    });
    world.wait_for_status("typo", "pr_opened");
    forge.merge(1);
    world.wait_for_status("typo", "merged");
}

#[test]
fn a_job_fails_on_a_finding_and_the_next_job_resolves_it() {
    let Some(mut world) = project() else { return };
    let Some(forge) = github(&mut world) else {
        return;
    };
    world.set_env("NUMBER", "1");
    forge.push("topic", &[("upload.py", "while True: retry()\n")]);
    forge.open("author", "topic", "main", "Retry a failed upload");
    // A job has no profile and no history.
    let start_job = |verdict: Step| {
        fs::remove_dir_all(&world.root).unwrap();
        agents(&world, vec![sh("false")], vec![verdict]);
        recipe(&world, "Review pull requests in CI")
    };
    let statuses = || {
        let pull = forge.pull(1);
        Vec::from_iter(pull.inline_threads().iter().map(|it| it.status.clone()))
    };

    let bug = finding("high", "upload.py", 1, "The retry loop never ends");
    let mut job = start_job(revise([bug]));
    let command = job.blocks[0].body.clone();
    let workflow = fs::read_to_string(checkout().join("examples/ci/github-review.yml")).unwrap();
    assert!(workflow.contains(&format!("run: {command}")));
    job.exit = 1;
    job.finish();
    assert_eq!(statuses(), ["active"]);

    forge.push("topic", &[("upload.py", "for _ in range(3): retry()\n")]);
    start_job(accept().verify("fixed")).run(&command);
    assert_eq!(statuses(), ["resolved"]);
}
