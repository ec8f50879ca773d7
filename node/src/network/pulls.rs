//! The image pulls under way.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

/// A pull whose end we missed is over after this long.
const LONGEST_PULL: SignedDuration = SignedDuration::from_secs(600);
/// How far a log line's time may be from that of the connect that it speaks of.
const SLACK: SignedDuration = SignedDuration::from_secs(2);
const MOST: usize = 256;

pub(super) const DOCKER_HUB: &str = "docker.io";

/// A registry, and the image if a log named it.
type Pull = (String, Option<String>);

#[derive(Default)]
pub(super) struct Pulls {
    spans: HashMap<Pull, RangeInclusive<Timestamp>>,
    /// Until when a pull that did not fit may be under way.
    overflowing_until: Option<Timestamp>,
}

impl Pulls {
    pub(super) fn started(&mut self, registry: String, image: Option<String>, at: Timestamp) {
        self.insert((registry, image), at, LONGEST_PULL);
    }

    /// The runtime dialled the sandbox image's registry. It logs no pull of that image.
    pub(super) fn dialled_for_sandbox(&mut self, registry: &str, at: Timestamp) {
        self.insert((registry.to_owned(), None), at, SLACK);
    }

    pub(super) fn ended(&mut self, image: &str, at: Timestamp) {
        let ended = (registry_of(image), manifest_path(image));
        for ((registry, pulled), span) in &mut self.spans {
            if (registry.as_str(), pulled.as_deref().and_then(manifest_path)) == ended {
                *span = *span.start()..=shifted(at, SLACK).min(*span.end());
            }
        }
    }

    /// The registries being pulled from.
    pub(super) fn registries(&self, at: Timestamp) -> BTreeSet<&str> {
        let current = self.spans.iter().filter(|(_, span)| span.contains(&at));
        current.map(|((registry, _), _)| registry.as_str()).collect()
    }

    /// The registry being pulled from, if there is certainly only one.
    pub(super) fn only_registry(&self, at: Timestamp) -> Option<&str> {
        let registries = self.registries(at);
        let is_certain = registries.len() == 1 && self.overflowing_until < Some(at);
        registries.first().copied().filter(|_| is_certain)
    }

    /// The image most lately pulled from `registry`.
    pub(super) fn image_from(&self, registry: &str) -> Option<&str> {
        let pulls = self.spans.iter().filter(|((of, image), _)| of == registry && image.is_some());
        pulls.max_by_key(|(_, span)| *span.end())?.0.1.as_deref()
    }

    fn insert(&mut self, pull: Pull, at: Timestamp, lasting: SignedDuration) {
        let (from, until) = (shifted(at, -SLACK), shifted(at, lasting));
        if self.spans.len() >= MOST {
            self.spans.retain(|_, span| *span.end() >= from);
        }
        match self.spans.get(&pull) {
            Some(span) if span.contains(&from) => {
                _ = self.spans.insert(pull, *span.start()..=until)
            }
            None if self.spans.len() >= MOST => self.overflowing_until = Some(until),
            _ => _ = self.spans.insert(pull, from..=until),
        }
    }
}

fn shifted(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(time)
}

fn split(image: &str) -> (&str, &str) {
    match image.split_once('/') {
        Some((first, rest)) if first.contains(['.', ':']) || first == "localhost" => (first, rest),
        _ => (DOCKER_HUB, image),
    }
}

/// The host that serves the registry that images call `name`.
pub(super) fn registry_host(name: &str) -> &str {
    if name == DOCKER_HUB { "registry-1.docker.io" } else { name }
}

pub(super) fn registry_of(image: &str) -> &str {
    split(image).0
}

/// Where a registry serves `image`'s manifest, if it is a well-formed reference.
pub(super) fn manifest_path(image: &str) -> Option<String> {
    let (registry, rest) = split(image);
    let (tagged, digest) = rest.split_once('@').map_or((rest, None), |(a, b)| (a, Some(b)));
    let (repository, tag) = tagged.split_once(':').unwrap_or((tagged, "latest"));
    let reference = digest.unwrap_or(tag);
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c))
    };
    let is_valid = image.len() <= 512 && repository.split('/').chain([reference]).all(is_plain);
    let library = if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
    is_valid.then(|| format!("/v2/{library}{repository}/manifests/{reference}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_image_becomes_a_path() {
        let path = |image| manifest_path(image).unwrap_or_default();
        assert_eq!(path("r.test:5000/a/b:1.2"), "/v2/a/b/manifests/1.2");
        assert_eq!(path("nginx"), "/v2/library/nginx/manifests/latest");
        assert_eq!(path("r.test/a:1@sha256:ab"), "/v2/a/manifests/sha256:ab");
        assert_eq!(path("r.test/../admin"), "");
        assert_eq!(path("r.test/a:1 HTTP/1.1\r\nX: y"), "");
    }

    #[test]
    fn a_pull_ends_however_its_image_is_spelt() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut pulls = Pulls::default();
        pulls.started(DOCKER_HUB.into(), Some("nginx".into()), at(0));
        pulls.started("r.test".into(), Some("r.test/a".into()), at(0));
        assert_eq!(pulls.only_registry(at(1)), None);
        assert!(pulls.registries(at(-10)).is_empty());
        pulls.ended("docker.io/library/nginx:latest", at(1));
        assert_eq!(pulls.only_registry(at(10)), Some("r.test"));
        assert_eq!(pulls.only_registry(at(1000)), None);
    }
}
