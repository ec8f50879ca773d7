//! A TLS handshake that judges the certificate as the component would, and finishes either way.

use firstfault_host::Files;
use firstfault_host::tls::{capturing_client, provider};
use firstfault_model::Terminal;
use jiff::Timestamp;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Stop;
use crate::network::endpoint::{Checks, Endpoint, Roots};

/// Where Go looks for the system's authorities.
const BUNDLES: [&str; 6] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

pub(super) enum Handshake {
    Done(Box<TlsStream<TcpStream>>),
    /// The server speaks TLS, but not with us.
    Refused,
    NotTls,
}

/// How the handshake went, and the verdict on the certificate.
pub(super) async fn handshake(
    stream: TcpStream,
    endpoint: &Endpoint,
    checks: &Checks,
    files: &Files,
) -> Result<(Handshake, Result<(), Stop>), Stop> {
    let host = checks.server_name.as_ref().unwrap_or(&endpoint.authority.host);
    let name = ServerName::try_from(host.clone()).map_err(|_| Stop::CannotTell)?;
    let (config, capturing) = capturing_client().map_err(|_| Stop::CannotTell)?;
    let connected = TlsConnector::from(config).connect(name.clone(), stream).await;
    let chain = capturing.chain();
    let handshake = match connected {
        Ok(stream) => Handshake::Done(Box::new(stream)),
        Err(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            None | Some(Error::InvalidMessage(_)) if chain.is_empty() => Handshake::NotTls,
            _ => Handshake::Refused,
        },
    };
    let algorithms = provider().signature_verification_algorithms;
    let flaw = find_flaw(&chain, &name, &checks.roots, files, algorithms);
    let verdict = flaw.map_or(Ok(()), |(terminal, flaw)| {
        let finding = Some(format!("The certificate of {} {flaw}.", endpoint.authority));
        Err(Stop::Failed { terminal, what: format!("its certificate {flaw}"), finding })
    });
    Ok((handshake, verdict))
}

/// What Go would object to. rustls is stricter, so its other objections are passed over.
fn find_flaw(
    chain: &[CertificateDer<'static>],
    name: &ServerName<'_>,
    roots: &Roots,
    files: &Files,
    algorithms: WebPkiSupportedAlgorithms,
) -> Option<(Terminal, String)> {
    let (leaf, intermediates) = chain.split_first().filter(|_| *roots != Roots::Unchecked)?;
    let parsed = ParsedCertificate::try_from(leaf).ok()?;
    let objection = |authorities: &[CertificateDer<'_>]| {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(authorities.iter().cloned());
        let now = UnixTime::now();
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &store,
            intermediates,
            now,
            algorithms.all,
        ) {
            Err(Error::InvalidCertificate(objection)) => Some(objection),
            _ => None,
        }
    };
    let authorities = authorities(roots, files, |so_far| objection(so_far).is_none());
    let objection = objection(&authorities);
    match objection {
        Some(CertificateError::ExpiredContext { not_after, .. }) => {
            return Some((Terminal::Expired, format!("expired at {}", shown(not_after)?)));
        }
        Some(CertificateError::NotValidYetContext { not_before, time }) => {
            let (from, now) = (shown(not_before)?, shown(time)?);
            let flaw = format!("is not valid until {from}, and this node's clock says {now}");
            return Some((Terminal::NotYetValid, flaw));
        }
        _ => {}
    }
    if let Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
        presented,
        ..
    })) = verify_server_name(&parsed, name)
    {
        let flaw = format!("is for {}, not for {}", names(&presented), name.to_str());
        return Some((Terminal::WrongName, flaw));
    }
    let is_unknown =
        matches!(objection, Some(CertificateError::UnknownIssuer | CertificateError::BadSignature));
    let trusted = match roots {
        Roots::Only { file, .. } => format!("in {file}"),
        _ => "that this node trusts".to_owned(),
    };
    (is_unknown && !authorities.is_empty() && !authorities.contains(leaf))
        .then(|| (Terminal::UnknownAuthority, format!("is not signed by an authority {trusted}")))
}

/// The authorities that `roots` stand for, or none if we cannot have them all. The system's are
/// many, so they are read only until there are `enough`.
fn authorities(
    roots: &Roots,
    files: &Files,
    enough: impl Fn(&[CertificateDer<'_>]) -> bool,
) -> Vec<CertificateDer<'static>> {
    let parse = |pem: &[u8]| CertificateDer::pem_slice_iter(pem).flatten().collect::<Vec<_>>();
    let mut found = match roots {
        Roots::Unchecked | Roots::Unreadable => return Vec::new(),
        Roots::Only { pem, .. } => return parse(pem),
        Roots::System { extra_pem } => parse(extra_pem),
    };
    if !enough(&found) {
        let Some(bundle) = BUNDLES.iter().find_map(|path| files.bytes(path).ok()) else {
            return Vec::new();
        };
        found.extend(parse(&bundle));
    }
    if !enough(&found) {
        // Go reads every file, whatever it is called.
        let loose = FOLDERS.iter().flat_map(|folder| files.list(folder));
        found.extend(loose.flat_map(|path| parse(&files.bytes(path).unwrap_or_default())));
    }
    found
}

fn shown(time: UnixTime) -> Option<Timestamp> {
    Timestamp::from_second(time.as_secs().try_into().ok()?).ok()
}

/// rustls gives each name as `DnsName("a")` or `IpAddress(b)`.
fn names(presented: &[String]) -> String {
    const MOST: usize = 8;
    let bare = presented.iter().filter_map(|name| name.split(['(', ')']).nth(1));
    let names: Vec<_> = bare.take(MOST).map(|name| name.trim_matches('"')).collect();
    match presented.len() {
        0 => "no name".to_owned(),
        1..=MOST => names.join(", "),
        all => format!("{} and {} more", names.join(", "), all - MOST),
    }
}
