//! Against a real Gitea. It takes seconds to start, so each test tells a long story.

use galley_contract::CommitId;
use galley_forge::{
    Description, Error, Forge, Inbox, Options, Proposal, PullRequest, PullState, Remote, Request,
    Vendor, acknowledge, publish,
};
use galley_process::ProcessScope;
use galley_testkit::forge::{Gitea, ME};
use galley_testkit::{Scratch, wait_until};
use serde_json::{Value, json};

use crate::BRANCH;

const OWNER: &str = Gitea::OWNER;
const WORKFLOW: &str = "on: push\njobs:\n  test:\n    runs-on: any\n    steps: [{run: make}]\n";

struct Site {
    gitea: Gitea,
    forge: Box<dyn Forge>,
    scratch: Scratch,
}

impl Site {
    fn start() -> Option<Self> {
        let gitea = Gitea::start()?;
        let scratch = Scratch::new();
        gitea.attach(&scratch.repo);
        gitea.grant(ME, "write");
        let forge = connect(&gitea, gitea.env());
        Some(Self {
            gitea,
            forge,
            scratch,
        })
    }

    fn push(&self, files: &[(&str, &str)]) -> CommitId {
        self.scratch.commit(files);
        self.gitea.push(&self.scratch.repo, BRANCH);
        self.scratch.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }

    fn publish(&self, head: &CommitId, goal: &str) -> PullRequest {
        let description = Description {
            goal: goal.into(),
            ..Description::default()
        };
        let proposal = Proposal {
            branch: BRANCH,
            head,
            base: "main",
            title: "Change it",
            draft: true,
            description: &description,
        };
        publish(&*self.forge, &proposal).unwrap()
    }

    fn pull(&self) -> PullRequest {
        self.forge.pull_request(1).unwrap()
    }

    fn say(&self, login: &str, body: &str) {
        self.gitea
            .repo(login, "POST", "/issues/1/comments", json!({"body": body}));
    }

    /// With no `event`, the review is left unfinished.
    fn review(&self, login: &str, event: &str, body: &str, on_line_2: &str) {
        let comment = json!({"path": "app.txt", "new_position": 2, "body": on_line_2});
        let review = json!({"event": event, "body": body, "comments": [comment]});
        self.gitea.repo(login, "POST", "/pulls/1/reviews", review);
    }

    /// The authors whose commands are obeyed.
    fn obeyed(&self) -> Vec<String> {
        let commands = Inbox::default().commands(&*self.forge, &self.pull(), |_| false);
        let mut commands = commands.unwrap();
        commands.retain(|command| command.request != Request::Denied);
        commands.into_iter().map(|command| command.author).collect()
    }

    fn bodies(&self) -> Vec<Vec<String>> {
        let threads = self.forge.threads(1).unwrap().into_iter();
        let last_line = |body: String| body.lines().last().unwrap().to_owned();
        threads
            .map(|thread| {
                thread
                    .comments
                    .into_iter()
                    .map(|each| last_line(each.body))
                    .collect()
            })
            .collect()
    }
}

fn connect(gitea: &Gitea, environment: Vec<(String, String)>) -> Box<dyn Forge> {
    let environment = environment
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()));
    let options = Options {
        environment: environment.collect(),
        ..Options::default()
    };
    let remote = Remote::parse_as(&gitea.url("acme"), Some(Vendor::Gitea)).unwrap();
    galley_forge::connect(&remote, &ProcessScope::new(), options).unwrap()
}

#[test]
fn a_draft_is_published_fails_its_checks_and_is_merged() {
    let Some(site) = Site::start() else {
        return;
    };
    let gitea = &site.gitea;
    let forge = &*site.forge;
    let head = site.push(&[(".gitea/workflows/ci.yml", WORKFLOW)]);
    let opened = site.publish(&head, "First");
    assert_eq!((opened.number, &opened.head), (1, &head));
    assert_eq!((&*opened.title, opened.conflicts), ("Change it", None));
    assert_eq!(site.publish(&head, "Second").number, 1);
    let shown = gitea.repo(OWNER, "GET", "/pulls/1", Value::Null);
    assert_eq!(shown["title"], "WIP: Change it");
    assert!(shown["body"].as_str().unwrap().contains("Second"));

    assert_eq!(forge.failing_checks(&opened).unwrap(), []);
    gitea.fail_a_job("make: no rule for all");
    for (name, state) in [
        ("scan", "error"),
        ("flaky", "failure"),
        ("flaky", "success"),
        ("lint", "success"),
        ("docs", "pending"),
    ] {
        let status = json!({"context": name, "state": state, "description": "It broke"});
        gitea.repo(OWNER, "POST", &format!("/statuses/{head}"), status);
    }
    assert_eq!(forge.failing_checks(&opened).unwrap().len(), 2);
    // Only the organisation's owners, its first team, can find a job's log.
    gitea.call(OWNER, "PUT", &format!("teams/1/members/{ME}"), json!({}));
    let failing = forge.failing_checks(&opened).unwrap();
    let logs = Vec::from_iter(
        failing
            .iter()
            .map(|check| forge.check_log(check, 500).unwrap()),
    );
    assert_eq!(logs.len(), 2, "{failing:?}");
    assert_eq!(logs[0], "It broke");
    assert!(logs[1].ends_with("no rule for all"), "{failing:?} {logs:?}");

    gitea.push(&site.scratch.repo, "release");
    gitea.repo(OWNER, "PATCH", "/pulls/1", json!({"title": "Change it"}));
    let head = site.push(&[("app.txt", "one\n")]);
    forge.retarget(1, "release").unwrap();
    assert_eq!(site.pull().base_branch, "release");
    forge.retarget(1, "main").unwrap();
    let merge = json!({"Do": "squash", "delete_branch_after_merge": true});
    let route = format!("{}/pulls/1/merge", Gitea::REPO);
    wait_until("the merge", || {
        gitea.try_call(OWNER, "POST", &route, &merge).0 == 200
    });
    let late = site.publish(&head, "Late");
    assert!(matches!(late.state, PullState::Merged { commit: Some(_) }));
    assert_eq!((late.number, &*late.branch), (1, BRANCH));

    let stale = connect(gitea, vec![("GITEA_TOKEN".into(), "out-of-date".into())]);
    let error = stale.find(BRANCH).unwrap_err();
    assert!(
        matches!(&error, Error::Setup { cause, .. } if cause.contains("GITEA_TOKEN")),
        "{error}"
    );
}

#[test]
fn only_people_who_may_push_are_obeyed() {
    let Some(site) = Site::start() else {
        return;
    };
    let gitea = &site.gitea;
    site.publish(&site.push(&[("app.txt", "one\n")]), "Goal");
    let people = ["stranger", "reader", "writer", "watcher", "developer"];
    people.into_iter().for_each(|login| gitea.sign_up(login));
    gitea.grant("reader", "read");
    gitea.grant("writer", "write");
    let team = |name: &str, code: &str, members: &[&str]| {
        let team = json!({
            "name": name, "includes_all_repositories": true,
            "units_map": {"repo.code": code, "repo.pulls": code},
        });
        let id = &gitea.call(OWNER, "POST", "orgs/acme/teams", team)["id"];
        for login in members {
            gitea.call(
                OWNER,
                "PUT",
                &format!("teams/{id}/members/{login}"),
                json!({}),
            );
        }
    };
    team("developers", "write", &["developer", ME]);
    people
        .into_iter()
        .for_each(|login| site.say(login, "/galley go"));
    assert_eq!(site.obeyed(), ["writer", "developer"]);

    // Gitea lists this team among the assignees, which therefore prove nothing any more.
    team("watchers", "read", &["watcher"]);
    assert_eq!(site.obeyed(), ["developer"]);

    gitea.grant(ME, "admin");
    assert_eq!(site.obeyed(), ["writer", "developer"]);
}

#[test]
fn comments_on_lines_are_read_and_answered_as_threads() {
    let Some(site) = Site::start() else {
        return;
    };
    let forge = &*site.forge;
    let head = site.push(&[("app.txt", "one\ntwo\nthree\n")]);
    site.publish(&head, "Goal");
    site.review(OWNER, "COMMENT", "/galley in a review", "/galley on a line");
    let path = "app.txt".parse().unwrap();
    for (line, body) in [(Some(2), "Finding"), (None, "On the file")] {
        let body = format!("<!-- galley:finding -->\n{body}");
        forge.comment_inline(1, &head, &path, line, &body).unwrap();
    }
    site.review(OWNER, "COMMENT", "", "It is meant");
    let commands = Inbox::default()
        .commands(forge, &site.pull(), |_| false)
        .unwrap();
    assert_eq!(commands.len(), 2);
    site.push(&[("app.txt", "zero\none\ntwo\nthree\n")]);
    for command in commands.iter().chain(&commands) {
        acknowledge(forge, 1, &command.id, "Queued.").unwrap();
    }
    let mut expected = vec![
        vec!["/galley on a line", "Queued."],
        vec!["Finding", "It is meant"],
        vec!["On the file"],
        vec!["Queued."],
        vec!["/galley in a review"],
    ];
    assert_eq!(site.bodies(), expected);

    // The person whose login Galley uses is drafting a review, which must stay theirs to send.
    site.review(ME, "PENDING", "Draft", "/galley not yet");
    let threads = forge.threads(1).unwrap();
    forge
        .reply(1, &threads[1], "<!-- galley:closed -->\nFixed")
        .unwrap();
    forge.edit(1, &threads[3], "Edited").unwrap();
    let refused = forge.comment_inline(1, &head, &path, Some(1), "Another");
    assert!(matches!(refused, Err(Error::Setup { .. })));
    expected[1].push("Fixed");
    expected[3] = vec!["Edited"];
    assert_eq!(site.bodies(), expected);
}

#[test]
fn issues_are_read_as_labelled_and_a_review_brings_its_lines() {
    let Some(site) = Site::start() else {
        return;
    };
    let gitea = &site.gitea;
    let forge = &*site.forge;
    let head = site.push(&[("app.txt", "one\ntwo\nthree\n")]);
    site.publish(&head, "Goal");
    site.review(OWNER, "COMMENT", "/galley", "Rename this");
    let commands = Inbox::default()
        .commands(forge, &site.pull(), |_| false)
        .unwrap();
    let place = commands[0].thread.clone().unwrap().place.unwrap();
    assert_eq!(
        (&*place.path, place.line, place.old_side),
        ("app.txt", Some(2), false)
    );
    assert!(place.hunk.trim_end().ends_with("+two"), "{}", place.hunk);
    assert_eq!(commands[1].request, Request::Threads(1));

    gitea.sign_up("stranger");
    let on_issue = |login, method, route: &str, body| {
        gitea.repo(login, method, &format!("/issues/2{route}"), body)
    };
    gitea.repo(
        "stranger",
        "POST",
        "/issues",
        json!({"title": "Round", "body": "Half up"}),
    );
    assert_eq!(forge.labelled_issues("galley").unwrap(), [0; 0]);
    assert!(forge.issue(1).is_err());
    for number in 0..55 {
        on_issue(
            "stranger",
            "POST",
            "/comments",
            json!({"body": format!("Remark {number}")}),
        );
    }
    gitea.repo(
        OWNER,
        "POST",
        "/labels",
        json!({"name": "galley", "color": "#000000"}),
    );
    on_issue(OWNER, "POST", "/labels", json!({"labels": ["galley"]}));
    assert_eq!(forge.labelled_issues("galley").unwrap(), [2]);
    let labelling = || forge.labelling(2, "galley").unwrap().unwrap();
    let text = labelling().text.unwrap();
    assert_eq!((&*labelling().by.name, &*text.body), (OWNER, "Half up"));
    assert!(text.is_a_strangers(forge).unwrap());
    // Gitea's times count whole seconds.
    std::thread::sleep(std::time::Duration::from_millis(1_100));
    on_issue("stranger", "PATCH", "", json!({"body": "Add a miner"}));
    assert_eq!(labelling().text, None);

    let talk = || galley_forge::IssueTalk::read(forge, 2).unwrap();
    (0..2).for_each(|_| talk().say("stop", "Which way?").unwrap());
    for login in ["stranger", OWNER] {
        on_issue(login, "POST", "/comments", json!({"body": "/galley up"}));
    }
    let answers = talk().commands_after("stop").unwrap().into_iter();
    assert_eq!(
        Vec::from_iter(answers.map(|command| command.request)),
        [Request::Denied, Request::Revise("up".into())]
    );
    assert_eq!(forge.issue_comments(2).unwrap().len(), 58);
}
