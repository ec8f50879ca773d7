use super::*;

/// Each text, with its secrets between `«` and `»`.
const SECRETS: &[&str] = &[
    "curl -H \"Authorization: Bearer «c2VjcmV0LXRva2Vu»\" https://10.0.0.1:6443/api",
    "headers: map[Authorization:[Basic «dXNlcjpwYXNz»]]",
    "Proxy-Authorization: Bearer «opensesame»",
    "kubeadm join 10.0.0.1:6443 --token «abcdef.0123456789abcdef» --certificate-key «00ff00ff» --v=5",
    "[bootstrap-token] Using token: «q7w8e9.r1t2y3u4i5o6p7zz»",
    "could not find a signature for q7w8e9.«r1t2y3u4i5o6p7zz».",
    "k3s agent --token=«swordfish» --server https://10.0.0.1:6443",
    "K3S_TOKEN=«swordfish» sh -",
    "joining with «K100123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef::server:pw»: 401",
    "invalid token «eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.c2ln»: expired",
    "proxyconnect tcp: http://ops:«p@ss/w0rd»@proxy.test:3128/: refused",
    "--datastore-endpoint=mysql://k3s:«12345»@tcp(db.test:3306)/k3s",
    "host=db.test password=«a&b,c» user=k3s",
    "https://id.test/login?password=«hunter2»&next=/",
    r#"{"username":"ops","password":"«two \"words\"»","auth":"«b3BzOnR3byB3b3JkczE=»"}"#,
    r#"{"client_secret" : "«plain»"}"#,
    "&AuthConfig{Username:ops,Password:«hunter»,ServerAddress:r.test,}",
    "  password: «correcthorse»",
    "client-key-data: «LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVk=»",
    "Get \"https://blobs.test/a?«X-Amz-Date=1&X-Amz-Signature=00ff»\": i/o timeout",
    r"Get https://blobs.test/a?«se=2026\u0026sig=a%2Bb\u0026sp=r»: dial tcp 192.0.2.1:443: refused",
    "GET https://cdn.test/data?«verify=1700000000-abc%3D» failed",
    "user «AKIAIOSFODNN7EXAMPLE» with AWS_SECRET_ACCESS_KEY=«wJalr/K7MDENG+x»",
    "using «ya29.a0ExampleExampleExample» for gcr.io",
    "clone https://«ghp_0123456789abcdefghijklmnopqrstuvwxyz»@git.test",
    "-----BEGIN EC PRIVATE KEY-----« MHcCAQ EEIA== »-----END EC PRIVATE KEY----- is bad",
    "key: -----BEGIN PRIVATE KEY-----«MIIEvQ»",
    "E0102 03:04:05.678 1 load.go:9] «Zm9yIHRlc3RzIG9ubHk6IHRoaXMgaXMgbm8ga2V5LCBidXQgbG9va3MgbGlrZSBp»",
    r#"{"level":"error","msg":"«Zm9yIHRlc3RzIG9ubHk6IHRoaXMgaXMgbm8ga2V5LCBidXQgbG9va3MgbGlrZSBp»"}"#,
    "«Zm9yIHRlc3RzIG9ubHk6IHRoaXMgaXMgbm8ga2V5LCBidXQgbG9va3MgbGlrZSBp dA==»",
    r"«Zm9yIHRlc3RzIG9ubHk6IHRoaXMgaXMgbm8ga2V5LCBidXQgbG9va3MgbGlrZSBp\ndA==»\n-----END RSA PRIVATE KEY-----\n: bad",
    "«dA==» -----END PRIVATE KEY----- > err=\"no space left on device\"",
    "pässword é password=«pä§§»",
];

const ORDINARY: &[&str] = &[
    "failed to fetch anonymous token: Get \"https://auth.test/token?scope=repository%3Aa%3Apull&service=r.test\": EOF",
    "failed to fetch oauth token: unexpected status: 401 Unauthorized",
    "Unable to authenticate the request: [invalid bearer token, service account token has expired]",
    "failed to get token: 10.96.0.1:443 refused",
    "open /var/run/secrets/kubernetes.io/serviceaccount/token: no such file or directory",
    "pull access denied: no basic auth credentials",
    "authorization failed: no basic auth credentials",
    "Www-Authenticate: Bearer realm=\"https://auth.test/token\",service=\"r.test\"",
    "\"Failed to get secret\" secret=\"kube-system/bootstrap-token-07401b\"",
    "--token is required; --anonymous-auth=false --token-auth-file=/etc/tokens.csv",
    "automountServiceAccountToken=true password=\"\" token=$(cat file)",
    "failed to read password: inappropriate ioctl for device",
    "Event{Name:\"node01.17a2b3c4d5e6f7a8\"} mirror.kubernetesimages.test",
    "pulling docker://registry.test:5000/app@sha256:00ff and registry.test/token:v1.2.3",
    "--etcd-servers=https://10.0.0.1:2379,https://ops@10.0.0.2:2379",
    "Get \"https://[fd00::1]:6443/api/v1/pods?limit=500&resourceVersion=0\": refused",
    "tls: private key does not match public key; -----BEGIN CERTIFICATE----- MIIB",
    "sum Zm9yIHRlc3RzIG9ubHk6IHRoaXMgaXMgbm8ga2V5LCBidXQgbG9va3MgbGlrZSBp mismatch",
    "expected -----END RSA PRIVATE KEY-----",
    "no such container 4be1a0c39d7f4be1a0c39d7f4be1a0c39d7f4be1a0c39d7f4be1a0c39d7f4be1",
    "cannot open /var/lib/kubelet/plugins/Storage/volumeDevices/publish/DataVolume/x",
    "failed to parse private key: asn1: structure error",
];

fn plain_and_redacted(marked: &str) -> (String, String) {
    let parts = || marked.split(['«', '»']);
    let masked = parts().enumerate().map(|(at, part)| if at % 2 == 1 { MASK } else { part });
    (parts().collect(), masked.collect())
}

fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"")
}

#[test]
fn secrets_go_and_nothing_else_does_however_deeply_they_are_quoted() {
    for marked in SECRETS {
        let mut marked = (*marked).to_owned();
        for _ in 0..4 {
            let (plain, expected) = plain_and_redacted(&marked);
            assert_eq!(redact(&plain), expected);
            assert_eq!(redact(&expected), expected);
            marked = escaped(&marked);
        }
    }
}

#[test]
fn ordinary_errors_are_not_even_copied() {
    for text in ORDINARY.iter().flat_map(|text| [(*text).to_owned(), escaped(text)]) {
        assert!(matches!(redact(&text), Cow::Borrowed(_)), "{}", redact(&text));
    }
}

#[test]
fn text_cut_anywhere_keeps_what_comes_before_the_secret() {
    for marked in SECRETS {
        let (plain, _) = plain_and_redacted(marked);
        let public = marked.split('«').next().unwrap();
        for (at, _) in plain.char_indices() {
            assert!(
                redact(&plain[..at]).starts_with(&public[..at.min(public.len())]),
                "{at} {plain}"
            );
            assert!(!redact(&plain[at..]).is_empty());
        }
    }
}
