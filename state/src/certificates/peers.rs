//! Whether the other end of a connection accepts a certificate: its issuer, its names and its key.

use std::net::IpAddr;

use firstfault_anatomy::Need;
use firstfault_model::Severity;

use super::certificate::signers;
use super::ends::{Address, Bundle, End};
use crate::{Condition, Machine};

const MOST_NAMES: usize = 8;

/// The clients and servers among `ends` of which one dials the other, and at which address.
/// `hosts` is the text of `/etc/hosts`.
pub(super) fn connections<'a>(
    ends: &'a [End],
    hosts: &str,
) -> Vec<(&'a End, &'a Address, &'a End)> {
    let clients = ends.iter().filter(|end| end.kind.need != Need::People);
    let dials = clients.flat_map(|client| client.dials.iter().map(move |to| (client, to)));
    let with_server = |(client, to): (&'a End, &'a Address)| {
        let is_dialled = |end: &&End| end.kind.link == client.kind.link && is_at(end, to, hosts);
        Some((client, to, ends.iter().find(is_dialled)?))
    };
    dials.filter_map(with_server).collect()
}

/// Whether `dialled` surely leads to `server`, and not to another node's or to a load balancer.
fn is_at(server: &End, dialled: &Address, hosts: &str) -> bool {
    let mut lines = hosts.lines().filter_map(|line| line.split('#').next());
    let listed = lines.find_map(|line| {
        let mut words = line.split_whitespace();
        let address = words.next()?;
        words.any(|name| name.eq_ignore_ascii_case(&dialled.host)).then_some(address)
    });
    let host = listed.unwrap_or(&dialled.host);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    server.listens.iter().chain(&server.advertises).any(|own| {
        let is_any = own.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
        own.port == dialled.port && (own.host == host || is_any && is_loopback)
    })
}

/// The certificates that their peers refuse, whatever the date.
pub(super) fn refusals(ends: &[End], hosts: &str) -> Vec<Condition> {
    let mut found = Vec::new();
    for (client, dialled, server) in connections(ends, hosts) {
        if let (Some(chain), Some(trusted)) = (&client.own, &server.trusted) {
            // An API server also takes those that its front proxy's authority signed.
            let mut others = ends.iter().filter(|end| end.component() == server.component());
            let accepts = |end: &End| {
                end.dials.is_empty() && end.trusted.as_ref().is_some_and(|it| trusts(it, chain))
            };
            found.extend((!others.any(accepts)).then(|| wrong_issuer(client, chain, trusted)));
        }
        let Some(trusted) = client.trusted.as_ref().filter(|_| !server.has_sni) else { continue };
        let name = client.server_name.as_ref().unwrap_or(&dialled.host);
        for chain in server.chains() {
            if !chain.leaf().is_for(name) {
                found.push(missing_name(client, server, chain, name));
            } else if !trusts(trusted, chain) {
                // The client's own log lines are about the address too.
                let subject = dialled.to_string();
                found.push(Condition { subject, ..wrong_issuer(server, chain, trusted) });
            }
        }
    }
    for condition in ends.iter().filter_map(|end| replaced_authority(end, ends)) {
        if found.iter().all(|known| known.facts.get("file") != condition.facts.get("file")) {
            found.push(condition);
        }
    }
    found
}

pub(super) fn trusts(authorities: &Bundle, chain: &Bundle) -> bool {
    signers(&chain.certificates, &authorities.certificates).is_some()
}

/// What a peer on another node trusts cannot be seen. But an issuer with the name of the end's own
/// authority, and the key of none on this node, is that of an earlier cluster.
fn replaced_authority(end: &End, ends: &[End]) -> Option<Condition> {
    let (chain, trusted) = (end.own.as_ref()?, end.trusted.as_ref()?);
    let has_namesake = trusted.certificates.iter().any(|it| it.subject == chain.leaf().issuer);
    let is_known = || ends.iter().flat_map(|end| &end.trusted).any(|it| trusts(it, chain));
    // A component that is only installed shows too few of its authorities.
    let is_seen_whole = end.owner.process.is_some() || end.owner.manifest.is_some();
    (end.kind.need == Need::Verified && is_seen_whole && has_namesake && !is_known())
        .then(|| wrong_issuer(end, chain, trusted))
}

/// The datastore has its own authority, and so its own advice.
fn cause_for(end: &End, usual: &'static str) -> &'static str {
    if end.kind.link.starts_with("etcd") { "etcd.tls" } else { usual }
}

fn wrong_issuer(end: &End, chain: &Bundle, trusted: &Bundle) -> Condition {
    let (file, issuer, authority) = (&chain.place, &chain.leaf().issuer, &trusted.place);
    let text = format!("certificate {file}, issued by {issuer}, is signed by no CA in {authority}");
    Condition::new(cause_for(end, "cert.unknown-authority"), file, text)
        .of(end.component())
        .with("file", file)
        .with("issuer", issuer)
        .with("authority", authority)
}

fn missing_name(client: &End, server: &End, chain: &Bundle, name: &str) -> Condition {
    let names = match &chain.leaf().names[..] {
        [] => "no name".to_owned(),
        names if names.len() > MOST_NAMES => format!("{} and more", names[..MOST_NAMES].join(", ")),
        names => names.join(", "),
    };
    let text = format!("certificate {} is valid for {names}, not for {name}", chain.place);
    Condition::new(cause_for(server, "cert.san-mismatch"), name, text)
        .of(server.component())
        .with("file", &chain.place)
        .with("names", names)
        .with("setting", &client.setting)
}

/// A kubelet's certificate that names another node than the one that it registers as.
pub(super) fn wrong_node(end: &End, machine: &Machine) -> Option<Condition> {
    let chain = end.own.as_ref().filter(|_| end.kind.names_node)?;
    let credential = chain.leaf().common_name.strip_prefix("system:node:")?;
    let stated = end.owner.flag("hostname-override").map(str::to_owned);
    let name = stated.clone().or_else(|| machine.kernel.text("/proc/sys/kernel/hostname"));
    let name = name.as_ref().unwrap_or(&machine.node).trim().to_lowercase();
    let is_named_by_cloud = end.owner.flag("cloud-provider").is_some_and(|it| it != "external");
    let severity = match () {
        () if credential == name => return None,
        // No node's name has a capital letter.
        () if credential.contains(char::is_uppercase) => Severity::Critical,
        () if is_named_by_cloud || end.owner.process.is_none() => return None,
        () if stated.is_some() => Severity::Critical,
        // The host may have been renamed since the kubelet started. Its log says if it is refused.
        () => Severity::Warning,
    };
    let text = format!("certificate {} is for the node {credential}, not {name}", chain.place);
    let condition = Condition::new("node.name-mismatch", credential, text).of(end.component());
    Some(condition.with_severity(severity).with("name", name).with("file", &chain.place))
}

/// A private key that is not its certificate's. This alone opens keys, so an agent never calls it.
pub(super) fn wrong_key(end: &End) -> Option<Condition> {
    let (chain, key) = (end.own.as_ref()?, end.key.as_ref()?);
    if end.kind.need == Need::People || chain.leaf().has_key(&end.owner.files.bytes(key).ok()?)? {
        return None;
    }
    let reason = format!("the private key {key} does not match the certificate");
    // A process that runs has loaded another pair, and fails at its next start.
    let severity = if end.owner.process.is_some() { Severity::Warning } else { Severity::Critical };
    let condition = Condition::new("config.invalid", key, format!("{reason} {}", chain.place));
    let condition = condition.of(end.component()).with_severity(severity);
    Some(condition.with("path", &chain.place).with("reason", reason))
}
