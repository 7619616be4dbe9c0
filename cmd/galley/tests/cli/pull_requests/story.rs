//! One story on four forges: from a labelled issue, through a fork, to the merge, with kills on
//! the way.
//!
//! Gitea is real, and the others are stand-ins.

use std::path::Path;

use galley_testkit::forge::{Access, Gitea, ME, StandIn, Vendor};
use galley_testkit::{World, accept, sh, wait_until};
use serde_json::{Value, json};

use super::{Team, text};

const LEAD: &str = "lead";
const TITLE: &str = "List the rows";
const BODY: &str = "One a line.";

/// What people do on a forge, and see there. There is one issue and one pull request.
trait Site {
    /// Makes `origin` a fork, and `upstream` the original.
    fn fork_it(&self, repository: &Path);
    /// The lead opens an issue and labels it. Returns its number.
    fn label_an_issue(&self) -> u64;
    fn pull_count(&self) -> usize;
    fn comment_on_row(&self, line: u64, body: &str);
    /// What Galley has written on lines.
    fn replies(&self) -> Vec<String>;
    fn fail_a_status(&self, commit: &str, why: &str);
    fn merge_it(&self);
    fn is_open(&self, issue: u64) -> bool;
}

#[test]
fn on_a_real_gitea() {
    let Some(gitea) = Gitea::start() else {
        return;
    };
    let mut world = crate::world();
    for (name, value) in gitea.env() {
        world.set_env(&name, value);
    }
    gitea.attach(&world.repo);
    gitea.sign_up(LEAD);
    gitea.grant(LEAD, "write");
    gitea.grant(ME, "write");
    tell(&world, &gitea, "gitea");
}

#[test]
fn on_github() {
    Team::on(Vendor::GitHub).inspect(|team| tell(team, &team.forge, "github"));
}

#[test]
fn on_gitlab() {
    Team::on(Vendor::GitLab).inspect(|team| tell(team, &team.forge, "gitlab"));
}

#[test]
fn on_azure() {
    Team::on(Vendor::Azure).inspect(|team| tell(team, &team.forge, "azure-devops"));
}

/// Shell that holds its first caller until that is ended or the test's folder is gone.
fn hold(name: &str) -> String {
    format!(
        r#"if [ ! -e "$OUT/{name}" ]; then
            echo held > "$OUT/{name}"
            while [ -d "$OUT" ] && [ ! -e "$OUT/{name}-over" ]; do sleep 0.1; done
            exit 1
        fi"#
    )
}

/// Runs a daemon until it is held at `name`, and kills it there.
#[track_caller]
fn kill_at(world: &World, name: &str) {
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for(name);
    daemon.kill();
    world.write(world.out.join(format!("{name}-over")), "");
}

fn tell(world: &World, site: &dyn Site, vendor: &str) {
    // A call that is killed uses its step up, so each of those comes twice.
    let write = sh(&format!(
        "{}\nseq -f 'row %g' 9 > rows.txt",
        hold("executing")
    ));
    let rename = sh("sed 's/row 5/five/' rows.txt > new; mv new rows.txt");
    let executor = world.agent([write.clone(), write, rename, sh("echo end >> rows.txt")]);
    let profile = json!({
        "cwd": world.repo,
        "pr": {"enabled": true, "base": "main", "remote": "upstream", "forge": vendor, "fix_ci": true},
        "issues": {"label": "galley"},
        "sandbox": {"mode": "off"},
        "executor": executor.config(),
        "supervisor": world.agent([accept()]).config(),
    });
    world.profile("environment", &profile);
    site.fork_it(&world.repo);
    let issue = site.label_an_issue();
    let id = format!("issue-{issue}");
    let drain_to = |status: &str| {
        let outcome = world.drain();
        let shown = world.show(&id);
        assert_eq!(shown["status"], status, "{outcome}\n{shown:#}");
        shown
    };

    kill_at(world, "executing");
    world.hook("pre-push", &hold("pushing"));
    kill_at(world, "pushing");
    let opened = drain_to("pr_opened");
    assert_eq!(opened["goal"], format!("{TITLE}\n\n{BODY}"));

    site.comment_on_row(5, "/galley spell this out");
    world.hook("post-commit", &hold("committed"));
    kill_at(world, "committed");
    let revised = drain_to("pr_opened");
    let request = executor.requests()[2]["revision_requests"].to_string();
    for part in ["spell this out", "rows.txt, line 5", "row 5"] {
        assert!(request.contains(part), "no {part} in {request}");
    }

    site.fail_a_status(text(&revised["commit"]), "the last row is missing");
    world.hook("pre-push", &hold("pushing-again"));
    kill_at(world, "pushing-again");
    let fixed = drain_to("pr_opened");
    let feedback = executor.requests()[3]["feedback"].to_string();
    assert!(feedback.contains("the last row is missing"), "{feedback}");

    site.merge_it();
    drain_to("merged");
    drain_to("merged");
    wait_until("the issue to close", || !site.is_open(issue));
    let replies = site.replies();
    assert_eq!(replies.len(), 1, "{replies:?}");
    assert!(
        replies[0].contains(&text(&revised["commit"])[..7]),
        "{replies:?}"
    );
    assert_eq!((site.pull_count(), executor.calls().len()), (1, 4));
    assert_eq!(
        std::fs::read_dir(world.root.join("runs")).unwrap().count(),
        1
    );
    let holds_branch = |remote| {
        !world
            .git(&["ls-remote", "--heads", remote, "agent/*"])
            .is_empty()
    };
    assert_eq!(["origin", "upstream"].map(holds_branch), [true, false]);
    world.git(&["fetch", "--quiet", "upstream", "main"]);
    let commits = world.git(&["rev-list", "--no-merges", "main..FETCH_HEAD"]);
    let expected = [&fixed, &revised, &opened].map(|shown| text(&shown["commit"]));
    assert_eq!(Vec::from_iter(commits.lines()), expected);
    let rows = world.git(&["show", "FETCH_HEAD:rows.txt"]);
    assert!(
        rows.contains("row 4\nfive\n") && rows.ends_with("row 9\nend"),
        "{rows}"
    );
}

impl Site for StandIn {
    fn fork_it(&self, repository: &Path) {
        self.fork(repository);
    }

    fn label_an_issue(&self) -> u64 {
        self.grant(LEAD, Access::Write);
        let number = self.open_issue(LEAD, TITLE, BODY);
        self.label_issue(number, LEAD, "galley");
        number
    }

    fn pull_count(&self) -> usize {
        self.pulls().len()
    }

    fn comment_on_row(&self, line: u64, body: &str) {
        self.comment_inline(1, LEAD, "rows.txt", line, body);
    }

    fn replies(&self) -> Vec<String> {
        let pull = self.pull(1);
        let comments = pull
            .inline_threads()
            .into_iter()
            .flat_map(|thread| &thread.comments);
        let own = comments.filter(|comment| comment.author == ME);
        own.map(|comment| comment.body.clone()).collect()
    }

    fn fail_a_status(&self, commit: &str, why: &str) {
        assert_eq!(self.pull(1).head, commit);
        self.set_check(1, "tests", Some(why));
    }

    fn merge_it(&self) {
        self.merge(1);
    }

    fn is_open(&self, issue: u64) -> bool {
        self.issue(issue).now().open
    }
}

/// Gitea numbers issues and pull requests together.
const PULL: &str = "/pulls/2";

fn list(gitea: &Gitea, route: &str) -> Vec<Value> {
    serde_json::from_value(gitea.repo(LEAD, "GET", route, Value::Null)).unwrap()
}

impl Site for Gitea {
    fn fork_it(&self, repository: &Path) {
        self.fork(repository);
    }

    fn label_an_issue(&self) -> u64 {
        self.repo(
            LEAD,
            "POST",
            "/labels",
            json!({"name": "galley", "color": "#000000"}),
        );
        self.repo(
            LEAD,
            "POST",
            "/issues",
            json!({"title": TITLE, "body": BODY}),
        );
        self.repo(
            LEAD,
            "POST",
            "/issues/1/labels",
            json!({"labels": ["galley"]}),
        );
        1
    }

    fn pull_count(&self) -> usize {
        list(self, "/pulls?state=all").len()
    }

    fn comment_on_row(&self, line: u64, body: &str) {
        let comment = json!({"path": "rows.txt", "new_position": line, "body": body});
        let review = json!({"event": "COMMENT", "comments": [comment]});
        self.repo(LEAD, "POST", &format!("{PULL}/reviews"), review);
    }

    fn replies(&self) -> Vec<String> {
        let mut replies = Vec::new();
        for review in list(self, &format!("{PULL}/reviews")) {
            if review["user"]["login"] == ME {
                let comments = list(self, &format!("{PULL}/reviews/{}/comments", review["id"]));
                replies.extend(comments.iter().map(|each| text(&each["body"]).to_owned()));
            }
        }
        replies
    }

    fn fail_a_status(&self, commit: &str, why: &str) {
        let status = json!({"context": "tests", "state": "failure", "description": why});
        self.repo(LEAD, "POST", &format!("/statuses/{commit}"), status);
        wait_until("Gitea to see the push", || {
            self.repo(LEAD, "GET", PULL, Value::Null)["head"]["sha"] == commit
        });
    }

    fn merge_it(&self) {
        // It refuses while it is still trying the merge out.
        let route = format!("{}{PULL}/merge", Gitea::REPO);
        wait_until("the merge", || {
            self.try_call(LEAD, "POST", &route, &json!({"Do": "merge"}))
                .0
                == 200
        });
    }

    fn is_open(&self, issue: u64) -> bool {
        self.repo(LEAD, "GET", &format!("/issues/{issue}"), Value::Null)["state"] == "open"
    }
}
