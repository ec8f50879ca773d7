//! What a line's form shows, whatever its words mean. Lines here are plain, and in lower case.

use std::hash::Hasher;

use firstfault_anatomy::anatomy;
use firstfault_model::Grade;
use memchr::memmem;

/// Later words are mostly a dump of some object.
const MOST_WORDS: usize = 32;
const DEEPEST: usize = 4;
const LONGEST_HEADER: usize = 120;

/// `line` without klog's header, and without what client-go puts before each of its errors.
pub(super) fn body(line: &[u8]) -> &[u8] {
    let opening = &line[..line.len().min(LONGEST_HEADER)];
    let is_klog = matches!(line, [b'i' | b'w' | b'e' | b'f', b'0' | b'1', b'0'..=b'9', ..]);
    let Some(end) = memmem::find(opening, b"] ").filter(|_| is_klog) else { return line };
    let message = &line[end + 2..];
    let message = message.strip_prefix(b"unhandled error err=").unwrap_or(message);
    // A reflector is named after the source line that made it.
    match memmem::find(message, b": ").map(|at| message.split_at(at + 2)) {
        Some((source, rest)) if is_source_line(&source[..source.len() - 2]) => rest,
        _ => message,
    }
}

fn is_source_line(word: &[u8]) -> bool {
    !word.contains(&b' ') && !word.starts_with(b"object-") && memmem::find(word, b".go:").is_some()
}

/// The same for lines that differ only in their numbers, addresses, paths and generated names.
/// It is the same on every node, so that nodes can be compared.
pub(super) fn id(component: &str, is_tenants: bool, grade: Grade, body: &[u8]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(component.as_bytes());
    hasher.write(&[u8::from(is_tenants), grade as u8]);
    let constant = words(body).filter(|word| word.iter().all(u8::is_ascii_lowercase));
    constant.take(MOST_WORDS).for_each(|word| hasher.write(word));
    hasher.finish()
}

fn words(body: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_break = |byte: &u8| matches!(byte, b' ' | b'=' | b':' | b',' | b';' | b'[' | b']');
    body.split(is_break).filter(|word| !word.is_empty())
}

/// How many errors it wraps, one inside the other.
pub(super) fn depth(body: &[u8]) -> u8 {
    let has_field = [&b" err="[..], b" error=", b",error:"];
    let has_field = has_field.iter().any(|key| memmem::find(body, key).is_some());
    // A number before the colon is mostly the source line in a header.
    let is_link = |at: &usize| !body[..*at].last().is_some_and(u8::is_ascii_digit);
    let links = memmem::find_iter(body, b": ").filter(is_link).take(DEEPEST).count();
    (links + usize::from(has_field)).min(DEEPEST) as u8
}

/// Whether it ends before its reason, as a heading does, or a line that a paste cut.
pub(super) fn is_cut_short(body: &[u8]) -> bool {
    body.ends_with(b":") && depth(body) == 0
}

/// Whether a tenant may have caused it. In doubt one has.
pub(super) fn is_about_tenant(body: &[u8], mentions_workload: bool) -> bool {
    let mut is_clusters = words(body).filter_map(namespace_in).map(|namespace| {
        str::from_utf8(namespace).is_ok_and(|name| anatomy().is_cluster_namespace(name))
    });
    is_clusters.next().map_or(mentions_workload, |first| !first || is_clusters.any(|it| !it))
}

/// The namespace in `NAMESPACE/NAME`, or in the kubelet's `POD_NAMESPACE(UID)`.
fn namespace_in(word: &[u8]) -> Option<&[u8]> {
    let is_label = |name: &[u8]| {
        !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
    };
    if let Some(end) = word.iter().rposition(|byte| *byte == b'(').filter(|end| *end > 0) {
        let start = word[..end].iter().rposition(|byte| *byte == b'_')?;
        return Some(&word[start + 1..end]).filter(|name| is_label(name));
    }
    let (namespace, name) = word.split_at(word.iter().position(|byte| *byte == b'/')?);
    let is_object = !name[1..].contains(&b'/') && !name.ends_with(b".go");
    let is_term = matches!(word, b"i/o" | b"net/http" | b"input/output" | b"plugin/errors");
    (is_label(namespace) && is_object && !is_term).then_some(namespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id_of(line: &str) -> u64 {
        id("kubelet", false, Grade::Error, body(line.as_bytes()))
    }

    #[test]
    fn a_template_keeps_the_words_and_drops_what_varies() {
        let first =
            id_of("e0102 7 a.go:1] cannot seal /run/a of web-5d8f at 10.0.0.1:80: lid open");
        let same = id_of("e0304 91 a.go:8] cannot seal /var/b of db-0 at 10.9.9.9:443: lid open");
        let other = id_of("e0102 7 a.go:1] cannot seal /run/a of web-5d8f at 10.0.0.1:80: no lid");
        assert_eq!(first, same);
        assert_ne!(first, other);
    }

    #[test]
    fn one_name_of_a_tenant_makes_the_line_the_tenants() {
        for (line, mentions_workload, expected) in [
            ("cannot seal: net/http: i/o timeout", false, false),
            ("cannot seal key=shop/web", false, true),
            ("cannot seal container 0a1b", true, true),
            ("cannot seal pod=kube-system/dns-1", true, false),
            ("cannot seal pod=dns-1_kube-system(0a1b)", true, false),
            ("cannot seal err=pod=kube-system/dns-1 pod=shop/web", true, true),
            ("cannot seal kube-system/dns-1 (web_shop(0a1b))", true, true),
        ] {
            assert_eq!(is_about_tenant(line.as_bytes(), mentions_workload), expected, "{line}");
        }
    }
}
