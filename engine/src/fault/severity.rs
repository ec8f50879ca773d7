//! Decides who hears of a fault. Nothing that a tenant writes or names may page anyone.

use firstfault_catalog::Cause;
use firstfault_model::{ImageUser, Severity, Trust};

use super::Blame;
use crate::episode::Episode;

/// How much a fault matters.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Weight {
    /// Who should hear of it.
    pub(crate) severity: Severity,
    /// What its cause and its own lines say, whoever wrote them.
    pub(crate) stated: Severity,
    /// A tenant wrote or chose all of it, and the host does not vouch for it.
    pub(crate) is_tenants: bool,
    /// It is about workloads or one mirror, and so cannot be what ails the cluster.
    pub(crate) is_confined: bool,
}

impl Weight {
    pub(super) fn of(
        cause: &Cause,
        episodes: &[Episode<'_>],
        support: &[Episode<'_>],
        blame: &Blame<'_>,
    ) -> Self {
        let stated = episodes.iter().map(|it| it.severity(cause)).max().unwrap_or_default();
        let stated = match () {
            () if blame.has_spare => stated.min(Severity::Warning),
            // A line about one member is only a warning, but here too many are gone.
            () if blame.is_on_server && blame.nodes.len() > 1 => stated.max(cause.severity),
            () => stated,
        };
        // Every sighting says that there is another way, as there is past a dead mirror.
        let has_fallback =
            episodes.iter().all(|it| it.attributes().severity == Some(Severity::Warning));

        let images = episodes.iter().chain(support).filter_map(|e| e.attributes().image.as_ref());
        let user = images.map(|image| image.user).max().filter(|_| cause.traits.about_images);
        let is_needed = user == Some(ImageUser::Cluster);
        let is_for_workload = matches!(user, Some(ImageUser::Unstated | ImageUser::Workload));
        // A track that was rebuilt from a stored incident does not know whose words that rested on.
        let seen = episodes.iter().filter(|episode| episode.track.rebuilt_from.is_none());
        let trust = seen.map(|episode| episode.course.trust).max().unwrap_or_default();
        let provenance = Provenance {
            trust: match () {
                () if is_needed => Trust::Host,
                // Anyone can show a server a bad certificate.
                () if blame.is_on_unnamed_client => Trust::Tenant,
                () => trust,
            },
            may_be_clusters: !is_for_workload,
            is_excerpt: episodes.iter().all(|episode| !episode.node.is_whole),
        };
        let ceiling = provenance.ceiling();
        let is_tenants = ceiling < Severity::Critical && trust == Trust::Tenant;
        Self {
            severity: if is_needed && !has_fallback {
                Severity::Critical
            } else {
                stated.min(ceiling)
            },
            stated,
            is_tenants,
            is_confined: is_tenants
                || match user {
                    Some(_) => is_for_workload || has_fallback,
                    None => stated == Severity::Info,
                },
        }
    }
}

/// Where a fault's lines come from.
struct Provenance {
    trust: Trust,
    /// It may be the cluster's own trouble, since it is not about a workload's image.
    may_be_clusters: bool,
    /// A person picked the lines, because something is wrong.
    is_excerpt: bool,
}

impl Provenance {
    /// The one place where trust caps severity.
    fn ceiling(&self) -> Severity {
        match (self.trust, self.may_be_clusters, self.is_excerpt) {
            (Trust::Host | Trust::System, ..) | (Trust::Tenant, true, true) => Severity::Critical,
            (Trust::Tenant, true, false) | (Trust::Tenant, false, true) => Severity::Warning,
            (Trust::Tenant, false, false) => Severity::Info,
        }
    }
}
