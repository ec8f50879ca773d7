//! The files that make up containerd's config.

use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::Files;

const MOST_FILES: usize = 64;

/// `main` and all that it imports, in the order in which they apply. `on_folder` is told of each
/// folder in which a new file could be imported too.
pub fn config_files(files: &Files, main: &Path, mut on_folder: impl FnMut(&Path)) -> Vec<PathBuf> {
    let (mut paths, mut next) = (vec![main.to_owned()], 0);
    while let Some(path) = paths.get(next).filter(|_| next < MOST_FILES).cloned() {
        next += 1;
        let config = files.toml(&path);
        let imports = config.as_ref().and_then(|config| config.get("imports")?.as_array());
        for import in imports.into_iter().flatten().filter_map(toml::Value::as_str) {
            let import = path.with_file_name(import);
            let Ok(pattern) = Pattern::new(&import.to_string_lossy()) else { continue };
            let folder = import.with_file_name("");
            on_folder(&folder);
            let found = files.list(folder).into_iter();
            let new: Vec<_> =
                found.filter(|it| pattern.matches_path(it) && !paths.contains(it)).collect();
            paths.extend(new);
        }
    }
    paths.truncate(MOST_FILES);
    paths
}
