//! Checks a collector's certificate as rustls does, with two additions: a CA known only by its
//! fingerprint, and a node whose clock is wrong.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// `sha256:` and the digest of a certificate in DER, as `--ca-fingerprint` takes it.
pub fn fingerprint(certificate: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, certificate);
    let digits: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digits}")
}

#[derive(Debug)]
pub(super) enum Trust {
    System(RootCertStore),
    Named(RootCertStore),
    /// The CA with this fingerprint, which the collector sends after its own certificate.
    Pinned(String),
}

#[derive(Debug)]
pub(super) struct Verifier {
    trust: Trust,
    ignores_dates: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(trust: Trust, doubts_clock: bool) -> Arc<Self> {
        // Anyone who once held a name may keep an expired certificate for it from a public CA.
        let ignores_dates = doubts_clock && !matches!(trust, Trust::System(_));
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let algorithms = rustls::crypto::ring::default_provider().signature_verification_algorithms;
        Arc::new(Self { trust, ignores_dates, algorithms })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let mut pinned = RootCertStore::empty();
        let roots = match &self.trust {
            Trust::System(roots) | Trust::Named(roots) => roots,
            Trust::Pinned(pin) => {
                let authority = chain.iter().find(|certificate| fingerprint(certificate) == *pin);
                pinned.add(authority.ok_or(CertificateError::UnknownIssuer)?.clone())?;
                &pinned
            }
        };
        let certificate = ParsedCertificate::try_from(end_entity)?;
        let verify_at = |time| {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, chain, time, algorithms)
        };
        match verify_at(now) {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidYetContext { not_before: valid, .. }
                | CertificateError::ExpiredContext { not_after: valid, .. },
            )) if self.ignores_dates => verify_at(valid),
            verdict => verdict,
        }?;
        verify_server_name(&certificate, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
