//! Names the target of a chain: its endpoint, host and registry.

use firstfault_model::Facts;
use memchr::memrchr_iter;

use crate::fact;

const DOCKER_HUB: &str = "docker.io";

/// The host and the port of `host:port`, `[ip]:port` or a bare host.
pub fn split_port(endpoint: &str) -> (&str, Option<u16>) {
    let (host, port) = match endpoint.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
            (host, port.parse().ok())
        }
        _ => (endpoint, None),
    };
    (host.trim_matches(['[', ']']), port)
}

/// The `host[:port]` of the last HTTP URL in `text`: the request nearest to the error.
pub(super) fn last_url(text: &[u8]) -> Option<&str> {
    let mut scheme_ends = memrchr_iter(b':', text).filter(|at| text[*at..].starts_with(b"://"));
    scheme_ends.find_map(|at| {
        if !text[..at].ends_with(b"http") && !text[..at].ends_with(b"https") {
            return None;
        }
        let rest = &text[at + 3..];
        let length = rest.iter().take_while(|byte| !b"/ ?,;)}".contains(byte)).count();
        let authority = str::from_utf8(&rest[..length]).ok()?.rsplit('@').next()?;
        let authority = authority.trim_end_matches([':', '.']);
        let authority =
            if authority.starts_with('[') { authority } else { authority.trim_end_matches(']') };
        Some(authority).filter(|authority| is_plausible(fact::HOST, authority))
    })
}

/// Whether a captured word can be what its name says. Prose around an error often fits a phrase too.
pub(super) fn is_plausible(name: &str, value: &str) -> bool {
    let is_made_of = |others: &str| {
        let is_other = |byte| others.bytes().any(|other| other == byte);
        !value.is_empty() && value.bytes().all(|b| b.is_ascii_alphanumeric() || is_other(b))
    };
    match name {
        fact::IMAGE => {
            is_made_of("._-/:@") && !matches!(value, "from" | "failed" | "error" | "for")
        }
        fact::HOST => is_made_of("._-:[]%"),
        fact::ADDRESS | fact::CLIENT => value.contains('/') || split_port(value).1.is_some(),
        _ => true,
    }
}

/// Adds the endpoint, host and port, from the URL's `authority` or else from what was dialled.
pub(super) fn add_endpoint(facts: &mut Facts, authority: Option<&str>) {
    let dialled = || facts.get(fact::ADDRESS).or_else(|| facts.get(fact::HOST)).map(String::as_str);
    let Some(endpoint) = authority.or_else(dialled).map(str::to_owned) else { return };
    if !endpoint.contains('/') {
        let (host, port) = split_port(&endpoint);
        facts.entry(fact::HOST.to_owned()).or_insert_with(|| host.to_owned());
        facts.extend(port.map(|port| (fact::PORT.to_owned(), port.to_string())));
    }
    facts.insert(fact::ENDPOINT.to_owned(), endpoint);
}

/// Adds the registry, and the host that it redirected to.
pub(super) fn add_registry(facts: &mut Facts) {
    let of_image = facts.get(fact::IMAGE).map(|image| registry_of_image(image));
    let Some(registry) = of_image.or_else(|| facts.get(fact::ENDPOINT).map(|e| registry_at(e)))
    else {
        return;
    };
    let registry = registry.to_owned();
    // With no URL in the line, the host is only the address that the registry's name resolved to.
    if facts.get(fact::ENDPOINT) != facts.get(fact::ADDRESS)
        && let Some(host) = facts.get(fact::HOST)
        && split_port(&registry).0 != registry_at(host)
    {
        facts.insert("redirect".to_owned(), host.clone());
    }
    facts.insert(fact::REGISTRY.to_owned(), registry);
}

/// Adds the registry of the image, if there is one.
pub(crate) fn add_registry_of_image(facts: &mut Facts) {
    if let Some(image) = facts.get(fact::IMAGE) {
        facts.insert(fact::REGISTRY.to_owned(), registry_of_image(image).to_owned());
    }
}

/// The registry that an image reference points to.
pub fn registry_of_image(image: &str) -> &str {
    match image.split_once('/') {
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => {
            registry_at(first)
        }
        _ => DOCKER_HUB,
    }
}

/// The registry that `endpoint` serves, as images spell it.
fn registry_at(endpoint: &str) -> &str {
    match split_port(endpoint) {
        ("registry-1.docker.io" | "index.docker.io" | "auth.docker.io", _) => DOCKER_HUB,
        (host, Some(443)) if host.parse::<std::net::IpAddr>().is_err() => host,
        _ => endpoint,
    }
}
