use std::os::unix::fs::PermissionsExt;

use super::*;

const LOST: &str = "host.sysctl-not-persistent";

#[test]
fn sysctl_files_apply_as_systemd_applies_them() {
    for (path, text, is_lost) in [
        ("/etc/sysctl.d/zz.conf", "net.ipv4.ip_forward = 0", true),
        ("/etc/sysctl.d/zz.conf", "\u{feff}-net/ipv4/conf/all/forwarding=0 # CIS\r\n", true),
        ("/usr/lib/sysctl.d/zz.conf", "net.bridge.bridge-nf-call-*=0", true),
        ("/etc/sysctl.conf", "net.ipv4.ip_forward=0", true),
        ("/etc/sysctl.d/zz.conf", "#net.ipv4.ip_forward = 0\nnet.ipv4.conf.*.forwarding=0", false),
        ("/etc/sysctl.d/10-early.conf", "net.ipv4.ip_forward = 0", false),
        ("/etc/sysctl.d/zz.conf.bak", "net.ipv4.ip_forward = 0", false),
        ("/usr/lib/sysctl.d/k8s.conf", "net.bridge.bridge-nf-call-iptables = 0", false),
    ] {
        let mut node = Node::healthy();
        node.is_quiet();
        node.write(path, text);
        if is_lost { node.has(LOST, &[path, "reboot"]) } else { node.is_quiet() }
    }
    let mut node = Node::healthy();
    node.write("/etc/sysctl.conf", "net.ipv4.ip_forward=0");
    node.link("/etc/sysctl.d/99-sysctl.conf", "../sysctl.conf");
    node.is_quiet();
}

#[test]
fn forwarding_that_is_in_no_file_is_lost_unless_something_sets_it() {
    let mut node = Node::healthy();
    node.remove("/etc/sysctl.d/k8s.conf");
    node.is_quiet();

    let mut node = Node::bare(Mode::Once, Some(Purpose::Join));
    node.remove("/etc/sysctl.d/k8s.conf");
    node.has(LOST, &["net.ipv4.ip_forward", "no sysctl.d file"]);
    node.start(12, "dockerd");
    node.is_quiet();
}

#[test]
fn a_module_is_lost_unless_something_loads_it() {
    for (path, text) in [
        ("/etc/modules-load.d/k8s.conf", "overlay\r\nbr-netfilter\r\n"),
        ("/etc/rc.local", "modprobe br_netfilter"),
        ("/etc/systemd/system/kubelet.service.d/a.conf", "ExecStartPre=-/opt/prepare"),
        (&format!("{WANTS}/kops-configuration.service"), ""),
    ] {
        let mut node = Node::healthy();
        node.write("/sys/module/br_netfilter/initstate", "live\n");
        node.write("/etc/modules", "# br_netfilter\n");
        node.write("/opt/prepare", "#!/bin/sh\nmodprobe br_netfilter\n");
        let script = node.machine.files.outside("/opt/prepare");
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
        node.has("host.module-not-persistent", &["br_netfilter", "reboot"]);
        node.write(path, text);
        node.is_quiet();
    }
}

#[test]
fn swap_in_fstab_comes_back_unless_something_keeps_it_off() {
    let with = |line: &str| {
        let node = Node::healthy();
        node.write("/etc/fstab", format!("/dev/sda1 / ext4 defaults 0 1\n{line}\n"));
        node
    };
    const LINE: &str = "UUID=3e-6b\tnone\tswap\tsw\t0\t0";
    with(LINE).has("kubelet.swap-at-reboot", &["UUID=3e-6b", "reboot"]);
    with(&format!("#{LINE}")).is_quiet();
    with("/dev/sda2 none swap sw,noauto 0 0").is_quiet();
    with("/deleted.img none swap sw 0 0").is_quiet();
    let remedies: [fn(&Node); 4] = [
        |node| node.kubelet_config("failSwapOn: false"),
        |node| node.write("/etc/cron.d/swap", "@reboot root /sbin/swapoff -a"),
        |node| node.link("/etc/systemd/system/swap.target", "/dev/null"),
        |node| node.link(r"/etc/systemd/system/dev-disk-by\x2duuid-3e\x2d6b.swap", "/dev/null"),
    ];
    for remedy in remedies {
        let mut node = with(LINE);
        remedy(&node);
        node.is_quiet();
    }
}

#[test]
fn a_unit_that_is_not_enabled_is_lost_unless_another_starts_it() {
    let mut node = Node::healthy();
    node.is_quiet();
    node.remove(&format!("{WANTS}/containerd.service"));
    node.has("host.unit-not-enabled", &["containerd.service", "reboot"]);
    node.stop("containerd");
    node.has("host.unit-not-enabled", &[]);
    node.write("/etc/systemd/system/kubelet.service.d/a.conf", "After=containerd.service");
    node.has("host.unit-not-enabled", &[]);
    node.write("/etc/systemd/system/kubelet.service.d/a.conf", "Wants=containerd.service");
    node.is_quiet();

    node.write("/lib/systemd/system/dockerd.service", "");
    node.start(12, "dockerd");
    node.is_quiet();
}

#[test]
fn a_time_service_must_run_and_get_answers() {
    const CAUSE: &str = "host.clock-unsynchronized";
    let runs = |name| format!("/run/systemd/units/invocation:{name}.service");
    let mut node = Node::healthy();
    node.link(&runs("systemd-journald"), "1f");
    node.is_quiet();
    node.write("/lib/systemd/system/systemd-timesyncd.service", "");
    node.has(CAUSE, &["systemd-timesyncd is not running"]);
    node.write("/run/systemd/container", "lxc");
    node.is_quiet();
    node.link(&runs("systemd-timesyncd"), "2f");
    node.has(CAUSE, &["no answer since it started"]);
    node.write("/run/systemd/timesync/synchronized", "");
    node.is_quiet();
    node.booted += SignedDuration::from_hours(24);
    node.has(CAUSE, &["no answer since 2"]);
    node.link(&runs("chronyd"), "3f");
    node.is_quiet();
}
