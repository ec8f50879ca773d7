//! Numbers and times for people. Clock times are UTC, like the command line's.

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

/// "12,345".
pub(crate) fn number(value: u64) -> String {
    match value {
        ..1_000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1_000), value % 1_000),
    }
}

/// "1 node", "2 nodes".
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// "45 s", "12 min", "3 h 5 min", "9 days".
pub(crate) fn length(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..3_600 => format!("{} min", seconds / 60),
        seconds @ ..36_000 if seconds / 60 % 60 > 0 => {
            format!("{} h {} min", seconds / 3_600, seconds / 60 % 60)
        }
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => counted(seconds / 86_400, "day"),
    }
}

/// "2026-01-02 03:04:05 UTC".
pub(crate) fn moment(time: Timestamp) -> Markup {
    html! { time datetime=(format!("{time:.0}")) { (time.strftime("%F %T UTC")) } }
}

/// "03:04:05", with the date on hover.
pub(crate) fn clock(time: Timestamp) -> Markup {
    hoverable(time, &time.strftime("%T").to_string())
}

/// "12 min ago" or "in 2 h", with the moment on hover.
pub(crate) fn relative(time: Timestamp, now: Timestamp) -> Markup {
    let words = match now.duration_since(time) {
        age if age.as_secs() < 0 => format!("in {}", length(age.abs())),
        age => format!("{} ago", length(age)),
    };
    hoverable(time, &words)
}

fn hoverable(time: Timestamp, words: &str) -> Markup {
    html! { time datetime=(format!("{time:.0}")) title=(time.strftime("%F %T UTC")) { (words) } }
}

/// A node's name, where a paste may not have given one.
pub(crate) fn node_name(name: &str) -> &str {
    if name.is_empty() { "unnamed node" } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_keep_only_the_precision_that_matters() {
        let lengths = [-5, 119, 120, 3_600, 3_900, 40_000, 200_000];
        assert_eq!(
            lengths.map(|seconds| length(SignedDuration::from_secs(seconds))),
            ["0 s", "119 s", "2 min", "1 h", "1 h 5 min", "11 h", "2 days"]
        );
    }

    #[test]
    fn large_numbers_are_grouped() {
        assert_eq!(counted(1_002_030_u64, "time"), "1,002,030 times");
    }
}
