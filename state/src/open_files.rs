//! Keeps the kernel's files about processes and cgroups open. Opening one costs more than reading it.

use std::collections::HashMap;
use std::fs::File;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex};

use firstfault_host::Files;

use crate::machine::lock;

/// A control plane needs about half of this. Past it all are closed, so those of dead processes go.
const MOST_FILES: usize = 256;
const LONGEST_TEXT: usize = 16 << 10;

#[derive(Debug, Default)]
pub(crate) struct OpenFiles(Mutex<HashMap<String, Arc<File>>>);

impl OpenFiles {
    /// What the file at `path` says now.
    pub(crate) fn read(&self, kernel: &Files, path: &str) -> Option<String> {
        let kept = lock(&self.0).get(path).cloned();
        if let Some(file) = kept {
            if let text @ Some(_) = read(&file) {
                return text;
            }
            // Its process or cgroup is gone, and another may have the name.
            lock(&self.0).remove(path);
        }
        let file = Arc::new(File::open(kernel.outside(path)).ok()?);
        // What the kernel makes at each read has no size. Any other file could be replaced unseen.
        if file.metadata().is_ok_and(|it| it.len() == 0) {
            let mut files = lock(&self.0);
            if files.len() >= MOST_FILES {
                files.clear();
            }
            files.insert(path.to_owned(), Arc::clone(&file));
        }
        read(&file)
    }
}

/// The kernel gives such a file whole, in one call.
fn read(file: &File) -> Option<String> {
    let mut buffer = [MaybeUninit::uninit(); LONGEST_TEXT];
    let (bytes, _) = rustix::io::pread(file, &mut buffer, 0).ok()?;
    Some(String::from_utf8_lossy(bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::process::Command;

    use super::*;

    #[test]
    fn each_read_is_new_and_a_process_that_ended_has_no_file() {
        let (files, kernel) = (OpenFiles::default(), Files::under(Path::new("/")));
        let mut child = Command::new("sleep").arg("600").spawn().unwrap();
        let path = format!("/proc/{}/oom_score_adj", child.id());
        for score in ["998\n", "999\n"] {
            std::fs::write(&path, score).unwrap();
            assert_eq!(files.read(&kernel, &path).unwrap(), score);
            assert_eq!(lock(&files.0).len(), 1);
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(files.read(&kernel, &path), None);
        assert!(lock(&files.0).is_empty());
    }
}
