//! `HTTP_PROXY` and its kin, as Go reads them.

use std::net::IpAddr;

use firstfault_host::Environment;

use crate::network::endpoint::{Authority, Endpoint, Protocol, Route};

#[derive(Debug, Clone, Default)]
pub(super) struct Proxies {
    http: Option<Proxy>,
    https: Option<Proxy>,
    exempt: String,
}

#[derive(Debug, Clone)]
struct Proxy {
    /// `None` if its URL does not say where it is.
    authority: Option<Authority>,
    is_http: bool,
}

impl Proxies {
    pub(super) fn of(environment: &Environment) -> Self {
        let variable = |name: &str| {
            let names = [name.to_owned(), name.to_ascii_lowercase()];
            names.iter().filter_map(|name| environment.get(name)).find(|value| !value.is_empty())
        };
        let proxy = |url: &String| {
            let (authority, scheme) = Authority::parse(url, "http").unzip();
            Proxy { authority, is_http: scheme.is_some_and(|scheme| scheme == "http") }
        };
        Self {
            http: variable("HTTP_PROXY").map(proxy),
            https: variable("HTTPS_PROXY").map(proxy),
            exempt: variable("NO_PROXY").map_or_else(String::new, |list| list.to_ascii_lowercase()),
        }
    }

    pub(super) fn authorities(&self) -> impl Iterator<Item = &Authority> {
        self.https.iter().chain(&self.http).filter_map(|proxy| proxy.authority.as_ref())
    }

    /// `endpoint`, with the route that these settings give it.
    pub(super) fn route(&self, endpoint: Endpoint) -> Endpoint {
        let proxy = if endpoint.protocol == Protocol::Plain { &self.http } else { &self.https };
        let to = &endpoint.authority;
        let is_exempt =
            to.is_loopback() || self.exempt.split(',').any(|rule| covers(rule.trim(), to));
        let route = match proxy {
            None => Route::Direct,
            Some(_) if is_exempt => Route::Direct,
            Some(Proxy { authority: Some(proxy), is_http: true }) => Route::Proxy(proxy.clone()),
            Some(_) => Route::Opaque,
        };
        Endpoint { route, ..endpoint }
    }
}

/// Whether one entry of `NO_PROXY` covers `to`.
pub(super) fn covers(rule: &str, to: &Authority) -> bool {
    if let Some((network, length)) = rule.split_once('/') {
        return match (network.parse(), length.parse(), to.ip()) {
            (Ok(network), Ok(length), Some(ip)) => is_within(ip, network, length),
            _ => false,
        };
    }
    let host = rule.strip_suffix(&format!(":{}", to.port)).unwrap_or(rule).trim_matches(['[', ']']);
    let domain = host.trim_start_matches('*');
    let is_below = |suffix: &str| to.ip().is_none() && to.host.ends_with(suffix);
    match domain.starts_with('.') {
        _ if rule == "*" => true,
        true => is_below(domain),
        false => to.host == host || is_below(&format!(".{host}")) && !host.is_empty(),
    }
}

fn is_within(ip: IpAddr, network: IpAddr, length: u32) -> bool {
    match (ip, network) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= length,
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= length,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_covers_what_it_does_in_go() {
        let covered = |rule, to| covers(rule, &Authority::parse(to, "https").unwrap().0);
        assert!(covered("*", "a.test"));
        assert!(covered("a.test", "a.test") && covered("a.test", "b.a.test"));
        assert!(covered(".a.test", "b.a.test") && covered("*.a.test", "b.a.test"));
        assert!(covered("a.test:443", "a.test") && covered("fd00::1", "[fd00::1]:5000"));
        assert!(covered("10.0.0.0/8", "10.9.8.7:5000") && covered("fd00::/8", "[fd12::1]"));
        assert!(!covered(".a.test", "a.test") && !covered("a.test", "ba.test"));
        assert!(!covered("a.test:80", "a.test") && !covered("", "a.test"));
        assert!(!covered("10.0.0.0/8", "11.0.0.1") && !covered("10.0.0.0/8", "a.test"));
    }
}
