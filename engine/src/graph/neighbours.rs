//! Finds the few faults that are near enough to another, in place and time, to explain it.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_catalog::{Effects, Scope};

use super::explains::{LEAD, LINGER};
use crate::episode::Context;
use crate::fault::Fault;
use crate::index::Periods;

/// The faults that can explain others, by their indexes. It may find too many, never too few.
#[derive(Default)]
pub(super) struct Neighbours<'m> {
    by_node: BTreeMap<&'m str, Periods>,
    /// Those that explain only their own family, by node and family.
    confined: BTreeMap<(&'m str, &'m str), Periods>,
    /// Those that can reach beyond their own nodes.
    far_reaching: Periods,
    all: Periods,
}

impl<'m> Neighbours<'m> {
    pub(super) fn new(context: Context<'m>, faults: &[Fault<'m>]) -> Self {
        let mut neighbours = Self::default();
        for (index, fault) in faults.iter().enumerate().filter(|(_, fault)| !fault.is_hint) {
            let is_confined = fault.weight.is_tenants && fault.is_in_whole_logs;
            if is_confined && !explains_anything(context, fault) {
                continue;
            }
            let add = |periods: &mut Periods| {
                periods.insert(fault.seen.first - LEAD, fault.until + LINGER, index)
            };
            add(&mut neighbours.all);
            if reaches_far(context, fault) {
                add(&mut neighbours.far_reaching);
                continue;
            }
            for node in fault.witnesses.union(&fault.blame.nodes) {
                add(match is_confined {
                    true => neighbours.confined.entry((node, fault.cause.family())).or_default(),
                    false => neighbours.by_node.entry(node).or_default(),
                });
            }
        }
        neighbours
    }

    /// Those that may explain all of `effect`, in order.
    pub(super) fn of(&self, effect: &Fault<'m>) -> BTreeSet<usize> {
        let is_unplaced = effect.blame.is_on_unnamed_client
            || effect.blame.nodes.contains("")
            || !effect.is_in_whole_logs;
        match effect.blame.nodes.first().filter(|_| !is_unplaced) {
            Some(node) => self.on(node, effect).collect(),
            None => self.all.overlapping(effect.seen.first, effect.until).collect(),
        }
    }

    /// Those that may explain what `node` shows of `effect`.
    pub(super) fn on(&self, node: &'m str, effect: &Fault<'m>) -> impl Iterator<Item = usize> {
        let confined = self.confined.get(&(node, effect.cause.family()));
        let periods =
            self.by_node.get(node).into_iter().chain(confined).chain([&self.far_reaching]);
        periods.flat_map(|periods| periods.overlapping(effect.seen.first, effect.until))
    }
}

fn explains_anything(context: Context<'_>, fault: &Fault<'_>) -> bool {
    fault.cause.traits.about_images
        || !context.catalog.effects().of_cause(&fault.cause.id).causes.is_empty()
}

fn reaches_far(context: Context<'_>, fault: &Fault<'_>) -> bool {
    let table = context.catalog.effects();
    let is_wide =
        |effects: &Effects| effects.causes.values().any(|scope| *scope == Scope::Everywhere);
    !fault.is_in_whole_logs
        || fault.witnesses.contains("")
        || fault.cuts().next().is_some()
        || fault.blame.is_on_server
        || fault.blame.is_on_unnamed_client
        || fault.cause.traits.service.is_some()
        || is_wide(table.of_cause(&fault.cause.id))
        || fault.stopped.iter().any(|component| is_wide(table.of_loss(component)))
}
