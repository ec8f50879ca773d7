//! Who stopped a component, from sudo's log. Its lines hold a user's own words, so no rule meets them.

use std::sync::LazyLock;

use firstfault_catalog::{component_of, signal};
use jiff::Timestamp;
use memchr::memmem::Finder;

use crate::changes::Change;

const STOPPING_VERBS: [&str; 4] = ["stop", "disable", "mask", "kill"];

/// Whether `message` is worth the look at who logged it.
pub(super) fn may_be_command(message: &[u8]) -> bool {
    static SYSTEMCTL: LazyLock<Finder> = LazyLock::new(|| Finder::new("/systemctl "));
    SYSTEMCTL.find(message).is_some()
}

/// A change for each component that sudo's `message` shows a user to have stopped.
pub(super) fn stops(message: &[u8], time: Timestamp) -> Vec<Change> {
    let message = str::from_utf8(message).unwrap_or_default();
    let Some((user, arguments)) = allowed_systemctl(message) else { return Vec::new() };
    let mut words = arguments.split(' ').filter(|word| !word.starts_with('-'));
    let Some(verb) = words.next().filter(|verb| STOPPING_VERBS.contains(verb)) else {
        return Vec::new();
    };
    let change = |component: &str| Change {
        name: signal::STOP_REQUESTED.to_owned(),
        subject: component.to_owned(),
        time,
        text: format!("{user} ran sudo systemctl {verb} {component}"),
    };
    words.filter_map(component_of).map(change).collect()
}

/// The user and the arguments in `alice : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/systemctl ...`.
fn allowed_systemctl(message: &str) -> Option<(&str, &str)> {
    let (user, details) = message.trim_start().split_once(" : ")?;
    // A refusal has its reason here.
    ["HOST=", "TTY=", "PWD="].iter().find(|first| details.starts_with(**first))?;
    let (program, arguments) = details.split_once(" ; COMMAND=")?.1.split_once(' ')?;
    let is_name = user.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
    (is_name && program.ends_with("/systemctl")).then_some((user, arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(details: &str, command: &str) -> Vec<String> {
        let line = format!("   alice : {details}PWD=/ ; USER=root ; COMMAND=/usr/bin/{command}");
        assert!(may_be_command(line.as_bytes()));
        stops(line.as_bytes(), Timestamp::UNIX_EPOCH).into_iter().map(|it| it.text).collect()
    }

    #[test]
    fn only_an_allowed_stop_of_a_component_counts() {
        let stopped = texts("TTY=pts/0 ; ", "systemctl disable --now nginx kubelet.service");
        assert_eq!(stopped, ["alice ran sudo systemctl disable kubelet"]);
        for (details, command) in [
            ("", "systemctl status kubelet"),
            ("", "echo /systemctl stop kubelet"),
            ("user NOT in sudoers ; TTY=pts/0 ; ", "systemctl stop kubelet"),
        ] {
            assert_eq!(texts(details, command), [""; 0]);
        }
    }
}
