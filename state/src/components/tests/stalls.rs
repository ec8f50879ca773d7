use std::process::Command;

use firstfault_host::{Files, Stat};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::*;

#[test]
fn a_process_that_a_signal_stopped_is_named() {
    let mut node = Node::worker(Mode::Watch);
    let etcd = node.start("etcd");
    node.set_state(&etcd, 'T');
    assert_eq!(node.look(), Ok(vec![]), "one look may catch a tracer's brief stop");
    let title = "etcd on node-1 accepts connections but does not answer; its process is stopped";
    assert!(node.titles()[0].starts_with(title));
}

#[test]
fn the_kernel_shows_a_stopped_process_as_we_expect() {
    let mut child = Command::new("sleep").arg("600").spawn().unwrap();
    let (pid, kernel) = (Pid::from_child(&child), Files::under("/".as_ref()));
    kill_process(pid, Signal::STOP).unwrap();
    waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
    let stat = Stat::read(&kernel, child.id());
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(stat.unwrap().state, 'T');
    assert_eq!(Stat::read(&kernel, child.id()), None);
}

#[test]
fn a_frozen_cgroup_is_found_in_every_hierarchy() {
    let unit = "/system.slice/kubelet.service";
    for (cgroups, file, thawed, frozen) in [
        (format!("0::{unit}"), format!("{unit}/cgroup.events"), "frozen 0", "frozen 1"),
        (
            format!("3:freezer:/\n0::{unit}"),
            format!("/unified{unit}/cgroup.events"),
            "frozen 0",
            "frozen 1",
        ),
        (
            "3:freezer:/a\n0::/".to_owned(),
            "/freezer/a/freezer.state".to_owned(),
            "THAWED\n",
            "FROZEN\n",
        ),
    ] {
        let (mut node, file) = (Node::worker(Mode::Once), format!("/sys/fs/cgroup{file}"));
        node.write_proc(&node.process("kubelet"), "cgroup", &cgroups);
        node.host.write(&file, thawed);
        assert_eq!(node.causes(), NOTHING);
        node.host.write(&file, frozen);
        assert_eq!(node.causes(), ["component.frozen kubelet"]);
    }
}

#[test]
fn a_command_that_root_suspended_in_a_shell_is_no_component() {
    let mut node = Node::worker(Mode::Once);
    let command = node.run_in("0::/user.slice/session-1.scope", "k3s kubectl logs -f");
    node.set_state(&command, 'T');
    assert_eq!(node.causes(), NOTHING);
}

#[test]
fn only_a_sleep_that_does_not_end_is_stuck() {
    let mut node = Node::worker(Mode::Watch);
    let etcd = node.start("etcd");
    node.set_state(&etcd, 'D');
    for sleeps in 0..5 {
        node.write_proc(&etcd, "status", &format!("voluntary_ctxt_switches:\t{sleeps}\n"));
        assert_eq!(node.look(), Ok(vec![]));
    }
    assert_eq!(node.causes(), ["component.stuck etcd"]);
}
