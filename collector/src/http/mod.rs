//! The HTTP face of the [`Service`]: the page, the JSON API, metrics and health.

mod api;
mod connections;
mod forms;
mod gate;
mod metrics;
mod refusal;
mod request;
mod views;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::routing::get;
use axum::{Extension, Router};

use crate::access::Caller;
use crate::limits;
use crate::listener::Listener;
use crate::service::Service;

type Routes = Router<Arc<Service>>;
type Served = State<Arc<Service>>;
type Called = Extension<Caller>;

/// Serves until the collector stops and the requests under way have ended.
pub(crate) async fn serve(listener: Listener, service: Arc<Service>) {
    let stop = service.shared.stop.clone();
    connections::serve(listener, routes(service), stop).await;
}

/// Each layer guards all the routes above it.
fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .merge(views::routes())
        .merge(forms::routes())
        .nest("/api/v1", api::routes())
        .route("/metrics", get(metrics::serve))
        .fallback(refusal::no_such_route)
        .layer(from_fn_with_state(service.clone(), gate::authenticate))
        .merge(forms::session_routes())
        .route("/assets/{name}", get(views::asset))
        .layer(from_fn_with_state(service.clone(), gate::refuse_other_sites))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .layer(DefaultBodyLimit::max(limits::HTTP_BODY_BYTES))
        .layer(from_fn(gate::limit_time))
        .layer(from_fn(refusal::explain))
        .layer(map_response(gate::add_safety_headers))
        .with_state(service)
}

/// Anyone may ask, so the reason goes only to the log.
async fn ready(State(service): Served) -> (StatusCode, &'static str) {
    match service.unready() {
        None => (StatusCode::OK, "ok\n"),
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}
