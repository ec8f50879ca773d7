//! The catalog's edges, followed through the causes in between, which may not have been logged.

use std::collections::BTreeMap;

use firstfault_catalog::{Catalog, is_distribution};

use crate::special_cases::ABSENCES;

/// Where a cause can produce another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    SameNode,
    Everywhere,
}

type Reach = BTreeMap<String, Scope>;

#[derive(Debug, Default)]
pub(crate) struct Edges {
    /// By cause.
    effects: BTreeMap<String, Reach>,
    /// By component.
    absences: BTreeMap<&'static str, Reach>,
}

impl Edges {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        let mut edges = Self::default();
        for cause in catalog.causes() {
            let near = cause.explains.iter().map(|edge| (edge.as_str(), Scope::SameNode));
            let far =
                cause.explains_everywhere.iter().map(|edge| (edge.as_str(), Scope::Everywhere));
            edges.effects.insert(cause.id.clone(), follow(catalog, near.chain(far).collect()));
        }
        for (components, scope, effects) in ABSENCES {
            let reach = follow(catalog, effects.iter().map(|effect| (*effect, *scope)).collect());
            edges.absences.extend(components.iter().map(|component| (*component, reach.clone())));
        }
        edges
    }

    /// Where `cause` can produce `effect`.
    pub(crate) fn between(&self, cause: &str, effect: &str) -> Option<Scope> {
        self.effects.get(cause)?.get(effect).copied()
    }

    /// Where the absence of `component` can produce `effect`.
    pub(crate) fn after_loss_of(&self, component: &str, effect: &str) -> Option<Scope> {
        let scope = |reach: &Reach| reach.get(effect).copied();
        match self.absences.get(component) {
            Some(reach) => scope(reach),
            // It may be any of them.
            None if component.is_empty() || is_distribution(component) => {
                self.absences.values().find_map(scope).map(|_| Scope::SameNode)
            }
            None => None,
        }
    }
}

/// All that `direct` edges lead to. A path keeps the scope of its first edge: a full disk on one
/// node reaches the whole cluster only through a failure of etcd that was really seen there.
fn follow<'c>(catalog: &'c Catalog, mut direct: Vec<(&'c str, Scope)>) -> Reach {
    let mut reach = Reach::new();
    while let Some((edge, scope)) = direct.pop() {
        for effect in catalog.causes_named(edge) {
            if reach.get(&effect.id).is_none_or(|known| *known < scope) {
                reach.insert(effect.id.clone(), scope);
                let onward = effect.explains.iter().chain(&effect.explains_everywhere);
                direct.extend(onward.map(|edge| (edge.as_str(), scope)));
            }
        }
    }
    reach
}
