//! Decodes the facts that have a meaning into attributes. Nothing past here reads a fact by name.

use firstfault_anatomy::{Kind as ComponentKind, anatomy};
use firstfault_model::{
    Attributes, Entity, Event, Facts, Image, ImageUser, Kind, LastResort, Role, Severity, Strength,
    Target, Trust,
};

use crate::catalog::Catalog;
use crate::cause::Cause;
use crate::chain::registry_of_image;
use crate::fact;

impl Catalog {
    /// Sets the attributes of an event that has only facts: one that a rule has just matched, or
    /// one that came from an agent without attributes.
    pub fn decode_facts(&self, event: &mut Event) {
        let signal = &mut event.signal;
        signal.attributes = match signal.kind {
            Kind::Fault => of_fault(self, &signal.name, &event.component, &signal.facts),
            Kind::Success => {
                Attributes { alias: alias(&signal.subject, &signal.facts), ..Attributes::default() }
            }
            Kind::Change | Kind::Activity | Kind::Profile | Kind::Excerpt => return,
        };
        signal.facts.retain(|name, _| !fact::FLAGS.contains(&name.as_str()));
    }
}

fn alias(subject: &str, facts: &Facts) -> Option<String> {
    facts.get(fact::IMAGE).or(facts.get(fact::ENDPOINT)).filter(|name| *name != subject).cloned()
}

fn of_fault(catalog: &Catalog, name: &str, component: &str, facts: &Facts) -> Attributes {
    let cause = catalog.cause(name);
    let has = |name| facts.contains_key(name);
    let entity = entity(cause, facts);
    let is_installer = anatomy().kind_of(component) == Some(ComponentKind::Installer);
    let user = match () {
        () if quotes_workload(facts) => ImageUser::Workload,
        () if has(fact::CLUSTER_NEEDS_IMAGE) || is_installer => ImageUser::Cluster,
        () if has(fact::NAMES_POD) => ImageUser::Workload,
        () if has(fact::CLUSTER_IMAGE) => ImageUser::Lookalike,
        () => ImageUser::Unstated,
    };
    let is_about_images = cause.is_some_and(|cause| cause.traits.about_images);
    // An operator's own cause may be about the registry itself, and no pull.
    let is_pull = is_about_images && (has(fact::IMAGE) || !catalog.is_added(name));
    // A mirror is the node's own setting, whoever's pull tried it.
    let is_tenants_pull = is_pull && user != ImageUser::Cluster && !has(fact::FALLBACK);
    let is_tenants = is_tenants_pull
        || quotes_workload(facts)
        || !is_about_images && may_be_registrys_words(facts)
        || has(fact::ABOUT_POD) && !has(fact::SYSTEM_POD_NAMED)
        || matches!(entity, Entity::Workload(_));
    Attributes {
        entity,
        trust: if is_tenants { Trust::Tenant } else { Trust::Host },
        strength: match () {
            () if has(fact::WEAK) => Strength::Hint,
            () if has(fact::ECHO) => Strength::Echo,
            () if has(fact::FINDING) => Strength::Proof,
            () => Strength::Evidence,
        },
        severity: severity(facts),
        is_fatal: has(fact::FATAL),
        is_vague: has(fact::VAGUE),
        lingers: has(fact::LINGERS),
        image: facts.get(fact::IMAGE).map(|image| Image { reference: image.clone(), user }),
        last_resort: (facts.get(fact::LAST_RESORT).and_then(|lines| lines.parse().ok()))
            .map(|lines| LastResort { lines, stands_alone: has(fact::STANDS_ALONE) }),
        ..Attributes::default()
    }
}

/// Whether the line repeats text that a workload chose.
pub(crate) fn quotes_workload(facts: &Facts) -> bool {
    facts.contains_key(fact::QUOTES_POD) && !facts.contains_key(fact::SYSTEM_POD)
}

/// Whether a pull's line may only look like another fault, because of what the registry answered
/// or of the host and port in the image's name.
pub(crate) fn may_be_registrys_words(facts: &Facts) -> bool {
    facts.get(fact::IMAGE).is_some_and(|image| {
        facts.contains_key(fact::QUOTES_REGISTRY)
            || facts
                .get(fact::ENDPOINT)
                .is_some_and(|endpoint| endpoint == registry_of_image(image))
                && facts.get(fact::ROLE).is_some_and(|role| role != Role::Registry.as_str())
    })
}

fn severity(facts: &Facts) -> Option<Severity> {
    let stated = facts.get(fact::SEVERITY).and_then(|name| Severity::named(name));
    let is_tolerated = facts.contains_key(fact::FALLBACK) || facts.contains_key(fact::TOLERATED);
    let ceiling = match () {
        () if quotes_workload(facts) => Some(Severity::Info),
        () => is_tolerated.then_some(Severity::Warning),
    };
    stated.into_iter().chain(ceiling).min()
}

fn entity(cause: Option<&Cause>, facts: &Facts) -> Entity {
    let node = || facts.get(fact::NODE).cloned().map(Entity::Node);
    let workload = || workload_in(facts.get(fact::CGROUP)?).map(Entity::Workload);
    let resource = || cause?.resource().map(str::to_owned).map(Entity::Resource);
    let client = || {
        let unnamed = facts.contains_key(fact::CLIENT_AT_FAULT).then(String::new);
        facts.get(fact::CLIENT).cloned().or(unnamed).map(Entity::Client)
    };
    let server = || {
        let address = facts.get(fact::ADDRESS).or_else(|| facts.get(fact::ENDPOINT))?.clone();
        let target = Target { role: Role::named(facts.get(fact::ROLE)?)?, address };
        let is_at_fault = facts.contains_key(fact::SERVER_AT_FAULT);
        Some(if is_at_fault { Entity::Endpoint(target) } else { Entity::Path(target) })
    };
    node().or_else(workload).or_else(resource).or_else(client).or_else(server).unwrap_or_default()
}

/// The uid of the workload that has this `cgroup`, unless only root could have made the cgroup.
/// A static pod's uid is a hash with no dashes, and a pod cannot change the start of its own path.
fn workload_in(cgroup: &str) -> Option<String> {
    const UID_LENGTH: usize = 36;
    let mut after_pod = cgroup.match_indices("pod").map(|(at, word)| &cgroup[at + word.len()..]);
    let uid = after_pod.find_map(|rest| {
        let uid = rest.get(..UID_LENGTH)?.replace('_', "-");
        let is_hex = uid.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        (is_hex && uid.split('-').map(str::len).eq([8, 4, 4, 4, 12])).then_some(uid)
    });
    let is_roots = cgroup.starts_with('/') && !cgroup.starts_with("/user.slice");
    uid.or_else(|| (!is_roots).then(String::new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cgroup_that_root_made_is_no_workloads() {
        let (uid, hash) = ("0b1c2d3e-1111-2222-3333-444455556666", "f".repeat(32));
        let systemd = format!("/kubepods.slice/kubepods-pod{}.slice/a", uid.replace('-', "_"));
        for cgroup in [systemd, format!("/kubepods/pod{uid}/a/kubepods/pod{hash}")] {
            assert_eq!(workload_in(&cgroup).as_deref(), Some(uid), "{cgroup}");
        }
        for cgroup in ["unknown", "/user.slice/user-1000.slice/etcd.service"] {
            assert_eq!(workload_in(cgroup).as_deref(), Some(""), "{cgroup}");
        }
        for cgroup in [&format!("/kubepods/burstable/pod{hash}/a"), "/system.slice/etcd.service"] {
            assert_eq!(workload_in(cgroup), None, "{cgroup}");
        }
    }
}
