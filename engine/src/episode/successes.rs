//! Finds the successes that would end a track's episodes.

use firstfault_catalog::{Cause, Recovery, registry_of_image, signal};
use firstfault_model::Entity;

use super::{Context, LONGEST_DIAL, SETTLE, vouching};
use crate::memory::{Key, MANY_IMAGES, Node};
use crate::time::{Millis, Times, seconds};

/// When one kind of success was seen, and how long it must then go uncontradicted.
#[derive(Clone, Copy)]
pub(super) struct Success<'a> {
    pub(super) times: &'a Times,
    pub(super) settle: Millis,
    /// Whether that much must be seen to pass, or the end of the input is as good.
    pub(super) must_wait: bool,
    /// How long clients may go on failing after it, before they try again.
    pub(super) straggle: Millis,
    /// The silence since the last failure that it needs in any case.
    silence: Option<Millis>,
    origin: Origin,
}

/// Where a success was seen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    OwnNode,
    /// Anywhere, and the fault is another machine's, so its recovery is this node's too.
    SameFault,
    /// Anywhere, and this node may be failing for a reason of its own.
    Hearsay,
}

impl Success<'_> {
    /// When the node will have been silent for long enough, after a fault whose `last` two
    /// sightings were `gap` apart. Another node's word is worth nothing while this one is blind.
    pub(super) fn silent_at(&self, last: Millis, gap: Millis, blind_until: Millis) -> Millis {
        let silence = self.silence.unwrap_or(0);
        match self.origin {
            Origin::OwnNode => last + silence,
            Origin::SameFault => (last + silence).max(blind_until + self.settle),
            Origin::Hearsay => {
                (last + silence.max(gap + gap / 2)).max(blind_until + self.settle.max(silence))
            }
        }
    }
}

pub(super) fn successes<'a>(
    context: Context<'a>,
    cause: &Cause,
    node: &Node,
    key: &Key,
) -> Vec<Success<'a>> {
    let mut successes = Vec::new();
    // A check says so by the cause's own name when the node's state no longer shows it.
    let cleared = (!key.attributes.lingers).then_some((cause.id.as_str(), ""));
    let recoveries = cause.recoveries().flat_map(|recovery| marks_for(recovery, key));
    for (name, subject) in recoveries.chain(cleared) {
        let Some(mark) = context.memory.marks.get(name, subject) else { continue };
        let meaning = context.catalog.success(name);
        let stated = meaning.and_then(|meaning| meaning.settle).map(seconds);
        let anywhere = Success {
            times: &mark.anywhere,
            settle: stated.unwrap_or(SETTLE),
            must_wait: !context.is_final,
            straggle: meaning.map_or(0, |meaning| seconds(meaning.straggle)),
            silence: stated,
            origin: Origin::SameFault,
        };
        successes.extend(mark.by_node.get(&node.name).map(|times| Success {
            times,
            origin: Origin::OwnNode,
            ..anywhere
        }));
        if counts_anywhere(context, cause, key, name) {
            successes.push(match key.attributes.entity {
                Entity::Endpoint(_) | Entity::Client(_) => anywhere,
                Entity::Path(_) => Success {
                    origin: Origin::Hearsay,
                    silence: stated.max(Some(LONGEST_DIAL)),
                    ..anywhere
                },
                _ => Success { origin: Origin::Hearsay, ..anywhere },
            });
        }
    }
    successes
}

/// The successes, by name and subject, that matter to a track whichever node sees them.
pub(crate) fn watched_successes<'a>(
    context: Context<'a>,
    cause: &'a Cause,
    key: &'a Key,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let ending = cause.recoveries().flat_map(|recovery| marks_for(recovery, key));
    let ending = ending.filter(move |(name, _)| counts_anywhere(context, cause, key, name));
    ending.chain(vouching::vouchers(cause, key))
}

fn counts_anywhere(context: Context<'_>, cause: &Cause, key: &Key, success: &str) -> bool {
    match &key.attributes.entity {
        // The client that a server complains of recovers on its own node.
        Entity::Client(_) => true,
        entity => {
            context.catalog.success(success).is_some_and(|meaning| meaning.anywhere)
                && (entity.target().is_some() || !cause.traits.per_node)
        }
    }
}

/// The names and subjects of the marks that `recovery` stands for, for one track.
fn marks_for<'a>(recovery: Recovery<'a>, key: &'a Key) -> Vec<(&'a str, &'a str)> {
    let subject = key.subject.as_str();
    let image = key.attributes.image.as_ref().map(|image| image.reference.as_str());
    match recovery {
        Recovery::ComponentUp => Vec::new(),
        Recovery::Reachable => {
            let dialled = key.address().unwrap_or(subject);
            vec![(signal::CONNECTED, dialled), (signal::PROBED, dialled)]
        }
        Recovery::SameImagePulled => {
            let image = image.unwrap_or(subject);
            // Where images were folded together, a pull of any from their registry must do.
            vec![(signal::IMAGE_PULLED, image.strip_suffix(MANY_IMAGES).unwrap_or(image))]
        }
        Recovery::RegistryPulledFrom => {
            vec![(signal::IMAGE_PULLED, image.map_or(subject, registry_of_image))]
        }
        Recovery::Success(name) => vec![(name, ""), (name, subject)],
    }
}
