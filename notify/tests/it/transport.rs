//! Proxies and private CAs.

use std::sync::Arc;

use firstfault_notify::{Config, ConfigFile, Kind, Verdict};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};

use crate::server::{Server, TOKEN};
use crate::services::SLACK;
use crate::{now, sample};

#[tokio::test]
async fn a_proxy_is_used_with_its_password() {
    let (proxy, target) = (Server::start(SLACK).await, Server::start(SLACK).await);
    let keys = format!("proxy = '{}'", proxy.url.replace("//", "//me:pw@"));
    let attempt = target.receiver_with(&keys).deliver(&sample(Kind::Opened), now()).await;
    assert_eq!(attempt.verdict, Verdict::Delivered);
    assert_eq!(proxy.last().uri.to_string(), format!("{}/{TOKEN}", target.url));
    assert_eq!(proxy.last().header("proxy-authorization"), "Basic bWU6cHc=");
    assert!(target.requests().is_empty());
}

/// Puts TLS in front of `server`. Returns the URL, and the PEM of the CA.
async fn behind_tls(server: &Server) -> (String, String) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "test CA");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
            .unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let leaf = leaf.signed_by(&key, &authority).unwrap();
    #[expect(deprecated, reason = "ring is the only provider that we build")]
    let tls = rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![leaf.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let backend = server.url.replace("http://", "");
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            if let Ok(mut client) = acceptor.accept(client).await {
                let mut backend = TcpStream::connect(&backend).await.unwrap();
                let _ = tokio::io::copy_bidirectional(&mut client, &mut backend).await;
            }
        }
    });
    (url, authority.pem())
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_when_named() {
    let server = Server::start(SLACK).await;
    let (url, pem) = behind_tls(&server).await;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ca.pem"), pem).unwrap();
    let attempt = async |keys: &str| {
        let text = format!("[receivers.it]\ntype = 'slack'\nurl = '{url}'\n{keys}");
        let config = Config::load(&ConfigFile::new(folder.path().join("f.toml"), text)).unwrap();
        config.receivers()[0].deliver(&sample(Kind::Opened), now()).await
    };
    assert!(attempt("").await.answer.contains("set ca-file"));
    assert!(server.requests().is_empty());
    assert_eq!(attempt("ca-file = 'ca.pem'").await.verdict, Verdict::Delivered);
}
