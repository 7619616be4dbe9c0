//! The same stories on every forge, with the real `gh`, against stand-in servers. Gitea is real,
//! and has stories of its own.

/// Makes one test for each forge out of each story.
macro_rules! on_every_forge {
    ($($story:ident),* $(,)?) => {$(
        mod $story {
            use galley_testkit::forge::Vendor;

            #[test]
            fn github() {
                crate::World::start(Vendor::GitHub).inspect(super::$story);
            }

            #[test]
            fn gitlab() {
                crate::World::start(Vendor::GitLab).inspect(super::$story);
            }

            #[test]
            fn azure() {
                crate::World::start(Vendor::Azure).inspect(super::$story);
            }
        }
    )*};
}

mod faults;
mod following;
mod gitea;
mod gitlab;
mod reviewing;

use std::time::Duration;

use galley_contract::CommitId;
use galley_forge::{
    Description, Error, Forge, Inbox, Options, Proposal, PullRequest, Remote, Request,
};
use galley_process::ProcessScope;
use galley_testkit::forge::{StandIn, Vendor};

const BRANCH: &str = "galley/branch-one";

/// A forge on which [`BRANCH`] changes line 20 of `app.txt`, and leaves `other.txt` alone.
struct World {
    vendor: Vendor,
    server: StandIn,
    forge: Box<dyn Forge>,
    base: CommitId,
    head: CommitId,
}

impl World {
    fn start(vendor: Vendor) -> Option<Self> {
        let server = StandIn::start(vendor)?;
        let text: String = (1..=40).map(|number| format!("line {number}\n")).collect();
        let base = server
            .push("main", &[("app.txt", &text), ("other.txt", "other\n")])
            .parse()
            .unwrap();
        let head = server
            .push(BRANCH, &[("app.txt", &text.replace("line 20", "changed"))])
            .parse()
            .unwrap();
        let forge = connect(&server, |_| {}).unwrap();
        Some(Self {
            vendor,
            server,
            forge,
            base,
            head,
        })
    }

    fn proposal<'a>(&'a self, description: &'a Description) -> Proposal<'a> {
        Proposal {
            branch: BRANCH,
            head: &self.head,
            base: "main",
            title: "Change it",
            draft: false,
            description,
        }
    }

    fn publish(&self, goal: &str) -> Result<PullRequest, Error> {
        galley_forge::publish(
            &*self.forge,
            &self.proposal(&Description {
                goal: goal.into(),
                ..Default::default()
            }),
        )
    }

    fn pull(&self) -> PullRequest {
        self.forge.pull_request(1).unwrap()
    }

    fn requests(&self) -> Result<Vec<Request>, Error> {
        let commands = Inbox::default().commands(&*self.forge, &self.pull(), |_| false)?;
        Ok(commands
            .into_iter()
            .map(|command| command.request)
            .collect())
    }

    fn writes(&self) -> usize {
        self.server
            .exchanges()
            .iter()
            .filter(|exchange| exchange.is_write())
            .count()
    }
}

/// With nothing of this machine's environment but its `PATH`.
fn connect(server: &StandIn, adjust: impl FnOnce(&mut Options)) -> Result<Box<dyn Forge>, Error> {
    let home = (
        "HOME".to_owned(),
        server.bare().with_file_name("home").display().to_string(),
    );
    let path = ("PATH".to_owned(), std::env::var("PATH").unwrap());
    let loud = ["GH_FORCE_TTY", "CLICOLOR_FORCE"].map(|name| (name.to_owned(), "1".to_owned()));
    let environment = server.env().into_iter().chain([home, path]).chain(loud);
    let mut options = Options {
        environment: environment
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        timeout: Duration::from_secs(60),
        longest_wait: Duration::from_secs(10),
    };
    adjust(&mut options);
    let named = server
        .named()
        .map(|name| serde_json::from_value(name.into()).unwrap());
    galley_forge::connect(
        &Remote::parse_as(&server.remote_url(), named)?,
        &ProcessScope::new(),
        options,
    )
}
