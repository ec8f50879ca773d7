//! Asks the [`Service`] for what each view of the page shows.

use axum::extract::Path;
use axum::http::{Uri, header};
use axum::response::{Html, IntoResponse, Response};
use firstfault_model::State;
use firstfault_page::{Listing, Visit};
use jiff::Timestamp;

use super::refusal::no_such_route;
use super::request::Query;
use super::route::Route;
use super::{AppState, Called};
use crate::access::{Caller, Role};
use crate::filter::Filter;
use crate::grpc::wire_silence;
use crate::service::{Page, Paging, Result, Service};

type View = Result<Html<String>>;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/", incidents),
        Route::get("/incidents/{id}", incident),
        Route::get("/history", history),
        Route::get("/nodes", nodes),
        Route::get("/compare", compare),
        Route::get("/silences", silences),
        Route::get("/notifications", notifications),
    ]
}

async fn incidents(service: AppState, caller: Called, uri: Uri, query: Query) -> View {
    let visit = visit(&service, &caller, &uri)?;
    let filter = Filter { cluster: query.cluster().map(String::from), ..Filter::default() };
    let incidents = service.incidents(&caller, &filter, &query.paging()).await?;
    let mut groups = Vec::new();
    if visit.clusters.len() > 1 && filter.cluster.is_none() {
        groups.extend(service.groups(&caller, &filter).await?.into_iter().map(Into::into));
    }
    let nodes = service.nodes(&caller, query.cluster(), &Paging::default()).await?;
    Ok(Html(visit.incidents(&listing(incidents), &groups, &listing(nodes))))
}

async fn incident(service: AppState, caller: Called, uri: Uri, id: Path<String>) -> View {
    let visit = visit(&service, &caller, &uri)?;
    let incident = service.incident(&caller, &id).await?;
    let deliveries = service.deliveries(&caller, Some(&id), None, &Paging::default()).await?;
    let is_silenced = service.is_silenced(&caller, &incident).await?;
    Ok(Html(visit.incident(&incident, &listing(deliveries).items, is_silenced)))
}

async fn history(service: AppState, caller: Called, uri: Uri, query: Query) -> View {
    let filter = Filter { states: vec![State::Resolved], ..query.filter()? };
    let incidents = service.incidents(&caller, &filter, &query.paging()).await?;
    Ok(Html(visit(&service, &caller, &uri)?.history(&listing(incidents))))
}

async fn nodes(service: AppState, caller: Called, uri: Uri, query: Query) -> View {
    let nodes = service.nodes(&caller, query.cluster(), &query.paging()).await?;
    Ok(Html(visit(&service, &caller, &uri)?.nodes(&listing(nodes))))
}

async fn compare(service: AppState, caller: Called, uri: Uri, query: Query) -> View {
    let comparison = service.compare_nodes(&caller, query.cluster(), query.node(), query.other());
    Ok(Html(visit(&service, &caller, &uri)?.comparison(&comparison.await?)))
}

async fn silences(service: AppState, caller: Called, uri: Uri) -> View {
    let silences: Vec<_> = service.silences(&caller).await?.into_iter().map(wire_silence).collect();
    Ok(Html(visit(&service, &caller, &uri)?.silences(&silences)))
}

async fn notifications(service: AppState, caller: Called, uri: Uri, query: Query) -> View {
    let (state, paging) = (query.delivery_state()?, query.paging());
    let deliveries = service.deliveries(&caller, None, state, &paging).await?;
    Ok(Html(visit(&service, &caller, &uri)?.notifications(&listing(deliveries))))
}

/// The same in every collector, and the sign-in view needs them, so they want no credential.
pub(super) async fn asset(Path(name): Path<String>) -> Response {
    let Some(asset) = firstfault_page::asset(&name) else {
        return no_such_route().await.into_response();
    };
    let headers = [(header::CONTENT_TYPE, asset.media_type), (header::CACHE_CONTROL, "max-age=60")];
    (headers, asset.text).into_response()
}

pub(super) fn anonymous_visit(uri: &Uri) -> Visit {
    let (path, query) = (uri.path().into(), uri.query().unwrap_or_default().into());
    Visit { path, query, now: Timestamp::now(), ..Visit::default() }
}

fn visit(service: &Service, caller: &Caller, uri: &Uri) -> Result<Visit> {
    let allowed = caller.clusters(Role::Reader)?;
    let known = service.shared.progress.borrow().clone();
    Ok(Visit {
        clusters: known.keys().filter(|name| allowed.contains(name)).cloned().collect(),
        user: caller.name().map(String::from),
        may_act: caller.clusters(Role::Operator).is_ok(),
        ..anonymous_visit(uri)
    })
}

fn listing<T: Into<Shown>, Shown>(page: Page<T>) -> Listing<Shown> {
    Listing { items: page.items.into_iter().map(Into::into).collect(), next: page.next }
}
