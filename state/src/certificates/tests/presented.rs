use std::io::Read;
use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::thread;

use firstfault_model::PROBE_PORTS;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;

/// Serves `pair`. For each client it sends whether that came from a probe's port and left politely.
fn serve(listener: TcpListener, pair: &Pair) -> mpsc::Receiver<bool> {
    let chain = vec![CertificateDer::from_pem_slice(pair.pem.as_bytes()).unwrap()];
    let config = ServerConfig::builder_with_provider(firstfault_host::tls::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap());
    let (config, (sender, clients)) = (Arc::new(config.unwrap()), mpsc::channel());
    thread::spawn(move || {
        while let Ok((stream, client)) = listener.accept() {
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            let is_polite = tls.read_to_end(&mut Vec::new()).is_ok();
            _ = sender.send(is_polite && PROBE_PORTS.contains(&client.port()));
        }
    });
    clients
}

#[test]
fn a_renewed_file_does_not_help_while_the_server_presents_the_old_one() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut node = Node::with(&[&format!("{APISERVER} --secure-port={port}")]);
    let old = node.ca.issue("kube-apiserver", HOSTS, (-YEAR, 40 * DAY));
    let clients = serve(listener, &old);
    node.serve(&old);
    assert_eq!(node.look(0), []);
    assert!(clients.try_recv().is_err());

    node.test.machine.may_connect = true;
    assert_eq!([node.look(0), node.look(1), node.look(2)], [[], [], []]);
    assert!(clients.recv().unwrap() && clients.try_recv().is_err());

    node.serve(&node.ca.issue("kube-apiserver", HOSTS, VALID));
    assert_eq!(node.look(3), []);
    let (cause, _, said) = node.only(20 * DAY);
    assert!(cause == "cert.expiring" && said.contains(&format!("at 127.0.0.1:{port}")), "{said}");
    assert!(said.contains("/pki/apiserver.crt is renewed, but kube-apiserver still"), "{said}");
}
