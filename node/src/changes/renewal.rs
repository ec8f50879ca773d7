//! Tells a planned restart of the control plane from an accident.
//!
//! Static pods load new certificates only when they restart. So `kubeadm upgrade` replaces their
//! manifests after it has renewed those, and after `kubeadm certs renew` an operator moves them.

use std::path::Path;

use firstfault_anatomy::anatomy;
use firstfault_catalog::signal;
use jiff::{SignedDuration, Timestamp};

use super::Change;

/// A manifest that is touched later than this after a renewal is touched for another reason.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);

#[derive(Default)]
pub(super) struct Renewal {
    last: Option<Timestamp>,
}

impl Renewal {
    /// Takes in files that were there before, and have just been replaced or removed.
    pub(super) fn restart(&mut self, replaced: &[&str], now: Timestamp) -> Option<Change> {
        let folders = || anatomy().all(|layout| &layout.manifests).map(Path::new);
        let is_manifest = |path: &Path| folders().any(|folder| path.starts_with(folder));
        let is_certificate = |path: &Path| {
            path.extension().is_some_and(|it| it == "crt")
                && folders().filter_map(Path::parent).any(|beside| path.starts_with(beside))
        };
        if replaced.iter().map(Path::new).any(is_certificate) {
            self.last = Some(now);
        }
        let is_recent = self.last.is_some_and(|last| now.duration_since(last) < LONGEST_PAUSE);
        (is_recent && replaced.iter().map(Path::new).any(is_manifest)).then(|| Change {
            name: signal::PLANNED_RESTART.into(),
            subject: String::new(),
            time: now,
            text: "static pods were restarted after their certificates had changed".into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CERTIFICATE: &str = "/etc/kubernetes/pki/etcd/server.crt";
    const MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";

    fn is_planned(first: &str, minutes: i64, second: &str) -> bool {
        let (mut renewal, start) = (Renewal::default(), Timestamp::UNIX_EPOCH);
        assert_eq!(renewal.restart(&[first], start), None);
        renewal.restart(&[second], start + SignedDuration::from_mins(minutes)).is_some()
    }

    #[test]
    fn only_a_restart_soon_after_the_control_planes_certificates_changed_is_planned() {
        assert!(is_planned(CERTIFICATE, 2, MANIFEST));
        assert!(!is_planned(CERTIFICATE, 31, MANIFEST));
        assert!(!is_planned(MANIFEST, 2, CERTIFICATE));
        assert!(!is_planned("/etc/containerd/certs.d/a.test/ca.crt", 2, MANIFEST));
    }
}
