//! The HTTP face of the [`Service`].

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;

use crate::access::Peer;
use crate::listener::Listener;
use crate::service::Service;

/// Serves until the collector stops and the requests under way have ended.
pub(crate) async fn serve(listener: Listener, service: Arc<Service>) {
    let stopped = service.shared.stop.clone().cancelled_owned();
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(service)
        .into_make_service_with_connect_info::<Peer>();
    if let Err(error) = axum::serve(listener, routes).with_graceful_shutdown(stopped).await {
        tracing::error!("the HTTP server stopped: {error}");
    }
}

/// Anyone may ask, so the reason goes only to the log.
async fn ready(State(service): State<Arc<Service>>) -> (StatusCode, &'static str) {
    match service.unready() {
        None => (StatusCode::OK, "ok\n"),
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}
