//! `/metrics`, `/healthz` and `/readyz`.

mod status;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use firstfault_model::{Event, Kind, read_secret, read_text};
use firstfault_node::{Background, TaskError};
use firstfault_proto::v1::{Presence, Report};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use prometheus_client::encoding::prometheus_text;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsAcceptor;

use self::status::Status;

const MOST_CONNECTIONS: usize = 16;
/// A connection serves one request, and has this long for it.
const CONNECTION_TIME: Duration = Duration::from_secs(10);

/// Where an agent serves its metrics.
#[derive(Debug, Clone)]
pub struct MetricsOptions {
    /// Any but a loopback address needs `security`.
    pub address: SocketAddr,
    /// TLS, and a token for `/metrics`.
    pub security: Option<MetricsSecurity>,
}

/// Files that are read at each request, so that they can be replaced in place.
#[derive(Debug, Clone)]
pub struct MetricsSecurity {
    /// A certificate, in PEM.
    pub cert_file: PathBuf,
    /// Its key.
    pub key_file: PathBuf,
    /// The bearer token that a scraper must show.
    pub token_file: PathBuf,
}

/// Why metrics cannot be served.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum MetricsError {
    #[error(
        "metrics on {0} would be open to anyone; use 127.0.0.1, or give --metrics-cert-file, --metrics-key-file and --metrics-token-file"
    )]
    Exposed(SocketAddr),
    #[error("cannot serve metrics on {address}: {reason}; choose another address with --metrics")]
    Listen { address: SocketAddr, reason: io::Error },
    #[error("cannot secure the metrics with {}: {reason}", path.display())]
    File { path: PathBuf, reason: String },
}

pub(crate) struct Metrics {
    address: Option<SocketAddr>,
    status: watch::Sender<Status>,
    server: Option<Background>,
}

struct Server {
    status: watch::Receiver<Status>,
    security: Option<MetricsSecurity>,
}

impl Metrics {
    pub(crate) fn serve(options: Option<MetricsOptions>) -> Result<Self, MetricsError> {
        let (sender, status) = watch::channel(Status::default());
        let Some(MetricsOptions { address, security }) = options else {
            return Ok(Self { address: None, status: sender, server: None });
        };
        match &security {
            Some(security) => security.acceptor().and(security.token()).map(drop)?,
            None if address.ip().is_loopback() => {}
            None => return Err(MetricsError::Exposed(address)),
        }
        let listen = || {
            let listener = TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?))
        };
        let (address, listener) =
            listen().map_err(|reason| MetricsError::Listen { address, reason })?;
        let server = accept(listener, Arc::new(Server { status, security }));
        let server = Some(Background::spawn("metrics server", server));
        Ok(Self { address: Some(address), status: sender, server })
    }

    /// Fails if the server has stopped.
    pub(crate) fn check(&self) -> Result<(), TaskError> {
        self.server.as_ref().map_or(Ok(()), Background::check)
    }

    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    pub(crate) fn count(&self, events: &[Event]) {
        self.status.send_modify(|status| {
            for (total, kind) in
                status.sightings.iter_mut().zip([Kind::Fault, Kind::Success, Kind::Change])
            {
                // A template stands for a line that was not recognised, or repeats one that was.
                let of_kind =
                    events.iter().filter(|it| it.signal.kind == kind && !it.is_template());
                *total += of_kind.map(|event| event.count).sum::<u64>();
            }
        });
    }

    pub(crate) fn publish(&self, report: Report, is_connected: bool, spool_bytes: usize) {
        self.status.send_modify(|status| {
            *status = Status { report, is_connected, spool_bytes, sightings: status.sightings };
        });
    }
}

async fn accept(listener: tokio::net::TcpListener, server: Arc<Server>) {
    let routes = Router::new()
        .route("/metrics", get(metrics))
        // It is served by the agent's own thread, so an answer shows that the agent runs.
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .with_state(server.clone());
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let (routes, tls) =
            (routes.clone(), server.security.as_ref().map(MetricsSecurity::acceptor));
        tokio::spawn(tokio::time::timeout(CONNECTION_TIME, async move {
            let _slot = slot;
            match tls {
                None => answer(socket, routes).await,
                Some(Err(error)) => tracing::warn!("{error}"),
                Some(Ok(tls)) => {
                    if let Ok(socket) = tls.accept(socket).await {
                        answer(socket, routes).await;
                    }
                }
            }
        }));
    }
}

async fn answer(socket: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut http = hyper::server::conn::http1::Builder::new();
    let serving = http
        .keep_alive(false)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes));
    if let Err(error) = serving.await {
        tracing::debug!("a request for metrics failed: {error}");
    }
}

async fn metrics(State(server): State<Arc<Server>>, headers: HeaderMap) -> Response {
    let shown = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if server.security.as_ref().is_some_and(|security| !security.admits(shown.unwrap_or_default()))
    {
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]).into_response();
    }
    let mut text = String::new();
    match prometheus_text::encode(&mut text, &server.status.borrow().registry()) {
        Ok(()) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// An agent whose collector is away is still doing its job, and a rollout must not wait for it.
async fn ready(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    match server.status.borrow().report.presence() {
        Presence::Blind => (StatusCode::SERVICE_UNAVAILABLE, "cannot read the logs\n"),
        _ => (StatusCode::OK, "ok\n"),
    }
}

impl MetricsSecurity {
    fn acceptor(&self) -> Result<TlsAcceptor, MetricsError> {
        let read = |path| read_text(path).map_err(|error| unusable(path, error));
        let chain: Result<_, _> =
            CertificateDer::pem_slice_iter(read(&self.cert_file)?.as_bytes()).collect();
        let chain = chain.map_err(|error| unusable(&self.cert_file, error))?;
        let key = PrivateKeyDer::from_pem_slice(read(&self.key_file)?.as_bytes());
        let key = key.map_err(|error| unusable(&self.key_file, error))?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        let provider = rustls::crypto::ring::default_provider();
        rustls::ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
            .map(|config| Arc::new(config).into())
            .map_err(|error| unusable(&self.cert_file, error))
    }

    fn token(&self) -> Result<Vec<u8>, MetricsError> {
        let token = read_secret(&self.token_file);
        token.map(String::into_bytes).map_err(|error| unusable(&self.token_file, error))
    }

    /// Digests are compared, so the time taken says nothing about the token.
    fn admits(&self, shown: &[u8]) -> bool {
        let digest = |token: &[u8]| ring::digest::digest(&ring::digest::SHA256, token);
        self.token().is_ok_and(|token| digest(&token).as_ref() == digest(shown).as_ref())
    }
}

fn unusable(path: &std::path::Path, reason: impl ToString) -> MetricsError {
    MetricsError::File { path: path.to_owned(), reason: reason.to_string() }
}
