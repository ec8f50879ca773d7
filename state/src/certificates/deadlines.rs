//! The certificates whose dates matter, and how much.

use firstfault_anatomy::{Need, anatomy};
use jiff::{SignedDuration, Timestamp};

use super::certificate::{Certificate, signers};
use super::ends::{Bundle, End};
use super::peers::{connections, trusts};

/// No one renews a certificate by hand every day. The extra hour allows for backdating.
const DAILY: SignedDuration = SignedDuration::from_hours(25);
/// The longest life that automatic issuers usually give.
const SHORT_LIVED: SignedDuration = SignedDuration::from_hours(91 * 24);

/// The time in which one certificate that is in use is valid.
#[derive(Debug, Clone)]
pub(super) struct Deadline {
    pub(super) place: String,
    pub(super) component: &'static str,
    pub(super) name: String,
    pub(super) not_before: Timestamp,
    pub(super) not_after: Timestamp,
    pub(super) is_authority: bool,
    /// A peer verifies it, so the cluster breaks without it.
    pub(super) is_verified: bool,
    /// Something renews it before it expires.
    pub(super) is_renewed: bool,
    /// A server presents it, though this file has a newer one.
    pub(super) replaced_in: Option<String>,
}

/// The deadlines of `ends`, the earliest first. `before` are those of the last reading.
pub(super) fn of(ends: &[End], hosts: &str, before: &[Deadline]) -> Vec<Deadline> {
    let mut all = Vec::new();
    for end in ends {
        let is_verified = end.kind.need == Need::Verified;
        for chain in end.chains().filter(|chain| is_of_use(end, chain, ends)) {
            let is_verified = is_verified || is_optional_verified(end, chain, ends);
            let newer = end.own.as_ref().filter(|it| it.leaf().not_after > chain.leaf().not_after);
            let replaced_in = newer.map(|it| it.place.clone());
            all.push(Deadline {
                replaced_in,
                ..Deadline::new(end, chain, chain.leaf(), is_verified)
            });
        }
        // A bundle may keep an old authority beside the new one.
        if let Some(trusted) = &end.trusted {
            let last = trusted.certificates.iter().max_by_key(|it| it.not_after);
            let is_verified = end.kind.need != Need::People;
            all.extend(last.map(|it| Deadline::new(end, trusted, it, is_verified)));
        }
    }
    // The old one still counts while it signs what is in use, and so does an intermediate.
    let pairs = connections(ends, hosts).into_iter().flat_map(|(a, _, b)| [(a, b), (b, a)]);
    let own = ends.iter().filter(|end| end.kind.need == Need::Verified).map(|end| (end, end));
    for (end, peer) in pairs.chain(own) {
        let (Some(chain), Some(trusted)) = (&end.own, &peer.trusted) else { continue };
        for signer in signers(&chain.certificates, &trusted.certificates).into_iter().flatten() {
            let holder = if trusted.certificates.contains(signer) { trusted } else { chain };
            all.push(Deadline::new(end, holder, signer, true));
        }
    }

    all.sort_by_cached_key(|it| (it.not_after, it.name.clone(), !it.is_verified, it.place.clone()));
    all.dedup_by(|a, b| {
        (a.not_after, &a.name) == (b.not_after, &b.name) && (a.is_authority || a.place == b.place)
    });
    for deadline in &mut all {
        deadline.is_renewed |= before.iter().any(|old| deadline.continues_renewals_of(old));
    }
    all
}

/// Whether anyone could verify `chain`. One that brings its own authority, as a kubelet makes it,
/// is accepted unverified or not at all.
pub(super) fn is_of_use(end: &End, chain: &Bundle, ends: &[End]) -> bool {
    end.kind.need != Need::Optional
        || chain.certificates.iter().all(|it| it.subject != it.issuer)
        || ends.iter().flat_map(|end| &end.trusted).any(|it| trusts(it, chain))
}

/// A server that rotates its certificate stops serving once that expires, so that counts too.
fn is_optional_verified(end: &End, chain: &Bundle, ends: &[End]) -> bool {
    let verifies = |client: &End| {
        client.kind.link == end.kind.link && client.listens.is_empty() && client.trusted.is_some()
    };
    end.kind.need == Need::Optional
        && (end.kind.rotated.contains(&chain.place) || ends.iter().any(verifies))
}

impl Deadline {
    fn new(end: &End, holder: &Bundle, certificate: &Certificate, is_verified: bool) -> Self {
        let mut renewed = anatomy().all(|layout| &layout.renews);
        Self {
            place: holder.place.clone(),
            component: end.component(),
            name: certificate.subject.clone(),
            not_before: certificate.not_before,
            not_after: certificate.not_after,
            is_authority: certificate.is_authority,
            is_verified,
            is_renewed: certificate.lifetime() <= DAILY
                || renewed.any(|it| holder.place.contains(it)),
            replaced_in: None,
        }
    }

    pub(super) fn lifetime(&self) -> SignedDuration {
        self.not_after.duration_since(self.not_before)
    }

    /// Whether it took the place of `old`, which was as short-lived, or is one that did so.
    fn continues_renewals_of(&self, old: &Self) -> bool {
        (&self.place, &self.name) == (&old.place, &old.name)
            && self.lifetime() <= SHORT_LIVED
            && (self.lifetime() - old.lifetime()).abs() <= SignedDuration::from_hours(1)
            && (old.is_renewed || self.not_after > old.not_after)
    }
}
