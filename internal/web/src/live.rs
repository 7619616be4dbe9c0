//! Telling a browser that its page is out of date, for the price of a few `stat` calls.

use std::convert::Infallible;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{Stream, stream};
use galley_contract::{Folder, Status, TaskId};
use galley_engine::Engine;
use jiff::Timestamp;
use serde::Deserialize;

use crate::app::App;

const TICK: Duration = Duration::from_millis(400);
/// Two changes this close together may get the same modification time.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);

/// A digest of whatever a page was made from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    pub fn with(self, value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, value).hash(&mut hasher);
        Self(hasher.finish())
    }

    /// It changes once more when the file has been still for a moment, which covers a change that kept the time.
    pub fn with_file(self, path: &Path) -> Self {
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        self.with((
            modified,
            modified
                .and_then(|time| time.elapsed().ok())
                .is_some_and(|age| age < CLOCK_GRAIN),
        ))
    }

    /// Where the task files are, and everything that a queued task can wait for.
    pub fn of_queue(engine: &Engine) -> Self {
        let root = engine.root();
        let pauses: Vec<_> = root
            .provider_pauses()
            .into_iter()
            .flatten()
            .map(|it| (it.provider, it.until))
            .collect();
        let daemons = root.daemons().map(|daemons| daemons.len()).ok();
        let stamp = Self::default()
            .with((pauses, daemons, root.is_paused()))
            .with_file(&root.config_file());
        Folder::ALL.iter().fold(stamp, |stamp, &folder| {
            stamp.with_file(&root.folder(folder))
        })
    }

    /// A task's journal and its activity only ever grow.
    fn with_run(self, engine: &Engine, id: &TaskId) -> Self {
        let files = engine
            .root()
            .run(id)
            .path()
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        self.with(
            files
                .filter_map(|file| file.metadata().ok())
                .map(|file| file.len())
                .sum::<u64>(),
        )
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

/// What a page shows: the board, a task as it happens, or only what a task's journal has settled.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Topic {
    task: Option<TaskId>,
    #[serde(default)]
    settled: bool,
}

/// Where a page hears of changes, and what it has already seen.
pub struct Subscription {
    pub address: String,
    pub stamp: Stamp,
}

impl Topic {
    pub fn task(id: &str) -> Self {
        Self {
            task: id.parse().ok(),
            settled: false,
        }
    }

    pub fn settled(self) -> Self {
        Self {
            settled: true,
            ..self
        }
    }

    /// Call it before reading what the page shows, so that no change falls between the two.
    pub fn subscribe(&self, app: &App) -> Subscription {
        let query = self
            .task
            .as_ref()
            .map(|id| format!("?task={id}&settled={}", self.settled));
        Subscription {
            address: format!("/events{}", query.unwrap_or_default()),
            stamp: self.stamp(app),
        }
    }

    fn stamp(&self, app: &App) -> Stamp {
        // Pages say how long ago things happened.
        let (engine, minute) = (app.engine(), Timestamp::now().as_second() / 60);
        match &self.task {
            Some(id) if self.settled => {
                Stamp::of_queue(engine).with(engine.root().run(id).journal_length())
            }
            Some(id) => Stamp::of_queue(engine).with(minute).with_run(engine, id),
            None => {
                let listing = app.listings.last();
                let stamp = listing.sources(engine).with(minute);
                listing
                    .with_status(Status::Running)
                    .fold(stamp, |stamp, task| stamp.with_run(engine, &task.id))
            }
        }
    }
}

/// The topic's stamp now, and each new one.
pub async fn events(
    State(app): State<Arc<App>>,
    Query(topic): Query<Topic>,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let stamps = stream::unfold(None, move |sent: Option<Stamp>| {
        let (app, topic) = (app.clone(), topic.clone());
        async move {
            loop {
                if sent.is_some() {
                    tokio::time::sleep(TICK).await;
                }
                let (app, topic) = (app.clone(), topic.clone());
                let stamp = tokio::task::spawn_blocking(move || topic.stamp(&app))
                    .await
                    .ok()?;
                if sent != Some(stamp) {
                    return Some((Ok(Event::default().data(stamp.to_string())), Some(stamp)));
                }
            }
        }
    });
    Sse::new(stamps).keep_alive(KeepAlive::default())
}
