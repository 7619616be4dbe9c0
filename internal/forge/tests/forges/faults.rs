//! A forge that is down, busy or forgetful, and a machine that is not set up.

use std::time::Duration;

use galley_forge::{Error, Inbox, Options, Remote, Request, acknowledge};
use galley_process::ProcessScope;
use galley_testkit::forge::{Access, Fault, ME, TOKEN, Vendor, When};

use crate::{World, connect};

on_every_forge!(
    a_write_whose_answer_is_lost_happens_once,
    an_outage_is_not_a_no,
    rate_limits_are_obeyed,
    each_request_is_logged_without_the_token,
    a_wrong_or_missing_token_names_the_remedy,
);

fn a_write_whose_answer_is_lost_happens_once(world: &World) {
    let server = &world.server;
    server.inject(When::OpeningPull, Fault::SucceedThenDrop);
    assert_eq!(
        (world.publish("Goal").unwrap().number, server.pulls().len()),
        (1, 1)
    );

    server.comment(1, ME, "/galley one");
    server.comment(1, ME, "/galley two");
    let commands = Inbox::default()
        .commands(&*world.forge, &world.pull(), |_| false)
        .unwrap();
    server.inject(When::Commenting, Fault::Status(502));
    assert!(
        acknowledge(&*world.forge, 1, &commands[0].id, "First.")
            .unwrap_err()
            .is_temporary()
    );
    server.inject(When::Commenting, Fault::SucceedThenDrop);
    acknowledge(&*world.forge, 1, &commands[0].id, "First.").unwrap();

    server.inject(When::Commenting, Fault::SucceedThenHang);
    let impatient = connect(server, |options| options.timeout = Duration::from_secs(3)).unwrap();
    // On a busy machine any of its requests may run out of time, as in life: the caller then tries
    // again.
    galley_testkit::wait_until("the answer", || {
        acknowledge(&*impatient, 1, &commands[1].id, "Second.").is_ok()
    });
    assert_eq!(
        ["First.", "Second."].map(|text| server.pull(1).comments_with(text).len()),
        [1, 1]
    );
}

fn an_outage_is_not_a_no(world: &World) {
    let server = &world.server;
    server.set_down(true);
    assert!(matches!(world.publish("Goal"), Err(Error::Unavailable(_))));
    server.set_down(false);
    server.inject(When::Next, Fault::Status(500));
    world.publish("Goal").unwrap();

    server.grant("maintainer", Access::Write);
    server.comment(1, "maintainer", "/galley update");
    (0..3).for_each(|_| server.inject(When::AskingPermission, Fault::Status(503)));
    assert!(world.requests().unwrap_err().is_temporary());
    assert_eq!(world.requests().unwrap(), [Request::Update]);
    server.grant("maintainer", Access::Read);
    assert_eq!(world.requests().unwrap(), [Request::Denied]);
}

fn rate_limits_are_obeyed(world: &World) {
    let server = &world.server;
    let waited_after =
        |index: usize| server.exchanges()[index + 1].at - server.exchanges()[index].at;
    server.inject(When::OpeningPull, Fault::RateLimited(1));
    server.inject(When::OpeningPull, Fault::SlowDown(1));
    world.publish("Goal").unwrap();
    assert_eq!(
        Vec::from_iter(server.exchanges().iter().map(|each| each.status)),
        [200, 429, 201, 200]
    );
    assert!(waited_after(1).min(waited_after(2)) >= Duration::from_secs(1));

    // On GitHub this one comes from GraphQL, with status 200.
    server.inject(When::Next, Fault::RateLimited(900));
    assert!(
        matches!(world.forge.threads(1), Err(Error::RateLimited(wait)) if wait.as_secs() > 600)
    );
    assert!(matches!(
        world.forge.pull_request(1),
        Err(Error::RateLimited(_))
    ));
    assert_eq!(server.exchanges().len(), 5);
}

fn a_wrong_or_missing_token_names_the_remedy(world: &World) {
    let (name, remedy) = match world.vendor {
        Vendor::Azure => ("AZURE_DEVOPS_EXT_PAT", "AZURE_DEVOPS_EXT_PAT"),
        Vendor::GitLab => ("GITLAB_TOKEN", "GITLAB_TOKEN"),
        _ => ("GH_TOKEN", "gh auth login"),
    };
    for token in ["", "out-of-date"] {
        let forge = connect(&world.server, |options| {
            options.environment.insert(name.into(), token.into());
        });
        let error = forge.and_then(|forge| forge.find("main")).unwrap_err();
        assert!(
            matches!(&error, Error::Setup { .. })
                && error.to_string().contains(remedy)
                && !error.to_string().contains("of-date"),
            "{error:?}"
        );
    }
    assert!(matches!(
        world.forge.pull_request(9),
        Err(Error::Refused { status: 404, .. })
    ));
}

#[test]
fn a_missing_gh_is_named() {
    let Some(world) = World::start(Vendor::GitHub) else {
        return;
    };
    let forge = connect(&world.server, |options| {
        let empty_folder = world.server.bare().into();
        options.environment.insert("PATH".into(), empty_folder);
    });
    let error = forge.unwrap().find("main").unwrap_err();
    assert!(matches!(error, Error::Setup { hint, .. } if hint.contains("Install `gh`")));
}

#[test]
fn a_pipelines_token_serves_on_azure() {
    let world = World::start(Vendor::Azure).unwrap();
    let forge = connect(&world.server, |options| {
        options.environment = [("SYSTEM_ACCESSTOKEN".into(), TOKEN.into())].into()
    });
    assert_eq!(forge.unwrap().find("main"), Ok(Vec::new()));
}

#[test]
fn a_token_is_never_sent_unencrypted() {
    // Connecting sends nothing.
    let remote = Remote::parse("http://tfs.example.test/main/shop/_git/app").unwrap();
    let options = Options {
        environment: [("AZURE_DEVOPS_EXT_PAT".into(), TOKEN.into())].into(),
        ..Options::default()
    };
    let refused = galley_forge::connect(&remote, &ProcessScope::new(), options).err();
    assert!(matches!(refused, Some(Error::Setup { cause, .. }) if cause.contains("unencrypted")));
}

fn each_request_is_logged_without_the_token(world: &World) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(log.reopen().unwrap())
        .finish();
    // Another thread's test may have marked these log lines as unwanted while none was listening.
    let _other = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    tracing::subscriber::with_default(subscriber, || world.forge.pull_request(9).unwrap_err());
    let log = std::fs::read_to_string(log.path()).unwrap();
    let is_the_request = |line: &str| line.contains("GET ") && line.contains("/9 status=404 ms=");
    assert!(log.lines().any(is_the_request), "{log}");
    assert!(!log.contains(TOKEN), "{log}");
}
