//! Which address leads where. Only the actions take POST, and nothing else changes a task.

use std::sync::Arc;

use axum::extract::{Form, Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use maud::Markup;

use crate::access::{self, Access};
use crate::actions::{Action, Fields};
use crate::app::App;
use crate::problem::{Problem, Result};
use crate::{evidence, live, pages};

type Shared = State<Arc<App>>;

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/board.css"),
    include_str!("../assets/task.css"),
    include_str!("../assets/diff.css"),
);

pub fn router(app: Arc<App>, access: Arc<Access>) -> Router {
    Router::new()
        .route("/", get(board))
        .route("/events", get(live::events))
        .route("/tasks/{id}", get(task))
        .route("/tasks/{id}/diff", get(diff))
        .route("/tasks/{id}/evidence", get(evidence_list))
        .route("/tasks/{id}/evidence/{*path}", get(evidence_file))
        .route("/tasks/{id}/actions/{action}", post(act))
        .route("/style.css", asset("text/css; charset=utf-8", STYLE))
        .route(
            "/app.js",
            asset(
                "text/javascript; charset=utf-8",
                include_str!("../assets/app.js"),
            ),
        )
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("../assets/icon.svg")),
        )
        .fallback(async || Problem::missing("There is no page at this address."))
        .with_state(app)
        .layer(middleware::from_fn_with_state(access, access::guard))
}

fn asset(kind: &'static str, content: &'static str) -> MethodRouter<Arc<App>> {
    get(move || async move { ([(CONTENT_TYPE, kind)], content) })
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Problem::broken)?
}

async fn page(render: impl FnOnce() -> Result<Markup> + Send + 'static) -> Result<Html<String>> {
    blocking(render).await.map(|page| Html(page.into_string()))
}

async fn board(
    State(app): Shared,
    Query(filter): Query<pages::board::Filter>,
) -> impl IntoResponse {
    page(move || pages::board::page(&app, &filter)).await
}

async fn task(
    State(app): Shared,
    Path(id): Path<String>,
    Query(options): Query<pages::task::Options>,
) -> impl IntoResponse {
    page(move || pages::task::page(&app, &id, &options)).await
}

async fn diff(
    State(app): Shared,
    Path(id): Path<String>,
    Query(options): Query<pages::diff::Options>,
) -> impl IntoResponse {
    page(move || pages::diff::page(&app, &id, &options)).await
}

async fn evidence_list(State(app): Shared, Path(id): Path<String>) -> impl IntoResponse {
    page(move || pages::evidence::page(&app, &id)).await
}

async fn evidence_file(
    State(app): Shared,
    Path((id, path)): Path<(String, String)>,
) -> impl IntoResponse {
    let file = blocking(move || {
        let task = app.find(&id)?;
        evidence::open(&app.engine().evidence_folder(&task.id), &path)
    })
    .await;
    file.map(|file| {
        (
            [(CONTENT_TYPE, "text/plain; charset=utf-8")],
            evidence::stream(file),
        )
    })
}

async fn act(
    State(app): Shared,
    Path((id, action)): Path<(String, Action)>,
    Form(fields): Form<Fields>,
) -> impl IntoResponse {
    blocking(move || action.perform(&app, &id, fields))
        .await
        .map(|id| Redirect::to(&format!("/tasks/{id}")))
}
