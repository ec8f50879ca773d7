//! Where the page's forms go. Each does one thing, and sends the browser back.

use axum::extract::Path;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::post;
use serde::Deserialize;

use super::gate::COOKIE;
use super::refusal::no_such_route;
use super::request::{FormBody, SilenceRequest};
use super::views::anonymous_visit;
use super::{Called, Routes, Served};
use crate::access::{Peer, Role};
use crate::service::Result;

/// Long enough for a week on call.
const SESSION_SECONDS: u32 = 8 * 86_400;

pub(super) fn routes() -> Routes {
    Routes::new().route("/actions/{action}", post(act))
}

/// These need no credential.
pub(super) fn session_routes() -> Routes {
    Routes::new().route("/sign-in", post(sign_in)).route("/sign-out", post(sign_out))
}

/// Each form sends the few of these that it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    back: String,
    id: String,
    by: String,
    note: String,
    cluster: String,
    cause: String,
    node: String,
    duration: String,
    reason: String,
    token: String,
}

async fn act(
    service: Served,
    caller: Called,
    Path(action): Path<String>,
    FormBody(fields): FormBody<Fields>,
) -> Result<Response> {
    let Fields { back, id, by, note, cluster, cause, node, duration, reason, .. } = fields;
    match action.as_str() {
        "acknowledge" => drop(service.acknowledge(&caller, &id, &by, &note).await?),
        "resolve" => drop(service.resolve(&caller, &id).await?),
        "silence" => {
            let [cluster, cause, node] = [cluster, cause, node].map(Some);
            let request = SilenceRequest { cluster, cause, node, duration, reason, by };
            service.add_silence(&caller, request.try_into()?).await?;
        }
        "end-silence" => service.end_silence(&caller, &id).await?,
        "forget" => service.forget_node(&caller, &cluster, &node).await?,
        "resend" => service.resend(&caller, &id).await?,
        _ => return Err(no_such_route().await),
    }
    Ok(redirect("../", &back))
}

async fn sign_in(
    service: Served,
    uri: Uri,
    FormBody(Fields { token, back, .. }): FormBody<Fields>,
) -> Response {
    let token = token.trim();
    let caller = service.authenticate(
        &Peer::Remote { certificate: None, probation: Default::default() },
        Some(token),
    );
    match caller.and_then(|caller| caller.clusters(Role::Reader).map(drop)) {
        Ok(()) => (cookie(token, SESSION_SECONDS), redirect("./", &back)).into_response(),
        Err(refusal) => {
            let view = anonymous_visit(&uri).sign_in(&back, Some(&refusal.to_string()));
            (StatusCode::FORBIDDEN, Html(view)).into_response()
        }
    }
}

async fn sign_out() -> Response {
    (cookie("", 0), redirect("./", "")).into_response()
}

/// `Lax`, so that a link in a notification opens signed in.
fn cookie(value: &str, seconds: u32) -> [(header::HeaderName, String); 1] {
    let attributes = "Path=/; Secure; HttpOnly; SameSite=Lax";
    [(header::SET_COOKIE, format!("{COOKIE}={value}; Max-Age={seconds}; {attributes}"))]
}

/// Whatever `back` holds, a location that starts with a dot stays on this site.
fn redirect(root: &'static str, back: &str) -> Response {
    let location = HeaderValue::try_from(format!("{root}{back}"));
    let location = location.unwrap_or(HeaderValue::from_static(root));
    (StatusCode::SEE_OTHER, [(header::LOCATION, location)]).into_response()
}
