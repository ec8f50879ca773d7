//! Rows of the event tables in `kubectl describe` and `kubectl get events`.

use firstfault_model::Level;

use super::Entry;
use crate::scan::Scan;

/// Reads a row in any of the layouts that kubectl has had. The message is the whole row, since
/// the reason and the object are worth as much as the text. Ages give no time.
pub(crate) fn parse(row: &str) -> Option<Entry<'_>> {
    let mut scan = Scan(row);
    let mut ahead = scan;
    let (first, second) = (ahead.word(), ahead.word());
    if level(first).is_none() && !is_age(first) && !is_age(second) {
        return None;
    }
    let mut entry = Entry { message: row, ..Entry::default() };
    // The oldest layouts name the sender before the type, and may have no type.
    for _ in 0..12 {
        let word = scan.word();
        if let Some(level) = level(word) {
            let reason = scan.word();
            reason.starts_with(|c: char| c.is_ascii_uppercase()).then_some(())?;
            let is_laid_out = after_reason(scan, &mut entry);
            return (is_laid_out || word != first || row.contains('\t'))
                .then_some(Entry { level, ..entry });
        }
        if let Some(program) = word.strip_prefix('{')
            && let Some(node) = scan.attempt(|scan| scan.word().strip_suffix('}'))
        {
            (entry.program, entry.node) = (program, node);
        } else if word == "kubelet," {
            (entry.program, entry.node) = ("kubelet", scan.word());
        }
    }
    (!entry.program.is_empty()).then_some(entry)
}

/// Reads `5m (x3 over 9m)  kubelet, node-1` or `node/node-1  kubelet, node-1`.
fn after_reason<'a>(mut scan: Scan<'a>, entry: &mut Entry<'a>) -> bool {
    let word = scan.word();
    let has_age = is_age(word);
    if has_age && scan.eat("(x") {
        scan.run(|byte| byte != b')');
        scan.word();
    }
    if let Some(node) = word.strip_prefix("node/").or_else(|| word.strip_prefix("Node/")) {
        entry.node = node;
    }
    scan.attempt(|scan| scan.word().starts_with("spec.").then_some(()));
    let from = scan.word();
    if entry.program.is_empty() && from.starts_with(|c: char| c.is_ascii_lowercase()) {
        match from.strip_suffix(',') {
            Some(program) if has_age || program == "kubelet" => {
                (entry.program, entry.node) = (program, scan.word());
            }
            None if has_age || from == "kubelet" => entry.program = from,
            _ => {}
        }
    }
    has_age || word.contains('/')
}

fn level(kind: &str) -> Option<Level> {
    match kind {
        "Normal" => Some(Level::Info),
        // Events have no graver type.
        "Warning" => Some(Level::Error),
        _ => None,
    }
}

/// `45s`, `2m32s`, `3d4h`.
pub(crate) fn is_age(word: &str) -> bool {
    let is_unit = |byte: u8| b"smhdy".contains(&byte);
    let is_duration = word.starts_with(|c: char| c.is_ascii_digit())
        && word.bytes().next_back().is_some_and(is_unit)
        && word.bytes().all(|byte| byte.is_ascii_digit() || is_unit(byte));
    is_duration || word == "<unknown>" || word == "<invalid>"
}
