//! What each cause can lead to: by the anatomy, and by the few edges that it cannot give.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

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
    pub causes: BTreeMap<Arc<str>, Scope>,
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
    explained: BTreeSet<Arc<str>>,
    generic: Vec<String>,
    none: Effects,
}

impl EffectTable {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        let builder = Builder::new(catalog);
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
        table.explained.extend(all.flat_map(|effects| effects.causes.keys()).cloned());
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
    /// The causes that show the loss of each service.
    shown_by: BTreeMap<&'c str, Vec<Arc<str>>>,
    /// The causes that have an edge to each cause.
    explained_by: BTreeMap<&'c str, Vec<&'c str>>,
}

impl<'c> Builder<'c> {
    fn new(catalog: &'c Catalog) -> Self {
        let services = anatomy().services.keys();
        let lost_with = services.map(|name| (name.as_str(), anatomy().lost_with(name))).collect();
        let mut shown_by = BTreeMap::<_, Vec<_>>::new();
        let mut explained_by = BTreeMap::<_, Vec<_>>::new();
        for cause in catalog.causes() {
            if let Some(service) = cause.missing.as_deref() {
                shown_by.entry(service).or_default().push(cause.id.as_str().into());
            }
            for edge in cause.edges() {
                explained_by.entry(edge.as_str()).or_default().push(cause.id.as_str());
            }
        }
        Self { catalog, lost_with, shown_by, explained_by }
    }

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
                    widen(effects.causes.entry(effect.id.as_str().into()).or_insert(scope), scope);
                    effect.breaks.iter().for_each(|lost| self.lose(&mut effects, lost, scope));
                    edges.extend(effect.edges().map(|edge| (edge, scope)));
                }
            }
        }
        // Where the anatomy runs both ways, an edge says which is the cause.
        let its_causes = self.explained_by.get(cause.id.as_str()).map_or(&[][..], Vec::as_slice);
        effects.causes.retain(|id, _| {
            let is_by_edge = || followed.iter().any(|(effect, _)| **effect == **id);
            **id != cause.id && !its_causes.contains(&&**id) || is_by_edge()
        });
        effects
    }

    /// Adds the loss of `service` and of the services that name it as a need. A component that
    /// needs it may go on for long, so what that provides is lost only once it is seen to fail.
    fn lose_directly(&self, effects: &mut Effects, service: &'static str) {
        self.add_loss(effects, service, Scope::SameNode);
        for (name, other) in &anatomy().services {
            if other.needs.iter().any(|need| need == service) {
                self.lose_directly(effects, name);
            }
        }
    }

    /// Adds the loss of `service` and of all that needs it, and the causes that show those losses.
    fn lose(&self, effects: &mut Effects, service: &str, scope: Scope) {
        for lost in self.lost_with.get(service).into_iter().flatten() {
            self.add_loss(effects, lost, scope);
        }
    }

    fn add_loss(&self, effects: &mut Effects, service: &'static str, scope: Scope) {
        if effects.services.get(service) >= Some(&scope) {
            return;
        }
        effects.services.insert(service, scope);
        for cause in self.shown_by.get(service).into_iter().flatten() {
            widen(effects.causes.entry(Arc::clone(cause)).or_insert(scope), scope);
        }
    }
}

fn scope_of(service: &str) -> Scope {
    if anatomy().quorum_of(service).is_some() { Scope::Everywhere } else { Scope::SameNode }
}

fn widen(known: &mut Scope, scope: Scope) {
    *known = scope.max(*known);
}
