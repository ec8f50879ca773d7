//! Names the client behind most of the requests that were slow or refused.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_catalog::{list, signal};

use crate::fault::{Fault, is_about_shared_service};
use crate::memory::Memory;
use crate::time::{MINUTE, Times};

/// In a whole log, fewer requests than this show nothing.
const FEWEST_REQUESTS: u64 = 5;
const ADDRESSES_NAMED: usize = 3;

/// A sentence, if the cause of `root` can come from load and one kind of request stands out.
pub(super) fn finding(memory: &Memory, root: &Fault<'_>) -> Option<String> {
    if !root.cause.names_clients {
        return None;
    }
    let named = heaviest(memory, root, signal::SLOW_REQUEST);
    let named = named.map(|it| format!("{it} A client chooses the name that it gives."));
    named.or_else(|| heaviest(memory, root, signal::TIMED_OUT_REQUEST))
}

fn heaviest(memory: &Memory, root: &Fault<'_>, name: &str) -> Option<String> {
    let meanwhile = |times: &Times| -> u64 {
        let stretches = times.stretches().iter();
        let during =
            stretches.filter(|it| it.overlaps(root.seen.first - MINUTE, root.seen.last + MINUTE));
        during.fold(0, |sum, stretch| sum.saturating_add(stretch.count))
    };
    let (mut requests, mut all) = (BTreeMap::<_, (u64, BTreeSet<&str>)>::new(), 0_u64);
    for (subject, mark) in memory.marks.by_subject(name) {
        let is_anywhere = is_about_shared_service(root.cause);
        let on_nodes = mark.by_node.iter().filter(|(node, _)| is_anywhere || root.is_seen_on(node));
        let count = on_nodes.fold(0_u64, |sum, (_, times)| sum.saturating_add(meanwhile(times)));
        let (request, address) =
            subject.split_once(signal::BEFORE_ADDRESS).unwrap_or((subject, ""));
        let (total, addresses) = requests.entry(request).or_default();
        (*total, all) = (total.saturating_add(count), all.saturating_add(count));
        addresses.extend(Some(address).filter(|it| count > 0 && !it.is_empty()));
    }
    let fewest = if root.is_in_whole_logs { FEWEST_REQUESTS } else { 1 };
    let (request, (count, addresses)) =
        requests.into_iter().find(|(_, (count, _))| *count > all / 2 && *count >= fewest)?;
    let from = match addresses.len() {
        0 => String::new(),
        _ => format!(" at {}", list(&Vec::from_iter(addresses), ADDRESSES_NAMED)),
    };
    Some(format!("Most slow or refused requests ({count} of {all}) are {request}{from}."))
}
