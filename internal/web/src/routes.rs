//! Which address leads where. Nothing but a POST changes anything.

use std::sync::Arc;

use axum::extract::{Form, Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use maud::Markup;

use crate::access::{self, Access};
use crate::actions::{Action, Drafts, Fields, QueueAction};
use crate::app::App;
use crate::problem::{self, Problem, Result};
use crate::writing::TaskForm;
use crate::{evidence, live, pages};

type Shared = State<Arc<App>>;

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/board.css"),
    include_str!("../assets/task.css"),
    include_str!("../assets/diff.css"),
    include_str!("../assets/forms.css"),
    include_str!("../assets/plans.css"),
);

const SCRIPTS: [(&str, &str); 7] = [
    ("/app.js", include_str!("../assets/app.js")),
    ("/comments.js", include_str!("../assets/comments.js")),
    ("/forms.js", include_str!("../assets/forms.js")),
    ("/keys.js", include_str!("../assets/keys.js")),
    ("/live.js", include_str!("../assets/live.js")),
    ("/patch.js", include_str!("../assets/patch.js")),
    ("/writing.js", include_str!("../assets/writing.js")),
];

pub fn router(app: Arc<App>, access: Arc<Access>) -> Router {
    let mut router = Router::new();
    for (path, script) in SCRIPTS {
        router = router.route(path, asset("text/javascript; charset=utf-8", script));
    }
    router
        .route("/", get(board))
        .route("/new", get(new_task).post(queue_task))
        .route("/new/check", post(check_task))
        .route("/plans", get(plans))
        .route("/plans/queue", post(queue_drafts))
        .route("/queue/{action}", post(act_on_queue))
        .route("/report", get(report))
        .route("/events", get(live::events))
        .route("/tasks/{id}", get(task))
        .route("/tasks/{id}/diff", get(diff))
        .route("/tasks/{id}/evidence", get(evidence_list))
        .route("/tasks/{id}/evidence/{*path}", get(evidence_file))
        .route("/tasks/{id}/actions/{action}", post(act))
        .route("/style.css", asset("text/css; charset=utf-8", STYLE))
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("../assets/icon.svg")),
        )
        .fallback(async || Problem::missing("There is no page at this address."))
        .with_state(app)
        .layer(middleware::map_response(problem::explain_rejection))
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

async fn new_task(State(app): Shared) -> impl IntoResponse {
    page(move || pages::new_task::page(&app)).await
}

async fn check_task(State(app): Shared, Form(form): Form<TaskForm>) -> impl IntoResponse {
    page(move || Ok(pages::new_task::preview(&app, &form))).await
}

async fn queue_task(State(app): Shared, Form(form): Form<TaskForm>) -> impl IntoResponse {
    let queued = blocking(move || form.queue(&app)).await;
    queued.map(|id| Redirect::to(&format!("/tasks/{id}")))
}

async fn plans(State(app): Shared) -> impl IntoResponse {
    page(move || pages::plans::page(&app)).await
}

async fn queue_drafts(State(app): Shared, Form(drafts): Form<Drafts>) -> impl IntoResponse {
    let queued = blocking(move || drafts.queue(&app)).await;
    queued.map(|()| Redirect::to("/plans"))
}

async fn act_on_queue(State(app): Shared, Path(action): Path<QueueAction>) -> impl IntoResponse {
    let done = blocking(move || action.perform(&app)).await;
    done.map(|()| Redirect::to("/"))
}

async fn report(
    State(app): Shared,
    Query(options): Query<pages::report::Options>,
) -> impl IntoResponse {
    page(move || pages::report::page(&app, &options)).await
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
    let page = blocking(move || pages::diff::page(&app, &id, &options)).await;
    page.map(|(status, page)| (status, Html(page.into_string())))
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
