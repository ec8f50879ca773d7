use firstfault_logs::level_of;
use firstfault_model::Level;

use crate::support::*;

#[test]
fn envelopes_give_the_time_node_and_program() {
    let at_alder = "2025-03-04T10:15:01Z|alder|etcd||Unstated|hello";
    let in_kernel = "2025-03-04T10:15:01Z||kernel||Unstated|hello";
    for (line, expected) in [
        ("Mar  4 10:15:01 alder etcd[7]: hello", at_alder),
        ("Mar 04 10:15:01.000000 alder /usr/bin/etcd: hello", at_alder),
        ("<30>Mar  4 10:15:01 alder etcd[7]: hello", at_alder),
        ("2025-03-04T11:15:01+0100 alder etcd[7]: hello", at_alder),
        ("2025-03-04T05:15:01.000000-05:00 alder etcd: hello", at_alder),
        ("Tue 2025-03-04 10:15:01 UTC alder etcd[7]: hello", at_alder),
        ("1741083301.000000 alder etcd[7]: hello", at_alder),
        (r#"<30>1 2025-03-04T10:15:01Z alder etcd 7 - [a b="\]"][c] hello"#, at_alder),
        ("<30>1 2025-03-04T10:15:01Z alder etcd - - - hello", at_alder),
        ("**Mar** 04 10:15:01 alder etcd[7]: hello", at_alder),
        ("`Mar 04 10:15:01 alder etcd[7]: hello`", at_alder),
        ("Mar 04 10:15:01 alder k8s_etcd_etcd-alder_kube-system_1_0[7]: hello", at_alder),
        (
            "Mar 04 10:15:01 ip-*** etcd[7]: hello",
            "2025-03-04T10:15:01Z|ip-***|etcd||Unstated|hello",
        ),
        ("[   12.000001] alder etcd[7]: hello", "|alder|etcd||Unstated|hello"),
        ("15:01 alder etcd[7]: hello", "|alder|etcd||Unstated|hello"),
        ("etcd[7]: hello", "||etcd||Unstated|hello"),
        ("[   12.000001] usb 1-1: hello", "||kernel||Unstated|usb 1-1: hello"),
        ("kern  :err   : [   12.000001] hello", "||kernel||Error|hello"),
        ("[Tue Mar  4 10:15:01 2025] hello", in_kernel),
        ("2025-03-04T10:15:01,000000+00:00 hello", in_kernel),
        ("[pod/etcd-alder/etcd] hello", "||etcd||Unstated|hello"),
        (
            "2025-03-04T10:15:01.000000000Z no such: thing",
            "2025-03-04T10:15:01Z||||Unstated|no such: thing",
        ),
        ("3/4/2025 10:15:01 AMhello", "2025-03-04T10:15:01Z||||Unstated|hello"),
        (
            "192.0.2.1: kern: err: [2025-03-04T10:15:01Z]: hello",
            "2025-03-04T10:15:01Z|192.0.2.1|kernel||Error|hello",
        ),
    ] {
        assert_eq!(records(line), [expected], "{line}");
    }
}

#[test]
fn a_logins_systemd_is_not_the_machines() {
    let json = |unit: &str| {
        format!(
            r#"{{"_SYSTEMD_UNIT":"{unit}","_COMM":"systemd","MESSAGE":"Startup finished in 4ms."}}"#
        )
    };
    for (line, program) in [
        ("systemd[1]: Startup finished in 4ms.", "systemd"),
        ("systemd[812]: Startup finished in 4ms.", "user-manager"),
        ("systemd[812]: etcd.service: Failed at step EXEC", "systemd"),
        (&json("init.scope"), "systemd"),
        (&json("user@0.service"), "user-manager"),
    ] {
        assert_eq!(records(line)[0].split('|').nth(2), Some(program), "{line}");
    }
}

#[test]
fn a_programs_own_header_gives_time_and_level_and_stays_in_the_message() {
    for (line, level) in [
        ("E0304 10:15:01.000000       1 sample.go:1] hello", "Error"),
        (r#"time="2025-03-04T10:15:01Z" level=warning msg="hello""#, "Warning"),
        (r#"time=\\\"2025-03-04T10:15:01Z\\\" level=fatal msg=\\\"hello\\\""#, "Fatal"),
        ("level=info ts=2025-03-04T10:15:01Z msg=hello", "Info"),
        ("ERRO[2025-03-04T12:15:01+02:00] hello", "Error"),
        ("2025-03-04 10:15:01.000000 C | etcdmain: hello", "Fatal"),
        ("2025-03-04T10:15:01.000Z\tWARN\tsample\thello", "Warning"),
        ("1.741083301e+09\terror\thello", "Error"),
        ("2025/03/04 10:15:01 [ERROR] plugin: hello", "Error"),
        ("2025/03/04 10:15:01 http: hello", "Unstated"),
        ("2025-03-04 10:15:01.000 [WARNING][8] sample.go 1: hello", "Warning"),
        (r#"{"level":"panic","ts":"2025-03-04T10:15:01Z","msg":"hello"}"#, "Fatal"),
        (r#"{"ts":1741083301000.0,"msg":"hello","err":"no"}"#, "Error"),
        (r#"{"ts":1741083301.0,"a":{"level":"error"},"msg":"hello","v":0}"#, "Info"),
    ] {
        assert_eq!(records(line), [format!("2025-03-04T10:15:01Z||||{level}|{line}")]);
    }
}

#[test]
fn a_line_that_is_passed_on_keeps_its_level_and_its_program() {
    let message = r#"time="2025-03-04 10:15:01" level=info msg="F0304 10:15:01.000000 9 a.go:1] no" component=kubelet stream=stderr"#;
    assert_eq!(level_of(message), Level::Fatal);
    assert_eq!(programs(&format!("Mar 04 10:15:01 alder k0s[7]: {message}")), ["kubelet"]);
    assert_eq!(level_of("panic: no"), Level::Fatal);
    assert_eq!(level_of("Errors are counted"), Level::Unstated);
}

#[test]
fn a_journal_joins_klog_blocks_and_names_units() {
    let records = records(JOURNAL);
    assert_eq!(records.len(), 7);
    assert_eq!(
        records[3],
        "2025-03-04T10:15:03Z|alder|kubelet||Error|E0304 10:15:03.000417     702 sample.go:31] \
         \"Could not start the sandbox\" err=< first reason second reason > pod=\"shop/cart-0\""
    );
    assert_eq!(
        records[4],
        "2025-03-04T10:15:04Z|alder|kernel||Unstated|br0: port 3 entered the disabled state"
    );
    assert!(records[1].contains("|systemd|kubelet.service|"));
    assert!(records[6].contains("|systemd|kubelet.service|"));
}

#[test]
fn a_terminal_session_attributes_lines_to_its_commands() {
    let expected = [
        r#"2025-03-04T10:16:00.1Z||kube-scheduler||Info|I0304 10:16:00.100000       1 sample.go:10] "Starting""#,
        r#"2025-03-04T10:16:01.2Z||kube-scheduler||Error|E0304 10:16:01.200000       1 sample.go:20] "Could not list" err=< first reason E0304 10:16:01.100000 a quoted line > kind="Pod""#,
        "||kubeadm||Unstated|[preflight] Running pre-flight checks",
        "||kubeadm||Fatal|error execution phase preflight: [preflight] Some fatal errors occurred:",
        "||kubeadm||Error|[ERROR Port-6443]: Port 6443 is in use",
        "||kubeadm||Error|[ERROR Sample]: the check ran a program, error: exit status 1",
        "||||Unstated|Events:",
        "||||Unstated|Type     Reason   Age               From            Message",
        r#"|cedar|kubelet||Info|Normal   Pulling  4m (x2 over 5m)   kubelet, cedar  Pulling image "images.test/shop/cart:7""#,
        "||kubelet||Error|Warning  Failed   3m                kubelet         Could not pull it",
        "||||Unstated|NAME    STATUS     AGE",
        "||||Unstated|birch   NotReady   9d",
        "||||Unstated|cedar   Ready      9d",
    ];
    assert_eq!(records(TERMINAL), expected);
}

#[test]
fn commands_and_headings_name_the_program() {
    for (command, program) in [
        ("[root@alder ~]# journalctl -xeu kubelet", "kubelet"),
        ("journalctl --unit=etcd.service --no-pager", "etcd"),
        ("$ journalctl -u etcd -u kubelet", ""),
        ("# systemctl status -l etcd", "etcd"),
        ("● crio.service - A runtime", "crio"),
        ("ops@alder:~$ kubectl logs --tail 5 -f coredns-5d78c9869d-x7k2p | grep E", "coredns"),
        ("$ k logs deploy/cart -c sidecar", "sidecar"),
        ("$ kubectl logs cart-5d78c9869d-x7k2p", "cart"),
        ("$ kubectl -n logs get pod cart-0", ""),
        ("* ==> dmesg <==", "kernel"),
        ("$ crictl logs 0a1b2c3d", ""),
        ("$ sudo dmesg | tail", "kernel"),
        ("$ tail /var/log/kube-proxy.log", "kube-proxy"),
        ("==> kube-apiserver [0a1b2c3d] <==", "kube-apiserver"),
    ] {
        let paste = format!("{command}\nE0304 10:15:01.000000 1 a.go:1] no\n$ ls\nfile");
        assert_eq!(programs(&paste).last_chunk().unwrap(), &[program, ""], "{command}");
    }
}

#[test]
fn what_a_person_typed_is_no_record() {
    let paste = "ops@alder:~$ journalctl | grep 'failed: no space left on device'\nnothing";
    assert_eq!(records(paste), ["||||Unstated|nothing"]);
}

#[test]
fn a_chain_of_causes_under_an_error_is_part_of_it() {
    let paste = "E0304 10:15:01.000000 1 a.go:1] Seal failed.\nTool: jar\nOutput: jar: lid bent\n\nP.S.: a: b";
    let is_error: Vec<_> = records(paste).iter().map(|it| it.contains("|Error|")).collect();
    assert_eq!(is_error, [true, false, true, false]);
}

#[test]
fn minikubes_own_log_is_another_machines_and_gives_its_time_to_what_it_quotes() {
    let paste = "==> Last Start <==\nI0304 15:45:00.000000 77 a.go:1] Ran it.\n\
        E0304 10:15:00.000000 5 b.go:1] It broke.\nIt said so.\n\
        ==> etcd [0a1b] <==\nI0304 10:15:01.000000 1 c.go:1] Fine.";
    let places: Vec<_> =
        records(paste).iter().map(|it| it[11..].split("||").next().unwrap().to_owned()).collect();
    let host = "15:45:00Z|minikube-host";
    assert_eq!(places, [host, host, host, "10:15:01Z"]);
}

#[test]
fn what_follows_kubeadms_last_line_is_not_kubeadms() {
    let paste = "$ kubeadm init\nTo see the stack trace of this error, ask\nE0304 10:15:01.000000 1 a.go:1] no";
    assert_eq!(programs(paste), ["kubeadm", ""]);
}

#[test]
fn event_rows_of_every_layout_name_who_sent_them() {
    for (row, names) in [
        ("shop  5m  Warning  Failed  pod/cart-0  No", "|"),
        ("5m  Warning  Rebooted  node/cedar  No", "cedar|"),
        (
            "5m  Warning  Failed  pod/cart-0  spec.containers{a}  kubelet, cedar  No",
            "cedar|kubelet",
        ),
        ("5m\t1m\t3\t{kubelet cedar}\tWarning\tFailed\tNo", "cedar|kubelet"),
        ("Warning  FailedScheduling  <unknown>  default-scheduler  No", "|default-scheduler"),
    ] {
        assert_eq!(records(row), [format!("|{names}||Error|{row}")]);
    }
}

#[test]
fn parts_of_container_lines_are_joined_and_json_is_decoded() {
    let expected = [
        "2025-03-04T10:17:00.000000002Z||||Unstated|between",
        r#"2025-03-04T10:17:00.000000001Z||||Warning|{"level":"warn","msg":"a long line"}"#,
        r#"2025-03-04T10:17:01.5Z||||Error|E0304 10:17:01.000000 1 sample.go:1] half and "half" & 😀"#,
        "2025-03-04T10:17:02Z|alder|systemd|etcd.service|Error|one two",
    ];
    assert_eq!(records(CONTAINER), expected);
}

#[test]
fn prose_is_offered_but_is_not_a_log() {
    let prose = "Hello,\nmy cluster failed at 10:15:01 on May 4.\nNote: I tried turning it off.\nWarning signs were there.\n";
    let (records, summary) = read(prose);
    assert_eq!((records.len(), summary.lines, summary.log_lines), (4, 4, 0));
    for output in [
        "failed to pull: no such host",
        "Error from server: no",
        "NAME  READY  AGE",
        "Active: failed",
    ] {
        assert_eq!(read(output).1.log_lines, 1, "{output}");
    }
}
