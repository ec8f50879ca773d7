//! The committed object is what its source compiles to.

use std::path::Path;
use std::process::Command;

#[test]
#[ignore = "needs clang-14"]
fn the_committed_object_is_built_from_the_committed_source() {
    let kernel = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernel");
    let folder = tempfile::tempdir().unwrap();
    let rebuilt = folder.path().join("connects.o");
    let status = Command::new(kernel.join("build")).arg(&rebuilt).status().unwrap();
    assert!(status.success(), "kernel/build failed; it needs clang-14 and llvm-14");
    let [rebuilt, committed] =
        [rebuilt, kernel.join("connects.o")].map(|path| std::fs::read(path).unwrap());
    assert!(rebuilt == committed, "connects.o is stale: run ebpf/kernel/build");
}
