//! Reads every message under a directory, and prints the entries per CPU-second and the peak
//! resident memory: `cargo run --release -p firstfault-journal --example read -- DIRECTORY`.

use std::error::Error;

use firstfault_journal::{Journal, Start};
use rustix::time::{ClockId, clock_gettime};

fn main() -> Result<(), Box<dyn Error>> {
    let mut journal = Journal::open(std::env::args_os().skip(1), Start::Beginning)?;
    let (mut entries, mut bytes) = (0_u64, 0);
    while let Some(mut entry) = journal.next_entry() {
        entries += 1;
        bytes += entry.message().map_or(0, <[u8]>::len);
    }
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    let rate = entries as f64 / (cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9);
    println!("{entries} entries, {bytes} bytes of messages, {rate:.0} entries per CPU-second");
    let status = std::fs::read_to_string("/proc/self/status")?;
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default());
    for problem in journal.take_problems() {
        eprintln!("{problem}");
    }
    Ok(())
}
