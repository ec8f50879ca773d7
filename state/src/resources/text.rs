//! Sizes, dates and names as an operator reads them.

use jiff::Timestamp;

/// Such as `1.5 GiB`.
pub(super) fn size(bytes: u64) -> String {
    let units = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    let value = bytes as f64 / 1024_f64.powi(power as i32);
    let decimals = usize::from(power > 0 && value < 10.0);
    format!("{value:.decimals$} {}", units[power as usize])
}

/// A share between 0 and 1, such as `85%`.
pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share.clamp(0.0, 1.0) * 100.0)
}

/// Such as `2026-03-01 14:05 UTC`.
pub(super) fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// Whether `name` is one short word. A tenant names its files and processes, and must not be able
/// to put a sentence or a command into an incident.
pub(super) fn is_plain(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-~+".contains(c);
    (1..=128).contains(&name.len()) && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_two_digits_or_more() {
        let sizes = [0, 1023, 1536, 128 << 20, u64::MAX].map(size);
        assert_eq!(sizes, ["0 bytes", "1023 bytes", "1.5 KiB", "128 MiB", "16 EiB"]);
    }
}
