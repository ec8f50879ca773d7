use std::sync::Arc;

use firstfault_model::PROBE_PORTS;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;

use super::*;
use crate::network::endpoint::{Checks, Roots};
use crate::network::settings::tests::node;

const UNAUTHORIZED: &str = "401 Unauthorized";

struct Ca(CertifiedIssuer<'static, KeyPair>);

impl Ca {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn roots(&self) -> Roots {
        Roots::Only { pem: self.0.pem().into_bytes().into(), file: "/pki/ca.crt".into() }
    }

    fn server(&self, name: &str, [from, until]: [i32; 2]) -> Option<TlsAcceptor> {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        (params.not_before, params.not_after) =
            (date_time_ymd(from, 1, 1), date_time_ymd(until, 1, 1));
        let key = KeyPair::generate().unwrap();
        let chain = vec![params.signed_by(&key, &self.0).unwrap().der().clone()];
        let config = ServerConfig::builder_with_provider(firstfault_host::tls::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        Some(Arc::new(config.unwrap()).into())
    }

    fn good_server(&self) -> Option<TlsAcceptor> {
        self.server("127.0.0.1", [2000, 4000])
    }
}

/// A server that gives one `answer` to every request, and the requests that it got.
async fn serve(
    tls: Option<TlsAcceptor>,
    answer: &str,
) -> (SocketAddr, mpsc::UnboundedReceiver<String>) {
    async fn reply(mut stream: impl AsyncRead + AsyncWrite + Unpin, answer: &str) -> String {
        let mut request = Vec::with_capacity(4096);
        stream.read_buf(&mut request).await.unwrap();
        _ = stream.write_all(format!("HTTP/1.1 {answer}\r\n\r\n").as_bytes()).await;
        String::from_utf8_lossy(&request).into_owned()
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, answer) = (listener.local_addr().unwrap(), answer.to_owned());
    let (log, requests) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((stream, client)) = listener.accept().await {
            assert!(PROBE_PORTS.contains(&client.port()));
            _ = log.send(match &tls {
                None => reply(stream, &answer).await,
                Some(tls) => match tls.accept(stream).await {
                    Ok(stream) => reply(stream, &answer).await,
                    Err(error) => format!("handshake error: {error}"),
                },
            });
        }
    });
    (address, requests)
}

fn endpoint(role: Role, scheme: &str, address: SocketAddr, roots: Roots) -> Endpoint {
    let (url, checks) = (format!("{scheme}://{address}"), Checks { roots, server_name: None });
    Endpoint::at(&url, role, "kube-apiserver", checks, "--etcd-servers").unwrap()
}

fn context() -> Context {
    Context {
        files: Files::under("/nonexistent".as_ref()),
        image: None,
        dialled: Vec::new(),
        deadline: None,
    }
}

async fn run(endpoint: Endpoint, context: Context) -> Option<Probed> {
    probe(Target { endpoint, address: None }, context).await
}

async fn closed_port() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap()
}

#[tokio::test]
async fn each_flaw_of_a_certificate_is_named_and_the_server_sees_a_plain_request() {
    let (ca, other) = (Ca::new(), Ca::new());
    let cases = [
        (ca.good_server(), None, "reachable (it answers HTTP 401)"),
        (other.good_server(), Some(Terminal::UnknownAuthority), "an authority in /pki/ca.crt"),
        (ca.server("a.test", [2000, 4000]), Some(Terminal::WrongName), "a.test, not for 127.0.0.1"),
        (ca.server("127.0.0.1", [2000, 2001]), Some(Terminal::Expired), "at 2001-01-01T00:00:00Z"),
        (ca.server("127.0.0.1", [3999, 4000]), Some(Terminal::NotYetValid), "until 3999-01-01"),
    ];
    for (server, failure, words) in cases {
        let (address, mut requests) = serve(server, UNAUTHORIZED).await;
        let probed =
            run(endpoint(Role::Etcd, "https", address, ca.roots()), context()).await.unwrap();
        assert_eq!((probed.failure, probed.address), (failure, Some(address)));
        assert!(probed.text.contains(words), "{}", probed.text);
        let expected = format!(
            "GET /version HTTP/1.1\r\nHost: {address}\r\nUser-Agent: firstfault-probe\r\n\r\n"
        );
        assert_eq!(requests.recv().await.unwrap(), expected);
    }
}

#[tokio::test]
async fn an_authority_is_unknown_only_if_we_have_all_that_the_component_has() {
    let (ca, other) = (Ca::new(), Ca::new());
    let (address, _requests) = serve(ca.good_server(), UNAUTHORIZED).await;
    let failure = async |roots, files: &[(&str, &str)]| {
        let root = node(files);
        let context = Context { files: Files::under(root.path()), ..context() };
        run(endpoint(Role::Registry, "https", address, roots), context).await.unwrap().failure
    };
    let system = || Roots::System { extra_pem: [].into() };
    let (ours, theirs) = (ca.0.pem(), other.0.pem());
    let bundle = ("etc/ssl/certs/ca-certificates.crt", theirs.as_str());
    assert_eq!(failure(system(), &[bundle]).await, Some(Terminal::UnknownAuthority));
    assert_eq!(failure(system(), &[bundle, ("etc/ssl/certs/own.pem", &ours)]).await, None);
    assert_eq!(failure(Roots::System { extra_pem: ours.as_bytes().into() }, &[bundle]).await, None);
    let others: Vec<_> = (0..1000).map(|number| format!("etc/ssl/certs/{number}.0")).collect();
    let mut crowded: Vec<_> = others.iter().map(|path| (path.as_str(), "")).collect();
    crowded.insert(500, ("etc/ssl/certs/own.cer", &ours));
    crowded.push(bundle);
    assert_eq!(failure(system(), &crowded).await, None);
    assert_eq!(failure(system(), &[]).await, None);
    assert_eq!(failure(Roots::Unreadable, &[bundle]).await, None);
}

#[tokio::test]
async fn the_wrong_scheme_is_named_either_way() {
    let (secure, _requests) = serve(Ca::new().good_server(), UNAUTHORIZED).await;
    let (plain, _requests) = serve(None, UNAUTHORIZED).await;
    for (scheme, address, speaks) in [("http", secure, "TLS"), ("https", plain, "plain HTTP")] {
        let endpoint = endpoint(Role::Etcd, scheme, address, Roots::Unreadable);
        let probed = run(endpoint, context()).await.unwrap();
        assert_eq!(probed.failure, Some(Terminal::WrongProtocol));
        let setting = format!("kube-apiserver's --etcd-servers says {scheme}://");
        assert_eq!(
            probed.finding.unwrap(),
            format!("etcd at {address} speaks {speaks}, but {setting}.")
        );
    }
}

#[tokio::test]
async fn a_closed_port_a_hang_up_and_a_dead_backend_are_failures() {
    let hangs_up = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let cases = [
        ("https", closed_port().await, Terminal::Refused),
        ("https", hangs_up.local_addr().unwrap(), Terminal::Closed),
        ("http", serve(None, "502 Bad Gateway").await.0, Terminal::ServerError),
    ];
    tokio::spawn(async move { while hangs_up.accept().await.is_ok() {} });
    for (scheme, address, failure) in cases {
        let endpoint = endpoint(Role::Apiserver, scheme, address, Roots::Unreadable);
        assert_eq!(run(endpoint, context()).await.unwrap().failure, Some(failure));
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_where_the_runtime_went() {
    let (blobs, mut blob_requests) = serve(None, "200 OK").await;
    let dead = closed_port().await;
    let ask = async |to: SocketAddr, dialled| {
        let (address, mut requests) =
            serve(None, &format!("307 Moved\r\nlocation: http://{to}/a")).await;
        let context = Context { image: Some("r.test/pause:3".into()), dialled, ..context() };
        let registry = endpoint(Role::Registry, "http", address, Roots::Unreadable);
        let probed = run(Endpoint { name: Some("r.test".into()), ..registry }, context).await;
        assert!(requests.recv().await.unwrap().starts_with("HEAD /v2/pause/manifests/3 "));
        probed
    };
    assert!(ask(blobs, vec![(dead, true)]).await.is_none());
    assert!(blob_requests.try_recv().is_err());

    let probed = ask(dead, vec![(dead, true)]).await.unwrap();
    assert_eq!((probed.address, probed.failure), (Some(dead), Some(Terminal::Refused)));
    assert_eq!(probed.finding.unwrap(), format!("r.test redirects to 127.0.0.1, at {dead}."));
}

#[tokio::test]
async fn the_runtimes_proxy_is_used_and_its_failure_is_its_own() {
    let ca = Ca::new();
    let (registry, mut requests) = serve(ca.good_server(), UNAUTHORIZED).await;
    let through = async |proxy: SocketAddr| {
        let direct = endpoint(Role::Registry, "https", registry, ca.roots());
        run(Endpoint { route: Route::Proxy(proxy.into()), ..direct }, context()).await
    };

    let dead = through(closed_port().await).await.unwrap();
    assert_eq!((dead.endpoint.role, dead.failure), (Role::Proxy, Some(Terminal::Refused)));

    let (wants_password, mut asked) = serve(None, "407 Who Are You").await;
    assert!(through(wants_password).await.is_none());
    assert!(asked.recv().await.unwrap().starts_with(&format!("CONNECT {registry} ")));
    assert!(requests.try_recv().is_err());

    let tunnel = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = tunnel.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut client, _) = tunnel.accept().await.unwrap();
        client.read_buf(&mut Vec::with_capacity(4096)).await.unwrap();
        let mut server: TcpStream = tcp::connect(registry).await.unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    });
    let probed = through(proxy).await.unwrap();
    assert_eq!(
        (probed.endpoint.role, probed.address, probed.failure),
        (Role::Registry, None, None)
    );
    assert!(requests.recv().await.unwrap().starts_with("GET /v2/ "));
}

#[tokio::test]
async fn a_probe_that_panics_has_no_result() {
    assert!(unless_it_panics(async { panic!("a bug") }).await.is_none());
}

#[tokio::test]
async fn a_join_token_is_missing_only_from_a_cluster_info_that_was_read() {
    let info = r#"{"data": {"kubeconfig": "", "jws-kubeconfig-abcdef": ""}}"#;
    for (id, status, body, failure) in [
        ("abcdef", "200 OK", info, None),
        ("zzzzzz", "200 OK", info, Some(Terminal::Unauthorized)),
        ("zzzzzz", "200 OK", &info[..30], None),
        ("zzzzzz", "403 Forbidden", r#"{"kind": "Status"}"#, None),
    ] {
        let answer = format!("{status}\r\n\r\n{body}");
        let (address, mut requests) = serve(Ca::new().good_server(), &answer).await;
        let endpoint = endpoint(Role::Apiserver, "https", address, Roots::Unchecked);
        let probed = run(Endpoint { token_id: Some(id.into()), ..endpoint }, context()).await;
        assert_eq!(probed.unwrap().failure, failure, "{id} in {body}");
        assert!(!requests.recv().await.unwrap().contains(id));
    }
}
