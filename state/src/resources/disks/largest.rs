//! Finds what fills a filesystem, with bounded work.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::usage::Resource;
use crate::resources::text::is_plain;

const LONGEST_SEARCH: Duration = Duration::from_millis(700);
const MOST_NODES: usize = 20_000;
/// A smaller file only counts towards its folder.
const LARGE_FILE: u64 = 1 << 20;
/// Deep enough to name a pod's volume. Below that, the names are a tenant's.
const DEEPEST: usize = 7;

/// A folder or a large file. It comes after its parent.
struct Node {
    path: PathBuf,
    parent: usize,
    weight: u64,
    is_folder: bool,
}

/// One search of one filesystem. All paths are as this process spells them.
pub(super) struct Search {
    pub(super) top: PathBuf,
    pub(super) resource: Resource,
    /// Searched first, since a large filesystem is not searched whole.
    pub(super) likely: Vec<PathBuf>,
    /// Not touched, since they may be hung.
    pub(super) other_mounts: BTreeSet<PathBuf>,
}

impl Search {
    /// The deepest path below the top that holds most of what was found, and how much it holds.
    pub(super) fn run(&self) -> Option<(PathBuf, u64)> {
        let mut nodes = self.walk()?;
        for index in (1..nodes.len()).rev() {
            let Node { parent, weight, .. } = nodes[index];
            nodes[parent].weight += weight;
        }
        let mut found = 0;
        for _ in 0..DEEPEST {
            let children = (1..nodes.len()).filter(|index| nodes[*index].parent == found);
            let Some(largest) = children.max_by_key(|index| nodes[*index].weight) else { break };
            let name = nodes[largest].path.file_name().and_then(|name| name.to_str());
            let is_most = found == 0 || nodes[largest].weight * 2 > nodes[found].weight;
            if !is_most || !name.is_some_and(is_plain) {
                break;
            }
            found = largest;
        }
        Some((nodes[found].path.strip_prefix(&self.top).ok()?.to_owned(), nodes[found].weight))
    }

    /// Breadth first, so that what is left out is deep.
    fn walk(&self) -> Option<Vec<Node>> {
        let (start, device) = (Instant::now(), fs::metadata(&self.top).ok()?.dev());
        let mut nodes =
            vec![Node { path: self.top.clone(), parent: 0, weight: 0, is_folder: true }];
        let mut queue = BTreeSet::from([(0, 0)]);
        while let Some((_, parent)) = queue.pop_first() {
            for entry in fs::read_dir(&nodes[parent].path).into_iter().flatten().flatten() {
                if start.elapsed() > LONGEST_SEARCH {
                    return Some(nodes);
                }
                let path = entry.path();
                let metadata = (!self.other_mounts.contains(&path)).then(|| entry.metadata().ok());
                let Some(metadata) = metadata.flatten() else { continue };
                let weight = match self.resource {
                    Resource::Space => metadata.blocks() * 512,
                    Resource::Inodes => 1,
                };
                let node = Node { path, parent, weight, is_folder: metadata.is_dir() };
                if node.is_folder && metadata.dev() != device {
                    continue;
                }
                if nodes.len() == MOST_NODES || !node.is_folder && weight < LARGE_FILE {
                    nodes[parent].weight += weight;
                    continue;
                }
                if node.is_folder {
                    queue.insert((self.distance(&node.path), nodes.len()));
                }
                nodes.push(node);
            }
        }
        Some(nodes)
    }

    /// How far `path` is below the top or a likely folder. The way to one is not far at all.
    fn distance(&self, path: &Path) -> usize {
        let from = |start: &PathBuf| match path.strip_prefix(start) {
            Ok(rest) => Some(rest.components().count()),
            Err(_) => start.starts_with(path).then_some(0),
        };
        self.likely.iter().chain([&self.top]).filter_map(from).min().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn largest(resource: Resource, files: &[(&str, usize)]) -> String {
        let top = tempfile::tempdir().unwrap();
        for (path, megabytes) in files {
            let path = top.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, vec![1; megabytes << 20]).unwrap();
        }
        let other_mounts = [top.path().join("nfs")].into();
        let search = Search { top: top.path().into(), resource, likely: vec![], other_mounts };
        search.run().unwrap().0.display().to_string()
    }

    #[test]
    fn the_deepest_path_that_holds_the_most_is_named() {
        let files =
            [("log/a/big", 4), ("lib/x/1", 1), ("lib/x/2", 1), ("lib/x/3", 1), ("nfs/a", 9)];
        assert_eq!(largest(Resource::Space, &files), "log/a/big");
        assert_eq!(largest(Resource::Inodes, &files), "lib/x");
    }

    #[test]
    fn a_name_that_is_not_one_plain_word_is_left_out() {
        assert_eq!(largest(Resource::Space, &[("pods/a/now run `reboot`/big", 2)]), "pods/a");
    }
}
