//! A probe for a person who waits: it ends by a deadline, and follows a redirect as a pull would.

use firstfault_host::Files;
use firstfault_model::{Role, Terminal};
use tokio::time::Instant;

use super::{Attempt, Context, Probed, Target, attempt};
use crate::network::endpoint::{Checks, Endpoint, Origin, Protocol, Roots};

/// Probes `endpoint`. A registry is asked for `image`.
pub(in crate::network) async fn probe_once(
    endpoint: Endpoint,
    image: Option<&str>,
    files: Files,
    deadline: Instant,
) -> Option<Probed> {
    let (image, deadline) = (image.map(Into::into), Some(deadline));
    let context = Context { files, image, dialled: Vec::new(), deadline };
    if endpoint.role != Role::Registry || endpoint.protocol != Protocol::Unknown {
        return pull(endpoint, &context).await;
    }
    // Only a request shows a redirect. A runtime that allows both tries TLS first.
    let any_certificate = Protocol::Tls(Checks { roots: Roots::Unchecked, server_name: None });
    match pull(Endpoint { protocol: any_certificate, ..endpoint.clone() }, &context).await? {
        Probed { failure: Some(Terminal::WrongProtocol), .. } => {
            pull(Endpoint { protocol: Protocol::Plain, ..endpoint }, &context).await
        }
        probed => Some(probed),
    }
}

async fn pull(endpoint: Endpoint, context: &Context) -> Option<Probed> {
    let (registry, to, is_tls) = match attempt(Target { endpoint, address: None }, context).await {
        Attempt::Done(probed) => return probed,
        Attempt::Redirected { registry, to, is_tls } => (registry, to, is_tls),
    };
    let finding = format!("{} redirects to {}.", registry.name.as_ref()?, to.host);
    let protocol = match &registry.protocol {
        _ if !is_tls => Protocol::Plain,
        Protocol::Tls(checks) => Protocol::Tls(checks.clone()),
        _ => Protocol::Tls(Checks::default()),
    };
    let endpoint = Endpoint { authority: to, protocol, origin: Origin::Redirect, ..registry };
    // With no image to ask for, this host has no reason to redirect again.
    let context = Context { image: None, ..context.clone() };
    let Attempt::Done(probed) = attempt(Target { endpoint, address: None }, &context).await else {
        return None;
    };
    let probed = probed?;
    let finding = [Some(finding), probed.finding.clone()].into_iter().flatten();
    let finding = probed.failure.map(|_| finding.collect::<Vec<_>>().join(" "));
    Some(Probed { finding, ..probed })
}
