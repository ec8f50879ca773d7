//! Digests of settings. They show that two nodes differ, and give nothing else away.
//!
//! A line that may hold a secret is left out before hashing, and a digest has only 16 bits. Names,
//! addresses and ids are left out too, since they differ on every node.

use std::hash::Hasher;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use firstfault_anatomy::anatomy;
use firstfault_catalog::redact;
use firstfault_model::{Profile, attribute};

use crate::Machine;
use crate::settings::cache::Reader;
use crate::settings::lines;

/// A copy of a file that lacks some of its settings begins with this, and the original's digest.
const COMMENT: &str = "# digest of the original: ";
const DEEPEST: usize = 2;
const MOST_FILES: usize = 64;
/// A run of hexadecimal digits and dashes that is this long is an id.
const SHORTEST_ID: usize = 16;

/// What a node is called, without any domain.
pub(super) struct OwnNames(Vec<String>);

impl OwnNames {
    pub(super) fn of(machine: &Machine) -> Self {
        Self::with(&machine.node)
    }

    fn with(node: &str) -> Self {
        let system = rustix::system::uname();
        let names = [node, &system.nodename().to_string_lossy()].map(|it| first_label(it).into());
        Self(names.into())
    }

    /// Whether `word` is one of them, an address or an id.
    fn cover(&self, word: &str) -> bool {
        let is_id =
            word.len() >= SHORTEST_ID && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        let host = word.split(':').next().unwrap_or(word);
        is_id
            || word.parse::<IpAddr>().is_ok()
            || word.parse::<SocketAddr>().is_ok()
            || self.0.iter().any(|name| name.eq_ignore_ascii_case(first_label(host)))
    }
}

fn first_label(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The first line for a copy of the file at `path` that lacks some of its `text`, so that an agent
/// which sees only the copy reports the same digest. Empty if no profile has that file.
pub fn digest_comment(path: &Path, text: &str) -> String {
    let is_listed = anatomy().profile.settings.iter().any(|listed| path.starts_with(listed));
    let comment = || format!("{COMMENT}{}\n", digest(text, &OwnNames::with("")));
    is_listed.then(comment).unwrap_or_default()
}

/// A digest for each of the listed files and folders that is there.
pub(super) fn settings(reader: &mut Reader<'_>, names: &OwnNames) -> Profile {
    let mut settings = Profile::new();
    for path in &anatomy().profile.settings {
        let mut files = Vec::new();
        add(reader, path.as_ref(), DEEPEST, names, &mut files);
        let value = match &files[..] {
            [] => continue,
            [only] => only.clone(),
            several => hash(several.iter().map(String::as_str)),
        };
        settings.insert(format!("{}{path}", attribute::SETTINGS), value);
    }
    settings
}

/// Adds the digest of the file at `path`, or of each file in that folder.
fn add(
    reader: &mut Reader<'_>,
    path: &Path,
    depth: usize,
    names: &OwnNames,
    all: &mut Vec<String>,
) {
    let extensions = &anatomy().profile.extensions;
    if reader.files.outside(path).is_dir() {
        for inner in reader.list(path) {
            let is_settings = extensions.iter().any(|it| inner.extension() == Some(it.as_ref()));
            let is_folder = depth > 0 && reader.files.outside(&inner).is_dir();
            if (is_settings || is_folder) && all.len() < MOST_FILES {
                add(reader, &inner, depth.saturating_sub(1), names, all);
            }
        }
    } else if let Some(text) = reader.text(path) {
        let stated = text.strip_prefix(COMMENT).and_then(|rest| rest.get(..4));
        all.push(stated.map_or_else(|| digest(&text, names), str::to_owned));
    }
}

/// Four hexadecimal digits. Comments, quotes and white space do not count.
pub(super) fn digest(text: &str, names: &OwnNames) -> String {
    let lists = &anatomy().profile;
    let mut follows_secret = false;
    let is_public = |line: &&str| {
        let lower = line.to_lowercase();
        let has_any = |words: &[String]| words.iter().any(|word| lower.contains(word));
        let is_secret = has_any(&lists.secret_words) || redact(line) != *line;
        // A secret may be on the lines after its name, up to the next setting.
        let is_setting = line.starts_with("--")
            || !lower.trim_start_matches(['"', '-', ' ']).starts_with("value")
                && [": ", " = "].iter().any(|separator| line.contains(separator));
        follows_secret = is_secret || follows_secret && !is_setting;
        !follows_secret && !has_any(&lists.per_node_words)
    };
    let is_separator = |c: char| !c.is_alphanumeric() && !".-_:".contains(c);
    let words = lines(text).filter(is_public).flat_map(|line| line.split(is_separator));
    let words = words.filter(|word| !word.is_empty() && !names.cover(word));
    hash(words.map(|word| word.trim_end_matches(':')).filter(|word| !word.is_empty()))
}

fn hash<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let mut hasher = fnv::FnvHasher::default();
    for word in words {
        hasher.write(word.as_bytes());
        hasher.write_u8(0);
    }
    let [a, b, c, d, e, f, g, h] = hasher.finish().to_le_bytes();
    format!("{:02x}{:02x}", a ^ c ^ e ^ g, b ^ d ^ f ^ h)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(node: &str, text: &str) -> String {
        digest(text, &OwnNames::with(node))
    }

    #[test]
    fn a_setting_counts_and_the_way_that_it_is_saved_does_not() {
        let plain = of("a", "maxPods: 110\ncgroupDriver: systemd\n");
        assert_eq!(plain, of("a", "\u{feff}# Ours.\r\nmaxPods:  110\r\ncgroupDriver: \"systemd\""));
        assert_ne!(plain, of("a", "maxPods: 111\ncgroupDriver: systemd\n"));
    }

    #[test]
    fn no_secret_has_any_effect_on_a_digest() {
        let templates = [
            "password = \"PIN\"",
            "[registry.configs.a.auth]\nidentitytoken = 'PIN'",
            "Environment=HTTPS_PROXY=http://me:PIN@proxy.test:3128",
            "--token PIN",
            "token: |\n  one\n  PIN",
            "- name: DB_PASSWORD\n  value: PIN",
            "datastore-endpoint: mysql://k3s:PIN@tcp(db.test:3306)/k3s",
        ];
        for template in templates {
            let with =
                |pin, pods| of("a", &format!("{}\nmaxPods: {pods}", template.replace("PIN", pin)));
            assert_eq!(with("1234", 110), with("9876", 110), "{template}");
            assert_ne!(with("1234", 110), with("1234", 250), "{template}");
        }
    }

    #[test]
    fn what_differs_on_every_node_does_not_count() {
        let on = |n: u32| {
            let text = format!(
                "--name=web-{n}\n--listen=https://web-{n}.test:2380,https://10.0.0.{n}:2379\n\
                 --ip=fd00::{n}\n--provider-id=aws:///a/i-{n}\n\"subnet\": \"10.244.{n}.0/24\"\n\
                 id: 0b1c2d3e-1111-2222-3333-44445555666{n}"
            );
            of(&format!("web-{n}.test"), &text)
        };
        assert_eq!(on(1), on(2));
    }
}
