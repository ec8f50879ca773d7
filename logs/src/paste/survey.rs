//! A first look at the beginning of a file, for what no single line can show.

use std::collections::{BTreeMap, BTreeSet};

use super::wrap::{NARROWEST, begin_alike, is_table_row};
use super::{Line, colour};
use crate::format::container::Chunk;
use crate::format::header::Header;
use crate::format::journal::Fields;
use crate::format::{Entry, envelope, event_row, tool};
use crate::scan::Scan;
use crate::time::{Clues, Stamp, When};

/// How the text was laid out on someone's screen.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// The length of the longest line that could have been wrapped between words.
    pub(super) longest: usize,
    /// Where a terminal broke the lines, if one did.
    pub(super) edge: Option<Edge>,
    /// How much white space was added to the end of every line.
    pub(crate) padding: usize,
    /// The nodes that whole envelopes name.
    nodes: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Edge {
    pub(super) column: usize,
    /// The column at which the rest of a broken line begins.
    pub(super) margin: usize,
}

impl Layout {
    /// The node that `fragment` is the end of, in a line whose beginning was not copied.
    pub(crate) fn whole_node<'a>(&'a self, fragment: &'a str) -> &'a str {
        if fragment.is_empty() || self.nodes.contains(fragment) {
            return fragment;
        }
        self.nodes.iter().find(|node| node.ends_with(fragment)).map_or(fragment, String::as_str)
    }
}

/// Learns the layout of `head`, and adds what it says about time to `clues`.
pub(crate) fn survey(head: &[u8], clues: &mut Clues) -> Layout {
    let head = String::from_utf8_lossy(head);
    let mut buffer = String::new();
    let plain: Vec<String> =
        head.split(['\n', '\r']).map(|raw| colour::plain(raw, &mut buffer).to_owned()).collect();
    let lines: Vec<Line<'_>> =
        plain.iter().map(|raw| Line::new(raw)).filter(|line| !line.text.is_empty()).collect();

    let mut nodes = BTreeSet::new();
    let is_first: Vec<bool> = lines.iter().map(|line| note(line.text, clues, &mut nodes)).collect();
    // A word too long for the window, such as a URL, says nothing about the window's width.
    let breakable = lines.iter().filter(|line| line.text.split(' ').all(|word| word.len() < 80));
    Layout {
        longest: breakable.map(Line::length).max().unwrap_or(0),
        edge: edge(&lines, &is_first),
        padding: lines.iter().map(|line| line.trailing.len()).min().unwrap_or(0),
        nodes,
    }
}

/// Notes the times and the node in `line`, and says whether it surely begins a record.
fn note(line: &str, clues: &mut Clues, nodes: &mut BTreeSet<String>) -> bool {
    let (mut fields, mut buffer) = (Fields::default(), String::new());
    let chunk = Chunk::cri(line).or_else(|| Chunk::docker(line, &mut buffer));
    let entry = match chunk {
        Some(chunk) => Some(Entry { when: chunk.when, message: chunk.text, ..Entry::default() }),
        None if fields.read_json(line) => Some(fields.entry()),
        None => envelope::open(line),
    };
    let Entry { when, node, message, .. } =
        entry.unwrap_or(Entry { message: line, ..Entry::default() });
    if when != When::Unstated && !node.is_empty() {
        nodes.insert(node.to_owned());
    }
    let header = Header::of(message);
    clues.note(node, when, header.map_or(When::Unstated, |header| header.when));
    let after = |phrase: &str| message.split_once(phrase).map(|(_, rest)| Scan(rest));
    if tool::is_status(line) {
        let mentions = [" since ", " begin at ", " begins at ", " end at ", " ends at "];
        let stamps = mentions.iter().filter_map(|phrase| Stamp::systemd(&mut after(phrase)?));
        stamps.for_each(|stamp| clues.note_mention(stamp));
    } else if let Some(stamp) = after("current time ").and_then(|mut scan| Stamp::iso(&mut scan)) {
        // Go says so when a certificate has expired.
        clues.note(node, when, When::Written(stamp));
    }
    entry.is_some()
        || header.is_some()
        || tool::is_kubeadm(line)
        || event_row::parse(line).is_some()
}

/// The column at which most of the lines end that have a possible continuation after them.
fn edge(lines: &[Line<'_>], is_first: &[bool]) -> Option<Edge> {
    let end = |line: &Line<'_>| line.indent + line.length();
    // Sets, so that repeating the paste changes nothing.
    let mut broken: BTreeMap<usize, BTreeSet<(&str, usize)>> = BTreeMap::new();
    for (pair, is_first) in lines.windows(2).zip(is_first.windows(2)) {
        let (line, next) = (&pair[0], &pair[1]);
        let is_text = is_first[0] || !is_table_row(line.text) && !begin_alike(line.text, next.text);
        if is_text && !is_first[1] && line.length() >= NARROWEST {
            broken.entry(end(line)).or_default().insert((line.text, next.indent));
        }
    }
    let count = |columns: std::ops::RangeInclusive<usize>| -> usize {
        broken.range(columns).map(|(_, lines)| lines.len()).sum()
    };
    let (&column, full) = broken
        .iter()
        .max_by_key(|(column, _)| count(**column - 1..=**column) + count(**column..=**column))?;
    let at_edge = count(column - 1..=column);
    let wider: BTreeSet<_> =
        lines.iter().filter(|line| end(line) > column).map(|l| l.text).collect();
    let is_sharp = at_edge * 10 >= count(column - 12..=column) * 7 && wider.len() * 4 <= at_edge;
    let margin = full.iter().map(|(_, indent)| *indent).min()?;
    (at_edge >= 2 && is_sharp).then_some(Edge { column, margin })
}
