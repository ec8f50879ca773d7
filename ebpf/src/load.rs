//! Loads the kernel program, or says why it cannot be.

use std::error::Error;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::{fs, io};

use aya::maps::HashMap;
use aya::programs::BtfTracePoint;
use aya::{Btf, Ebpf, EbpfLoader};
use rustix::process::{Resource, Rlimit};
use rustix::thread::CapabilitySet;

use crate::layout::{self, Name};

static OBJECT: &[u8] = aya::include_bytes_aligned!("../kernel/connects.o");
const PROGRAM: &str = "on_state";
pub(crate) const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";
const OLDEST_KERNEL: (u32, u32) = (5, 8);

pub(crate) type Cause = Box<dyn Error + Send + Sync>;

/// Why a program cannot run here. Each message ends with the cure.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The kernel predates what the program needs.
    #[error("Linux {release} is too old to trace connects; that takes 5.8 or later")]
    OldKernel {
        /// As `uname -r` prints it.
        release: String,
    },
    /// The kernel does not describe its own types.
    #[error(
        "this kernel has no BTF ({KERNEL_BTF} is missing); \
         use one built with CONFIG_DEBUG_INFO_BTF=y"
    )]
    NoBtf,
    /// The kernel does not say why it drops a packet.
    #[error("this kernel does not say why it drops a packet; that takes Linux 5.18 or later")]
    NoDropReasons,
    /// We may not load programs.
    #[error("not permitted to load eBPF programs; run as root, or with CAP_BPF and CAP_PERFMON")]
    NoPermission,
    /// We hold the capabilities, and something else forbids it.
    #[error(
        "the kernel denied the eBPF program although we have the capabilities; check for a user \
         namespace, seccomp, SELinux, lockdown or, before Linux 5.11, a low `ulimit -l`"
    )]
    Denied(#[source] Cause),
    /// Anything else. The source has the failed call and the verifier's log.
    #[error("the kernel refused the eBPF program; please report this, with `uname -r`")]
    Refused(#[source] Cause),
}

/// The program, attached, and watching `programs`.
pub(crate) fn load(programs: &[&str]) -> Result<Ebpf, LoadError> {
    checked(|| attach(programs))
}

/// Runs `attach` if this machine allows it, and otherwise says what it lacks.
pub(crate) fn checked<T>(attach: impl FnOnce() -> Result<T, Cause>) -> Result<T, LoadError> {
    // Each load takes tens of megabytes for a moment, so they take turns.
    static LOADING: Mutex<()> = Mutex::new(());
    let _turn = LOADING.lock();
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    // Enterprise kernels backport what we need, so an old one with BTF gets its chance.
    let unless_old = |error| match is_old(&release) {
        true => LoadError::OldKernel { release: release.clone() },
        false => error,
    };
    if !Path::new(KERNEL_BTF).exists() {
        return Err(unless_old(LoadError::NoBtf));
    }
    if !is_capable() {
        return Err(LoadError::NoPermission);
    }
    allow_locked_memory();
    let loaded = attach();
    return_freed_memory();
    loaded.map_err(|cause| match is_denial(cause.as_ref()) {
        true => LoadError::Denied(cause),
        false => unless_old(LoadError::Refused(cause)),
    })
}

fn attach(programs: &[&str]) -> Result<Ebpf, Cause> {
    // The loader holds its own copy of the kernel's types, and is gone before we read ours.
    let mut ebpf = EbpfLoader::new()
        .override_global("net_namespace", &namespace("net")?, true)
        .override_global("pid_namespace", &namespace("pid")?, true)
        .load(OBJECT)?;

    let map = ebpf.map_mut("programs").ok_or("the object has no map of programs")?;
    let mut names = HashMap::<_, Name, u8>::try_from(map)?;
    for program in programs {
        names.insert(layout::name(program), 1, 0)?;
        let comm = &program[..program.floor_char_boundary(15)];
        names.insert(layout::name(comm), 1, 0)?;
    }

    attach_program(&mut ebpf, PROGRAM, "inet_sock_set_state")?;
    Ok(ebpf)
}

pub(crate) fn attach_program(ebpf: &mut Ebpf, name: &str, tracepoint: &str) -> Result<(), Cause> {
    let program: &mut BtfTracePoint =
        ebpf.program_mut(name).ok_or("the object has no program")?.try_into()?;
    program.load(tracepoint, &Btf::from_sys_fs()?)?;
    program.attach()?;
    Ok(())
}

/// How often the kernel has skipped the program. `None` on a kernel that does not count that.
pub(crate) fn recursion_misses(ebpf: &Ebpf) -> Option<u64> {
    let descriptor = ebpf.program(PROGRAM)?.fd().ok()?.as_fd().as_raw_fd();
    // aya does not give this field of the program's information.
    let info = fs::read_to_string(format!("/proc/thread-self/fdinfo/{descriptor}")).ok()?;
    info.lines().find_map(|line| line.strip_prefix("recursion_misses:"))?.trim().parse().ok()
}

pub(crate) fn namespace(kind: &str) -> Result<u32, Cause> {
    Ok(fs::metadata(format!("/proc/thread-self/ns/{kind}"))?.ino().try_into()?)
}

fn is_old(release: &str) -> bool {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(major)), Some(Ok(minor))) => (major, minor) < OLDEST_KERNEL,
        _ => false,
    }
}

fn is_capable() -> bool {
    rustix::thread::capabilities(None).is_ok_and(|sets| {
        sets.effective.contains(CapabilitySet::SYS_ADMIN)
            || sets.effective.contains(CapabilitySet::BPF | CapabilitySet::PERFMON)
    })
}

/// Whether the cause is EPERM. The verifier's own refusals are EACCES.
fn is_denial(cause: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(cause), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>()?.raw_os_error())
        .any(|errno| errno == libc::EPERM)
}

/// Before Linux 5.11, maps count as locked memory. If the limit stays too low, loading says so.
fn allow_locked_memory() {
    let maximum = rustix::process::getrlimit(Resource::Memlock).maximum;
    let set = |limit| {
        rustix::process::setrlimit(Resource::Memlock, Rlimit { current: limit, maximum: limit })
    };
    _ = set(None).or_else(|_| set(maximum));
}

/// Parsing the kernel's types takes tens of megabytes, which glibc would otherwise keep.
fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: malloc_trim takes no pointer, and may be called from any thread at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_compared_as_numbers() {
        assert!(is_old("3.10.0-1160.el7.x86_64"));
        assert!(is_old("5.4.0-150-generic"));
        assert!(!is_old("5.10.0"));
        assert!(!is_old("6.1-rc1"));
        assert!(!is_old("unknown"));
    }
}
