//! `review`.

use galley_config::expand_path;
use galley_contract::Error;
use galley_engine::{Engine, ReviewOptions};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Tool};
use crate::reply::Reply;
use crate::reviews::{Subject, Waited};
use crate::session::{Caller, Session};
use crate::{Result, schema};

const HOW_TO_GET: &str = "To read the whole of one, call review with its name as `part`.";
const STILL_RUNNING: &str = "The review goes on. Repeat the call to wait for its result, or end it \
    with `cancel`: true.";
const FROM_EARLIER: &str = "This is about the files as they were at the first call. If they have \
    changed since, call review again.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Review {
    /// What the change is meant to do.
    goal: Option<String>,
    /// The branch or commit that the change is meant for. Default: the default branch.
    base: Option<String>,
    /// A branch or commit to review. Default: the working tree, with its untracked files.
    head: Option<String>,
    /// Run the profile's set-up and checks first, and so the change's code.
    #[serde(default)]
    checks: bool,
    /// A repository that `galley init` has set up. Default: the one that the server runs in.
    cwd: Option<String>,
    /// Start nothing, and end the review that is running.
    #[serde(default)]
    cancel: bool,
    /// Start nothing, and give this field of the last result, whole and in pages.
    part: Option<String>,
    /// With `part`: the `next_offset` of the page before.
    #[serde(default)]
    offset: u64,
}

impl Tool for Review {
    const NAME: &str = "review";
    const TITLE: &str = "Review the current change";
    const DESCRIPTION: &str = "Have the profile's reviewers read the change in this checkout, \
        which spends the user's money and changes none of their files. A branch remembers its \
        rounds, so a later review says which findings are fixed. If the result has `running`, \
        repeat the call to go on waiting.";
    const EFFECT: Effect = Effect::StartsWork;

    fn schema() -> Value {
        schema::of::<Self>()
    }

    fn run(self, session: &Session, caller: &dyn Caller) -> Result<Reply> {
        let reviews = &session.reviews;
        if self.cancel {
            return Ok(Reply::small(&json!({"cancelled": reviews.cancel()})));
        }
        if let Some(part) = &self.part {
            let result = reviews.last_result().ok_or_else(|| {
                Error::not_found("there is no result to give a part of")
                    .hint("Call review with no `part` first")
            })?;
            return Reply::part(&result, part, self.offset);
        }
        let engine = session.configured()?.created()?;
        let subject = self.into_subject(&engine, session)?;
        let patience = session.options.review_wait;
        Ok(match reviews.wait_for(engine, subject, patience, caller)? {
            Waited::Running(step) => Reply::small(&json!({"running": true, "doing": step}))
                .note([STILL_RUNNING.to_owned()]),
            Waited::Finished { result, is_earlier } => Reply::bounded(&result, HOW_TO_GET)
                .note(is_earlier.then(|| FROM_EARLIER.to_owned())),
        })
    }
}

impl Review {
    fn into_subject(self, engine: &Engine, session: &Session) -> Result<Subject> {
        let origin = &session.options.folder;
        let hint = "Name a repository that `galley init` has set up in `cwd`";
        let folder = expand_path(self.cwd.as_deref().unwrap_or("."), Some(origin))
            .map_err(|fault| Error::invalid(fault).hint(hint))?;
        let repo = engine.repo_at(&folder).map_err(|error| error.hint(hint))?;
        engine.check_repository_for_model(&repo, origin)?;
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        Ok(Subject {
            repo: repo.root().to_owned(),
            options: ReviewOptions {
                goal: filled(self.goal),
                base: filled(self.base),
                head: filled(self.head),
                checks: self.checks,
                no_history: session.options.no_review_history,
                by_model: true,
                ..ReviewOptions::default()
            },
        })
    }
}
