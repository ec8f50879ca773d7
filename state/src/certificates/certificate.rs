//! What a certificate says, and who signed it.

use std::net::IpAddr;

use firstfault_host::tls::provider;
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier};
use x509_cert::der::{Decode, Encode, Reader, SliceReader};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::time::Time;

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");
/// The sizes in bytes of RSA keys under 2048 bits, which Go accepts and ring cannot verify.
const SHORT_RSA_KEY: std::ops::Range<usize> = 100..256;

/// One X.509 certificate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Certificate {
    pub(super) subject: String,
    pub(super) issuer: String,
    pub(super) common_name: String,
    /// The host names and addresses that it is valid for.
    pub(super) names: Vec<String>,
    pub(super) not_before: Timestamp,
    pub(super) not_after: Timestamp,
    pub(super) is_authority: bool,
    der: Vec<u8>,
}

impl Certificate {
    /// The certificates in a PEM file, in order.
    pub(super) fn all_in(pem: &[u8]) -> Vec<Self> {
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        CertificateDer::pem_slice_iter(pem).flatten().filter_map(|der| Self::parse(&der)).collect()
    }

    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        let body = x509_cert::Certificate::from_der(der).ok()?.tbs_certificate;
        let time =
            |time: Time| Timestamp::try_from(time.to_system_time()).unwrap_or(Timestamp::MAX);
        let mut attributes = body.subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|it| it.oid == COMMON_NAME).map(|it| it.value.value());
        let names = body.get::<SubjectAltName>().ok()?.map(|(_, names)| names.0);
        Some(Self {
            subject: body.subject.to_string(),
            issuer: body.issuer.to_string(),
            common_name: String::from_utf8_lossy(common_name.unwrap_or_default()).into_owned(),
            names: names.iter().flatten().filter_map(host_of).collect(),
            not_before: time(body.validity.not_before),
            not_after: time(body.validity.not_after),
            is_authority: body.get::<BasicConstraints>().ok()?.is_some_and(|(_, it)| it.ca),
            der: der.to_owned(),
        })
    }

    pub(super) fn lifetime(&self) -> SignedDuration {
        self.not_after.duration_since(self.not_before)
    }

    /// Whether a client that dials `host` accepts it.
    pub(super) fn is_for(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.');
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        let fits = |name: &String| {
            name.eq_ignore_ascii_case(host)
                || wildcard.as_ref().is_some_and(|it| name.eq_ignore_ascii_case(it))
        };
        // Go before 1.15 falls back on the common name.
        self.names.iter().any(fits) || self.names.is_empty() && fits(&self.common_name)
    }

    /// Whether `authority` signed it. With an algorithm that we lack, the names alone decide.
    pub(super) fn is_signed_by(&self, authority: &Self) -> bool {
        self.issuer.eq_ignore_ascii_case(&authority.subject)
            && self.verify(authority).unwrap_or(true)
    }

    fn verify(&self, authority: &Self) -> Option<bool> {
        let parsed = x509_cert::Certificate::from_der(&self.der).ok()?;
        let key = x509_cert::Certificate::from_der(&authority.der).ok()?;
        let key = key.tbs_certificate.subject_public_key_info;
        // Encoding it again could put the parts of a name in another order.
        let contents = AnyRef::from_der(&self.der).ok()?.value();
        let signed = SliceReader::new(contents).ok()?.tlv_bytes().ok()?;
        let (key_id, signature_id) =
            (contents_of(&key.algorithm)?, contents_of(&parsed.signature_algorithm)?);
        let (key, signature) = (key.subject_public_key.raw_bytes(), parsed.signature.raw_bytes());

        let all = provider().signature_verification_algorithms.all;
        let is_supported = all.iter().any(|it| *it.public_key_alg_id() == key_id)
            && all.iter().any(|it| *it.signature_alg_id() == signature_id)
            && !SHORT_RSA_KEY.contains(&key.len());
        let mut fitting = all.iter().filter(|it| {
            *it.public_key_alg_id() == key_id && *it.signature_alg_id() == signature_id
        });
        is_supported.then(|| fitting.any(|it| it.verify_signature(key, signed, signature).is_ok()))
    }

    /// Whether the private key in `pem` is its own, if that can be told.
    pub(super) fn has_key(&self, pem: &[u8]) -> Option<bool> {
        let key = PrivateKeyDer::from_pem_slice(pem).ok()?;
        let key = provider().key_provider.load_private_key(key).ok()?;
        let own = x509_cert::Certificate::from_der(&self.der).ok()?.tbs_certificate;
        Some(*key.public_key()? == own.subject_public_key_info.to_der().ok()?)
    }
}

/// The certificates that vouch for the first of `chain`, up to one of `authorities`, if any do.
/// Where there is a choice, it takes the one that lasts longest.
pub(super) fn signers<'a>(
    chain: &'a [Certificate],
    authorities: &'a [Certificate],
) -> Option<Vec<&'a Certificate>> {
    let (mut current, mut path) = (chain.first()?, Vec::new());
    if authorities.contains(current) {
        return Some(path);
    }
    for _ in chain {
        let signer = |among: &'a [Certificate]| {
            among.iter().filter(|it| current.is_signed_by(it)).max_by_key(|it| it.not_after)
        };
        if let Some(authority) = signer(authorities) {
            path.push(authority);
            return Some(path);
        }
        current = signer(&chain[1..])?;
        path.push(current);
    }
    None
}

fn contents_of(sequence: &impl Encode) -> Option<Vec<u8>> {
    Some(AnyRef::from_der(&sequence.to_der().ok()?).ok()?.value().to_owned())
}

fn host_of(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DnsName(name) => Some(name.to_string()),
        GeneralName::IpAddress(octets) => {
            let v4 = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
            let address = v4.or_else(|_| <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from));
            Some(address.ok()?.to_canonical().to_string())
        }
        _ => None,
    }
}
