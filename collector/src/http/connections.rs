//! Speaks HTTP/1.1 or HTTP/2 on each connection, and lets none be held for ever.

use std::pin::pin;

use axum::Router;
use futures_util::StreamExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::limits;
use crate::listener::{Connection, Listener};

pub(super) async fn serve(mut listener: Listener, routes: Router, stop: CancellationToken) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(Ok(connection)) = listener.next() => {
                connections.spawn(converse(connection, routes.clone(), stop.clone()));
            }
            Some(_) = connections.join_next() => {}
            () = stop.cancelled() => break,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

/// Handlers find the connection's `Peer` among each request's extensions.
async fn converse(connection: Connection, routes: Router, stop: CancellationToken) {
    let routes = TowerToHyperService::new(routes);
    let peer = connection.peer().clone();
    let service = hyper::service::service_fn(|mut request: hyper::Request<_>| {
        request.extensions_mut().insert(peer.clone());
        hyper::service::Service::call(&routes, request)
    });
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(limits::HTTP_REQUEST);
    http.http2().max_concurrent_streams(limits::STREAMS_PER_CONNECTION);
    let mut serving = pin!(http.serve_connection(TokioIo::new(connection), service));
    tokio::select! {
        _ = &mut serving => return,
        _ = stop.run_until_cancelled(sleep(limits::HTTP_CONNECTION)) => {}
    }
    serving.as_mut().graceful_shutdown();
    // A client that fails or stalls is its own to report.
    let _ = timeout(limits::HTTP_WATCH, serving).await;
}
