//! A network namespace of a test's own.

use std::io::Write;
use std::process::{Command, Stdio};

use rustix::thread::UnshareFlags;

/// Moves this thread, and all that it starts, to a new network with `lo` and nothing else.
pub(crate) fn private_network() {
    // SAFETY: only unsharing the table of files is unsafe.
    #[expect(unsafe_code)]
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }.expect("this test needs root");
    ip("link set lo up");
}

/// Runs one command of `ip` for each line.
pub(crate) fn ip(commands: &str) {
    feed(Command::new("ip").args(["-batch", "-"]), commands);
}

/// Runs `command` to a good end, with `input`.
pub(crate) fn feed(command: &mut Command, input: &str) {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "{input}");
}
