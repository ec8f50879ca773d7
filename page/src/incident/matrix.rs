//! Nodes against endpoints: is it this node, this address, or all of them?

use std::collections::{BTreeMap, BTreeSet};

use firstfault_model::{Incident, Reach};
use maud::{Markup, html};

use crate::words::counted;

/// Past this, nodes that fare alike share a row.
const MOST_ROWS: usize = 8;

/// Whether each endpoint that was dialled could be reached.
type Outcomes<'a> = BTreeMap<&'a str, bool>;

pub(super) fn section(incident: &Incident) -> Markup {
    let pairs = &incident.reachability;
    let endpoints: BTreeSet<_> = pairs.iter().map(|pair| pair.endpoint.as_str()).collect();
    let rows = rows(pairs);
    let drawn: usize = rows.iter().map(|(_, nodes)| nodes.len()).sum();
    let is_sample = drawn > MOST_ROWS && drawn < incident.nodes.len();
    html! {
        @if !pairs.is_empty() {
            section data-key="matrix" {
                h2 {
                    "Who can reach what"
                    @if is_sample { small { "A sample of " (drawn) " nodes" } }
                }
                .card.matrix tabindex="0" role="group" aria-label="Who can reach what" {
                    table {
                        thead {
                            tr {
                                td {} @for endpoint in &endpoints { th scope="col" { (endpoint) } }
                            }
                        }
                        tbody {
                            @for (outcomes, nodes) in &rows {
                                tr {
                                    th scope="row" title=(nodes.join(", ")) { (label(nodes)) }
                                    @for endpoint in &endpoints {
                                        (cell(outcomes.get(endpoint).copied()))
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn label(nodes: &[&str]) -> Markup {
    html! {
        @match nodes {
            [first, _, ..] => { (counted(nodes.len(), "node")) small { "such as " (first) } }
            _ => (nodes.concat()),
        }
    }
}

fn cell(reachable: Option<bool>) -> Markup {
    html! {
        @match reachable {
            Some(true) => td .good { "✓ reaches" },
            Some(false) => td .critical { "✕ fails" },
            None => td .muted { "not seen" },
        }
    }
}

fn rows(pairs: &[Reach]) -> Vec<(Outcomes<'_>, Vec<&str>)> {
    let mut by_node: BTreeMap<&str, Outcomes<'_>> = BTreeMap::new();
    for Reach { endpoint, node, reachable } in pairs {
        by_node.entry(node).or_default().insert(endpoint, *reachable);
    }
    if by_node.len() <= MOST_ROWS {
        return by_node.into_iter().map(|(node, outcomes)| (outcomes, vec![node])).collect();
    }
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (node, outcomes) in by_node {
        alike.entry(outcomes).or_default().push(node);
    }
    Vec::from_iter(alike)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn among_many_nodes_the_odd_one_keeps_its_own_row() {
        let pair = |n| Reach { endpoint: "a:1".into(), node: format!("n{n}"), reachable: n != 7 };
        let pairs: Vec<_> = (0..50).map(pair).collect();
        let rows = rows(&pairs);
        assert_eq!((rows.len(), &rows[0].1, rows[1].1.len()), (2, &vec!["n7"], 49));
    }
}
