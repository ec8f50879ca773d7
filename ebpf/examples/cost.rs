//! Measures the kernel program's time for each loopback connection, and the tracer's memory.
//! Run it as root, in a network namespace of its own.

use std::error::Error;
use std::fs;
use std::net::{TcpListener, TcpStream};

use aya::sys::{Stats, enable_stats};
use firstfault_ebpf::Tracer;

const CONNECTS: u64 = 10_000;

fn main() -> Result<(), Box<dyn Error>> {
    let _timing = enable_stats(Stats::RunTime)?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let open = listener.local_addr()?;
    let closed = TcpListener::bind("127.0.0.1:0")?.local_addr()?;

    for (who, program) in [("a workload", "another"), ("a component", "cost")] {
        let before = memory("RssAnon:")?;
        let mut tracer = Tracer::start(&[program])?;
        let (kept, peak) = (memory("RssAnon:")?.saturating_sub(before), memory("VmHWM:")?);
        println!("loading kept {kept} kB; the process peaked at {peak} kB");
        _ = TcpStream::connect(closed);
        tracer.poll(|_| true)?;

        for (outcome, to) in [("established", open), ("refused", closed)] {
            let before = run_time_ns()?;
            for _ in 0..CONNECTS {
                if let Ok(_client) = TcpStream::connect(to) {
                    listener.accept()?;
                }
            }
            println!("{who}, {outcome}: {} ns a connection", (run_time_ns()? - before) / CONNECTS);
        }
    }
    Ok(())
}

/// The time that our program has run for, with the cost of timing it.
fn run_time_ns() -> Result<u64, Box<dyn Error>> {
    let files = fs::read_dir("/proc/self/fdinfo")?.flatten();
    let mut infos = files.filter_map(|file| fs::read_to_string(file.path()).ok());
    Ok(infos.find_map(|info| field(&info, "run_time_ns:")).ok_or("no program is loaded")?)
}

fn memory(name: &str) -> Result<u64, Box<dyn Error>> {
    Ok(field(&fs::read_to_string("/proc/self/status")?, name).ok_or("no such figure")?)
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.split_once(name)?.1.split_whitespace().next()?.parse().ok()
}
