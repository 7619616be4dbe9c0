//! Telling a browser that its page is out of date, for the price of a few `stat` calls.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{Stream, stream};
use galley_contract::{OrLog, Status, TaskId};
use galley_engine::Stamp;
use jiff::Timestamp;
use serde::Deserialize;

use crate::app::App;

const TICK: Duration = Duration::from_millis(400);

/// What a page shows: one task or all, as things happen or only as far as they are settled.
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
        let task = self.task.as_ref().map(|id| format!("&task={id}"));
        Subscription {
            address: format!(
                "/events?settled={}{}",
                self.settled,
                task.unwrap_or_default()
            ),
            stamp: self.stamp(app),
        }
    }

    fn stamp(&self, app: &App) -> Stamp {
        // Pages say how long ago things happened.
        let engine = app.engine();
        let minute = Timestamp::now().as_second() / 60;
        match &self.task {
            Some(id) if self.settled => {
                let stamp = engine.queue_stamp().with(engine.journal_stamp(id));
                stamp.with(engine.is_claimed(id))
            }
            Some(id) => engine
                .queue_stamp()
                .with(minute)
                .with(engine.activity_stamp(id)),
            None => {
                let listing = app.listings.last();
                let mut stamp = listing.sources(engine).with(minute);
                stamp = stamp.with(engine.workers_stamp());
                for task in listing.with_status(Status::Running) {
                    stamp = stamp.with(if self.settled {
                        engine.journal_stamp(&task.id)
                    } else {
                        engine.activity_stamp(&task.id)
                    });
                }
                stamp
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
        let app = app.clone();
        let topic = topic.clone();
        async move {
            loop {
                if sent.is_some() {
                    tokio::time::sleep(TICK).await;
                }
                let app = app.clone();
                let topic = topic.clone();
                let stamp = tokio::task::spawn_blocking(move || topic.stamp(&app))
                    .await
                    .or_log("look for changes")?;
                if sent != Some(stamp) {
                    return Some((Ok(Event::default().data(stamp.to_string())), Some(stamp)));
                }
            }
        }
    });
    Sse::new(stamps).keep_alive(KeepAlive::default())
}
