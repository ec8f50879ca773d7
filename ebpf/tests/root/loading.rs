use firstfault_ebpf::{LoadError, Tracer};
use rustix::thread::{CapabilitySet, CapabilitySets, UnshareFlags};

use crate::rig::{private_network, shell, unshare};

/// Starts a tracer on a thread that has only these capabilities.
fn start_with(only: CapabilitySet) -> Result<(), LoadError> {
    let start = move || {
        private_network();
        let sets = CapabilitySets {
            effective: only,
            permitted: only,
            inheritable: CapabilitySet::empty(),
        };
        rustix::thread::set_capabilities(None, sets).unwrap();
        Tracer::start(&["component"])?.poll(|_| true).unwrap();
        Ok(())
    };
    std::thread::spawn(start).join().unwrap()
}

#[test]
#[ignore = "needs root"]
fn two_capabilities_are_enough_and_one_is_not() {
    start_with(CapabilitySet::BPF | CapabilitySet::PERFMON).unwrap();
    assert!(matches!(start_with(CapabilitySet::BPF), Err(LoadError::NoPermission)));
}

#[test]
#[ignore = "needs root"]
fn a_kernel_without_btf_is_named_as_such() {
    unshare(UnshareFlags::NEWNS);
    shell("mount --make-rprivate / && mount -t tmpfs none /sys/kernel/btf");
    assert!(matches!(Tracer::start(&[]), Err(LoadError::NoBtf)));
}
