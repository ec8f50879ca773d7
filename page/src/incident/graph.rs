//! The causal graph. Each symptom has one edge, so it is a tree, which nested lists draw.

use firstfault_catalog::list;
use firstfault_model::{Incident, Symptom};
use maud::{Markup, html};

use super::hue;
use crate::words::counted;

/// With more levels than this, the tree runs down the page and not across it.
const MOST_COLUMNS: usize = 4;
const NODES_NAMED: usize = 2;

#[derive(Debug)]
struct Branch<'a> {
    symptom: &'a Symptom,
    explains: Vec<Branch<'a>>,
}

pub(super) fn section(incident: &Incident) -> Markup {
    let Incident { cause, title, count, symptoms, .. } = incident;
    let tree = tree(incident);
    html! {
        @if !symptoms.is_empty() {
            section data-key="graph" {
                h2 { "What it explains" small { "Each failure follows from the one before it" } }
                ul .card.graph.across[depth(&tree) < MOST_COLUMNS] {
                    li {
                        (vertex("hue-root", cause, title, &[], *count))
                        (branches(incident, &tree))
                    }
                }
            }
        }
    }
}

/// Every symptom once. One whose edge leads nowhere, or in a circle, hangs from the root.
fn tree(incident: &Incident) -> Vec<Branch<'_>> {
    let mut unplaced: Vec<_> = incident.symptoms.iter().collect();
    let mut tree = explained_by(&incident.cause, &mut unplaced);
    while !unplaced.is_empty() {
        let symptom = unplaced.remove(0);
        tree.push(Branch { symptom, explains: explained_by(&symptom.cause, &mut unplaced) });
    }
    tree
}

fn explained_by<'a>(cause: &str, unplaced: &mut Vec<&'a Symptom>) -> Vec<Branch<'a>> {
    let direct: Vec<_> = unplaced.extract_if(.., |symptom| symptom.explained_by == cause).collect();
    let branch = |symptom| Branch { symptom, explains: explained_by(&symptom.cause, unplaced) };
    direct.into_iter().map(branch).collect()
}

fn depth(branches: &[Branch<'_>]) -> usize {
    branches.iter().map(|branch| 1 + depth(&branch.explains)).max().unwrap_or(0)
}

fn branches(incident: &Incident, level: &[Branch<'_>]) -> Markup {
    html! {
        @if !level.is_empty() {
            ul {
                @for Branch { symptom, explains } in level {
                    @let Symptom { cause, title, nodes, count, .. } = symptom;
                    li {
                        (vertex(&hue(incident, cause), cause, title, nodes, *count))
                        (branches(incident, explains))
                    }
                }
            }
        }
    }
}

fn vertex(hue: &str, cause: &str, title: &str, nodes: &[String], count: u64) -> Markup {
    html! {
        div class={ "vertex " (hue) } {
            code .keyed { (cause) }
            p { (title) }
            small title=(list(nodes, 40)) {
                (counted(count, "time"))
                @match nodes.len() {
                    0 => {}
                    1..=NODES_NAMED => { " on " (list(nodes, NODES_NAMED)) }
                    many => { " on " (counted(many, "node")) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(edges: &[(&str, &str)]) -> String {
        fn draw(level: &[Branch<'_>]) -> String {
            level.iter().map(|it| format!("({}{})", it.symptom.cause, draw(&it.explains))).collect()
        }
        let symptoms = edges.iter().map(|&(by, cause)| Symptom {
            cause: cause.into(),
            explained_by: by.into(),
            ..Symptom::default()
        });
        draw(&tree(&Incident {
            cause: "r".into(),
            symptoms: symptoms.collect(),
            ..Incident::default()
        }))
    }

    #[test]
    fn symptoms_hang_from_what_explains_them_in_any_order() {
        assert_eq!(drawn(&[("a", "b"), ("r", "a"), ("r", "c")]), "(a(b))(c)");
    }

    #[test]
    fn a_circle_or_a_dangling_edge_loses_no_symptom() {
        assert_eq!(drawn(&[("a", "b"), ("b", "a"), ("gone", "c")]), "(b(a))(c)");
    }
}
