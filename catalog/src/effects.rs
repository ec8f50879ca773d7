//! What each cause can lead to: by the anatomy, and by the few edges that it cannot give.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_anatomy::{Kind, anatomy};
use firstfault_model::Role;

use crate::catalog::Catalog;
use crate::cause::Cause;

/// Where one failure can produce another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// On the nodes where it lies or is seen.
    SameNode,
    /// On any node.
    Everywhere,
}

/// All that one failure can lead to.
#[derive(Debug, Clone, Default)]
pub struct Effects {
    /// The causes that it can produce.
    pub causes: BTreeMap<String, Scope>,
    /// The services that can be lost.
    pub services: BTreeMap<&'static str, Scope>,
}

/// The effects of every cause, and of the loss of every component.
#[derive(Debug, Default)]
pub struct EffectTable {
    by_cause: BTreeMap<String, Effects>,
    by_component: BTreeMap<&'static str, Effects>,
    of_any_component: Effects,
    by_path: BTreeMap<Option<Role>, Effects>,
    /// The causes that some other can lead to.
    explained: BTreeSet<String>,
    generic: Vec<String>,
    none: Effects,
}

impl EffectTable {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        let services = anatomy().services.keys();
        let lost_with = services.map(|name| (name.as_str(), anatomy().lost_with(name))).collect();
        let builder = Builder { catalog, lost_with };
        let mut table = Self::default();
        for cause in catalog.causes() {
            table.by_cause.insert(cause.id.clone(), builder.of_cause(cause));
        }
        for (name, component) in &anatomy().components {
            let mut effects = Effects::default();
            for service in &component.provides {
                builder.lose(&mut effects, service, scope_of(service));
                builder.lose(&mut table.of_any_component, service, Scope::SameNode);
            }
            if matches!(component.kind, Kind::Core | Kind::AddOn) {
                table.by_component.insert(name, effects);
            }
        }
        let roles = anatomy().services.values().flat_map(|service| &service.reaches);
        for role in roles.copied().map(Some).chain([None]) {
            let effects = table.by_path.entry(role).or_default();
            for service in anatomy().lost_without_path(role) {
                match role {
                    Some(_) => builder.lose_directly(effects, service),
                    None => builder.lose(effects, service, Scope::SameNode),
                }
            }
        }
        let all = table.by_cause.values().chain(table.by_path.values());
        let all = all.chain([&table.of_any_component]);
        table.explained = all.flat_map(|effects| effects.causes.keys()).cloned().collect();
        let generic = catalog.causes().iter().filter(|cause| cause.is_generic());
        table.generic = generic.map(|cause| cause.id.clone()).collect();
        table
    }

    /// The causes that say that a component fails, and not why. Any loss may lead to them.
    pub fn generic(&self) -> impl Iterator<Item = &str> {
        self.generic.iter().map(String::as_str)
    }

    /// Whether anything can lead to `cause`.
    pub fn is_effect(&self, cause: &str) -> bool {
        self.explained.contains(cause)
    }

    /// What `cause` can lead to.
    pub fn of_cause(&self, cause: &str) -> &Effects {
        self.by_cause.get(cause).unwrap_or(&self.none)
    }

    /// What the loss of a node's path to a server in `role` can lead to, or with none, of all.
    pub fn of_path(&self, role: Option<Role>) -> &Effects {
        self.by_path.get(&role).unwrap_or(&self.none)
    }

    /// What the loss of `component` can lead to. A line with no name, or from a program that runs
    /// or reports on the others, may be about any of them.
    pub fn of_loss(&self, component: &str) -> &Effects {
        let may_be_any = component.is_empty()
            || anatomy().is_distribution(component)
            || anatomy().kind_of(component).is_some();
        let otherwise = if may_be_any { &self.of_any_component } else { &self.none };
        self.by_component.get(component).unwrap_or(otherwise)
    }
}

struct Builder<'c> {
    catalog: &'c Catalog,
    lost_with: BTreeMap<&'static str, BTreeSet<&'static str>>,
}

impl Builder<'_> {
    /// A path keeps the scope of its first step: a full disk on one node reaches the whole cluster
    /// only through a failure of etcd that was really seen there.
    fn of_cause(&self, cause: &Cause) -> Effects {
        let mut effects = Effects::default();
        for service in &cause.breaks {
            self.lose(&mut effects, service, scope_of(service));
        }
        let near = cause.explains.iter().map(|edge| (edge, Scope::SameNode));
        let far = cause.explains_everywhere.iter().map(|edge| (edge, Scope::Everywhere));
        let (mut edges, mut followed): (Vec<_>, _) = (near.chain(far).collect(), BTreeSet::new());
        while let Some((edge, scope)) = edges.pop() {
            for effect in self.catalog.causes_named(edge) {
                if followed.insert((&effect.id, scope)) {
                    widen(effects.causes.entry(effect.id.clone()).or_insert(scope), scope);
                    effect.breaks.iter().for_each(|lost| self.lose(&mut effects, lost, scope));
                    edges.extend(effect.edges().map(|edge| (edge, scope)));
                }
            }
        }
        // Where the anatomy runs both ways, an edge says which is the cause.
        let explains_it = |other: &Cause| other.edges().any(|edge| *edge == cause.id);
        effects.causes.retain(|id, _| {
            let is_by_edge = followed.iter().any(|(effect, _)| *effect == id);
            is_by_edge || *id != cause.id && !self.catalog.cause(id).is_some_and(explains_it)
        });
        effects
    }

    /// Adds the loss of `service` and of the services that name it as a need. A component that
    /// needs it may go on for long, so what that provides is lost only once it is seen to fail.
    fn lose_directly(&self, effects: &mut Effects, service: &'static str) {
        effects.services.insert(service, Scope::SameNode);
        let causes = self.catalog.causes().iter();
        let causes = causes.filter(|cause| cause.missing.as_deref() == Some(service));
        effects.causes.extend(causes.map(|cause| (cause.id.clone(), Scope::SameNode)));
        for (name, other) in &anatomy().services {
            if other.needs.iter().any(|need| need == service) {
                self.lose_directly(effects, name);
            }
        }
    }

    /// Adds the loss of `service` and of all that needs it, and the causes that show those losses.
    fn lose(&self, effects: &mut Effects, service: &str, scope: Scope) {
        let Some(lost) = self.lost_with.get(service) else { return };
        for service in lost {
            widen(effects.services.entry(service).or_insert(scope), scope);
        }
        let shows_loss =
            |cause: &&Cause| cause.missing.as_deref().is_some_and(|s| lost.contains(s));
        for cause in self.catalog.causes().iter().filter(shows_loss) {
            widen(effects.causes.entry(cause.id.clone()).or_insert(scope), scope);
        }
    }
}

fn scope_of(service: &str) -> Scope {
    if anatomy().quorum_of(service).is_some() { Scope::Everywhere } else { Scope::SameNode }
}

fn widen(known: &mut Scope, scope: Scope) {
    *known = scope.max(*known);
}
