//! What is checked before dialling. The collector's tests cover the handshakes.

use firstfault_proto::client::{Credentials, Target};

fn checked(url: &str, credentials: Credentials) -> String {
    Target::new(url, credentials).map_or_else(|error| error.to_string(), |url| url.to_string())
}

#[test]
fn urls_are_completed_or_refused_with_the_reason() {
    for (url, expected) in [
        ("http://localhost", "http://localhost:7411"),
        ("http://[::1]", "http://[::1]:7411"),
        ("http://127.0.0.2:80/", "http://127.0.0.2:80"),
        ("https://collector.test:443", "https://collector.test:443"),
        ("http://192.0.2.1:7411", "only for loopback; use https://192.0.2.1:7411"),
        ("http://localhost.test", "only for loopback"),
        ("collector.test:7411", "no http:// or https://"),
        ("grpc://collector.test", "neither"),
        ("https://collector.test:99999", "host or port"),
        ("https://collector.test/v1", "has a path"),
        ("https://me:hunter2@collector.test", "--token-file"),
    ] {
        let found = checked(url, Credentials::default());
        assert!(found.contains(expected) && !found.contains("hunter2"), "{url}: {found}");
    }
}

#[test]
fn bad_credentials_are_refused_before_dialling() {
    let empty = tempfile::NamedTempFile::new().unwrap();
    let (path, none) = (Some(empty.path().to_owned()), Credentials::default);
    for (credentials, expected) in [
        (Credentials { token: Some("two words".into()), ..none() }, "not one word"),
        (Credentials { token_file: Some(empty.path().join("x")), ..none() }, "cannot read"),
        (Credentials { ca_fingerprint: Some("sha256:12".into()), ..none() }, "64 hex digits"),
        (Credentials { ca_file: path.clone(), ..none() }, "holds no certificate"),
        (Credentials { cert_file: path, ..none() }, "cannot use the client certificate"),
    ] {
        let found = checked("https://collector.test", credentials);
        assert!(found.contains(expected), "{found}");
    }
}
