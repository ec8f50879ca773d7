//! When each node showed each failure, and what was changed on it before.

use std::collections::BTreeMap;

use firstfault_model::{Change, Incident, Span};
use jiff::Timestamp;
use maud::{Markup, html};

use super::hue;
use crate::words::{clock, counted, node_name};

const ROWS_SHOWN: usize = 10;
const LANE_PIXELS: usize = 9;
const MOST_TICKS: i64 = 5;
/// The seconds that may lie between ticks.
const STEPS: [i64; 14] = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1_800, 3_600, 7_200, 21_600, 43_200];
const DAY: i64 = 86_400;

#[derive(Default)]
struct Row<'a> {
    spans: Vec<&'a Span>,
    changes: Vec<(Timestamp, &'a str)>,
}

/// The stretch of time that is drawn, in seconds.
struct Axis {
    start: f64,
    end: f64,
}

pub(super) fn section(incident: &Incident) -> Markup {
    let axis = Axis::around(incident);
    html! {
        @if axis.is_some() || !incident.changes.is_empty() {
            section data-key="timeline" {
                h2 { "Timeline" small { "Times are UTC" } }
                .card.timeline {
                    @if let Some(axis) = &axis { (chart(incident, axis)) }
                    @if !incident.changes.is_empty() {
                        h3 { "Changed just before" }
                        ul .changes { @for it in &incident.changes { (change(it)) } }
                    }
                }
            }
        }
    }
}

fn chart(incident: &Incident, axis: &Axis) -> Markup {
    let rows = rows(incident);
    let (first, others) = rows.split_at(rows.len().min(ROWS_SHOWN));
    let draw = |rows: &[(&str, Row<'_>)]| {
        html! {
            @for (node, row) in rows {
                .track { span title=(node) { (node_name(node)) } (lanes(incident, axis, row)) }
            }
        }
    };
    let is_drawn = |cause: &&String| incident.timeline.iter().any(|span| span.cause == **cause);
    html! {
        .track.axis aria-hidden="true" {
            span {}
            svg height="18" {
                @for (tick, label) in axis.ticks() { text x=(axis.at(tick)) y="12" { (label) } }
            }
        }
        (draw(first))
        @if !others.is_empty() {
            details {
                summary {
                    (counted(others.len(), "more node"))
                    @if rows.len() < incident.nodes.len() { ", a sample of the rest" }
                }
                (draw(others))
            }
        }
        p .legend {
            @for cause in causes(incident).filter(is_drawn) {
                code class={ "keyed " (hue(incident, cause)) } { (cause) }
            }
        }
    }
}

fn causes(incident: &Incident) -> impl Iterator<Item = &String> {
    std::iter::once(&incident.cause).chain(incident.symptoms.iter().map(|it| &it.cause))
}

/// The nodes with changes first, then those that showed a failure earliest.
fn rows(incident: &Incident) -> Vec<(&str, Row<'_>)> {
    let mut rows: BTreeMap<&str, Row<'_>> = BTreeMap::new();
    for span in &incident.timeline {
        rows.entry(&span.node).or_default().spans.push(span);
    }
    for Change { time, node, text, .. } in &incident.changes {
        if let Some(time) = time {
            rows.entry(node).or_default().changes.push((*time, text));
        }
    }
    let mut rows = Vec::from_iter(rows);
    if rows.len() > ROWS_SHOWN {
        rows.sort_by_key(|(_, row)| {
            (row.changes.is_empty(), row.spans.iter().map(|span| span.first.as_second()).min())
        });
    }
    rows
}

/// One node's picture, with a lane for each cause. It is SVG because no style may be inline.
fn lanes(incident: &Incident, axis: &Axis, row: &Row<'_>) -> Markup {
    let shows = |cause: &&String| row.spans.iter().any(|span| span.cause == **cause);
    let causes: Vec<_> = causes(incident).filter(shows).collect();
    let height = (causes.len().max(1) + 1) * LANE_PIXELS + 6;
    let lane = |span: &Span| causes.iter().take_while(|cause| ***cause != span.cause).count();
    let words = |Span { cause, first, last, .. }: &Span| {
        format!("{cause}, {} to {}", first.strftime("%T"), last.strftime("%T"))
    };
    let label = row.spans.iter().map(|span| words(span)).collect::<Vec<_>>().join("; ");
    html! {
        svg height=(height) role="img" aria-label=(label) {
            @for (tick, _) in axis.ticks() {
                line .grid x1=(axis.at(tick)) x2=(axis.at(tick)) y2="100%" {}
            }
            @for span in &row.spans {
                @let y = (lane(span) + 1) * LANE_PIXELS + 3;
                line class={ "span " (hue(incident, &span.cause)) }
                    x1=(axis.at(span.first)) x2=(axis.at(span.last)) y1=(y) y2=(y) {
                        title { (words(span)) }
                    }
            }
            @for (time, text) in &row.changes {
                svg .change x=(axis.at(*time)) y="50%" {
                    path d="M0-6 6 0 0 6-6 0z" { title { (time.strftime("%T ")) (text) } }
                }
            }
        }
    }
}

fn change(change: &Change) -> Markup {
    html! {
        li {
            @if let Some(time) = change.time { (clock(time)) }
            b { (node_name(&change.node)) }
            span { (change.text) }
        }
    }
}

impl Axis {
    fn around(incident: &Incident) -> Option<Self> {
        let spans = incident.timeline.iter().flat_map(|span| [span.first, span.last]);
        let times = spans.chain(incident.changes.iter().filter_map(|change| change.time));
        let (start, end) = (seconds(times.clone().min()?), seconds(times.max()?));
        // The margin holds the ends of the marks, and gives a single instant some width.
        let margin = ((end - start) * 0.04).max(2.0);
        Some(Self { start: start - margin, end: end + margin })
    }

    fn at(&self, time: Timestamp) -> String {
        format!("{:.2}%", (seconds(time) - self.start) / (self.end - self.start) * 100.0)
    }

    /// Round times, with their labels.
    fn ticks(&self) -> impl Iterator<Item = (Timestamp, String)> {
        let least = (self.end - self.start) as i64 / MOST_TICKS + 1;
        let step = STEPS.into_iter().find(|step| *step >= least).unwrap_or((least / DAY + 1) * DAY);
        let format = match step {
            ..60 => "%T",
            60..21_600 => "%R",
            21_600..DAY => "%a %R",
            _ => "%b %-d",
        };
        let numbers = (self.start as i64).div_euclid(step) + 1..=(self.end as i64).div_euclid(step);
        numbers
            .filter_map(move |number| Timestamp::from_second(number * step).ok())
            .map(move |tick| (tick, tick.strftime(format).to_string()))
    }
}

fn seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stretch_of_time_gets_a_few_ticks() {
        for power in 2..36 {
            let axis = Axis { start: 1e9, end: 1e9 + f64::from(power).exp2() };
            let ticks = axis.ticks().count() as i64;
            assert!((1..=MOST_TICKS).contains(&ticks), "{ticks} ticks in 2^{power} s");
        }
    }

    #[test]
    fn ticks_fall_on_round_times() {
        let labels: Vec<_> = Axis { start: 70.0, end: 1_000.0 }.ticks().map(|it| it.1).collect();
        assert_eq!(labels, ["00:05", "00:10", "00:15"]);
    }
}
