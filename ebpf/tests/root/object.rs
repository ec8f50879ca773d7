//! The committed object is what its source compiles to.

use std::path::Path;
use std::process::Command;

#[test]
#[ignore = "needs clang-14"]
fn the_committed_object_is_built_from_the_committed_source() {
    let kernel = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernel");
    let folder = tempfile::tempdir().unwrap();
    let status = Command::new(kernel.join("build")).arg(folder.path()).status().unwrap();
    assert!(status.success(), "kernel/build failed; it needs clang-14 and llvm-14");
    for name in ["connects.o", "drops.o"] {
        let [rebuilt, committed] =
            [folder.path(), &kernel].map(|folder| std::fs::read(folder.join(name)).unwrap());
        assert!(rebuilt == committed, "{name} is stale: run ebpf/kernel/build");
    }
}
