//! Failures in words that no rule knows.

use std::sync::Arc;

use firstfault_catalog::Recogniser;
use firstfault_engine::Diagnosis;
use firstfault_model::{Event, Incident, Level, Record, Severity, Source};

use crate::cluster::{CATALOG, Cluster, at};
use crate::lines::{DISK_FULL, KUBELET_EXITED, LEASE_ACQUIRED, Line};
use crate::steps::{NOTHING, pages};

const CANNOT_LIST: Line = (
    "kube-scheduler",
    r#"E0102 03:04:05.000001 1 reflector.go:205] "Failed to watch" err="failed to list *v1.Node: the gate is shut""#,
);
const LID_IS_OPEN: Line =
    ("kubelet", "E0102 03:04:05.000001 1 seal.go:9] cannot seal the jar: close lid: lid is bent");
const SHELF_IS_DUSTY: Line =
    ("kubelet", "E0102 03:04:05.000001 1 shelf.go:9] cannot dust: reach up: lift arm: too high");

thread_local! {
    static RECOGNISER: std::cell::RefCell<Recogniser> = Recogniser::new(Arc::clone(&CATALOG)).into();
}

fn errors(node: &str, (program, message): (&str, &str), second: i64) -> Vec<Event> {
    let (time, source, level) = (Some(at(second)), Source::Journal, Level::Error);
    let record = Record { time, node, program, source, level, message, ..Record::default() };
    RECOGNISER.with_borrow_mut(|recogniser| recogniser.read(&record).to_vec())
}

fn fail(cluster: &mut Cluster, node: &str, line: (&str, &str)) {
    errors(node, line, cluster.now).iter().for_each(|event| cluster.engine.observe(event));
}

fn texts(incident: &Incident) -> Vec<&str> {
    incident.evidence.iter().map(|line| line.text.as_str()).collect()
}

#[test]
fn vital_work_that_keeps_failing_pages_once_and_resolves() {
    let mut cluster = Cluster::new();
    cluster.repeat(80, |cluster| fail(cluster, "n1", CANNOT_LIST));
    assert_eq!(cluster.live(), NOTHING);
    cluster.repeat(40, |cluster| fail(cluster, "n1", CANNOT_LIST));
    assert_eq!(cluster.live(), ["unknown open critical n1"]);
    assert!(cluster.only().title.starts_with("kube-scheduler on n1 keeps failing to read"));
    assert_eq!(texts(cluster.only()), [CANNOT_LIST.1]);
    cluster.wait(700);
    assert_eq!(cluster.told, ["opened unknown", "resolved unknown"]);
}

#[test]
fn two_lines_that_a_full_spool_has_folded_are_two_tries() {
    let mut cluster = Cluster::new();
    cluster.wait(600);
    for event in errors("n1", CANNOT_LIST, cluster.now) {
        cluster.engine.observe(&Event { first: Some(at(1)), count: 2, ..event });
    }
    cluster.wait(30);
    assert_eq!(cluster.told, NOTHING);
}

#[test]
fn one_scheduler_of_two_is_a_warning() {
    let mut cluster = Cluster::new();
    let started =
        ("kube-scheduler", "I0102 03:04:05.000001 1 server.go:1] Starting Kubernetes Scheduler");
    for node in ["n1", "n2"] {
        [started, LEASE_ACQUIRED].into_iter().for_each(|line| cluster.log(node, line));
    }
    cluster.repeat(200, |cluster| fail(cluster, "n1", CANNOT_LIST));
    assert_eq!(cluster.live(), ["unknown open warning n1"]);
}

#[test]
fn any_other_error_is_a_warning_however_long_and_often_it_comes() {
    let mut cluster = Cluster::new();
    cluster.repeat(280, |cluster| fail(cluster, "n1", LID_IS_OPEN));
    assert_eq!(cluster.live(), NOTHING);
    cluster.repeat(900, |cluster| (0..5).for_each(|_| fail(cluster, "n1", LID_IS_OPEN)));
    assert_eq!(cluster.live(), ["unknown open warning n1"]);
    assert_eq!(pages(&cluster), NOTHING);
}

#[test]
fn a_burst_at_each_step_of_a_rolling_restart_opens_nothing() {
    let mut cluster = Cluster::new();
    for _ in 0..3 {
        cluster.repeat(20, |cluster| (0..100).for_each(|_| fail(cluster, "n1", CANNOT_LIST)));
        cluster.wait(45);
    }
    assert!(cluster.incidents.is_empty());
}

#[test]
fn nothing_that_a_tenant_causes_or_names_opens_an_incident() {
    let mut cluster = Cluster::new();
    let header = "E0102 03:04:05.000001 1 a.go:1]";
    let lines = [
        ("kubelet", format!(r#"{header} "Cannot seal" err="bent" pod="shop/web-0""#)),
        (
            "kubelet",
            format!(r#"{header} "Cannot seal" err="] Unable to register node" pod="shop/a""#),
        ),
        ("kubelet", format!(r#"{header} "Cannot seal" err="pod=kube-system/a" pod="shop/a""#)),
        ("kubelet", format!(r#"{header} object-"shop"/"a": Failed to watch *v1.Secret: bent"#)),
        ("kube-controller-manager", format!("{header} error syncing job: shop/a: bent")),
        ("containerd", r#"level=error msg="cannot seal container 0a1b: bent""#.to_owned()),
        ("kernel", "app[12]: segfault at 0 error 4 in libc.so".to_owned()),
        ("grafana", CANNOT_LIST.1.to_owned()),
    ];
    cluster.repeat(600, |cluster| {
        lines.iter().for_each(|(program, line)| fail(cluster, "n1", (program, line)));
    });
    assert!(cluster.incidents.is_empty(), "{:?}", cluster.live());
}

#[test]
fn a_known_cause_takes_the_errors_that_began_with_it_and_no_older_ones() {
    let mut cluster = Cluster::new();
    cluster.repeat(400, |cluster| fail(cluster, "n2", LID_IS_OPEN));
    cluster.repeat(200, |cluster| {
        fail(cluster, "n1", CANNOT_LIST);
        fail(cluster, "n2", LID_IS_OPEN);
        ["n1", "n2"].into_iter().for_each(|node| cluster.log(node, DISK_FULL));
    });
    assert_eq!(cluster.live(), ["host.disk-full open critical n1,n2", "unknown open warning n2"]);
}

#[test]
fn an_exit_shows_what_is_new_and_absent_from_peers_and_no_boilerplate() {
    let mut cluster = Cluster::new();
    let chronic = ("kubelet", "E0102 03:04:05.000001 1 a.go:1] cannot hum: a: b: c: no tune");
    cluster.repeat(100, |cluster| fail(cluster, "n1", chronic));
    cluster.repeat(60, |cluster| {
        fail(cluster, "n2", SHELF_IS_DUSTY);
        [chronic, SHELF_IS_DUSTY, LID_IS_OPEN].into_iter().for_each(|it| fail(cluster, "n1", it));
        cluster.log("n1", KUBELET_EXITED);
    });
    assert_eq!(texts(cluster.only()), [LID_IS_OPEN.1, SHELF_IS_DUSTY.1, chronic.1]);
}

/// A word of letters alone, so that each number makes another template.
fn word(number: i64) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

#[test]
fn ever_new_lines_take_bounded_room_and_hide_no_failure() {
    let (mut cluster, mut passed_on) = (Cluster::new(), 0);
    let mut sizes = Vec::new();
    for round in 0..40 {
        for number in 0..200 {
            let line = format!("E0102 03:04:05.000001 1 a.go:1] no {}", word(round * 200 + number));
            let events = errors("n1", ("kubelet", &line), cluster.now);
            passed_on += events.len();
            events.iter().for_each(|event| cluster.engine.observe(event));
        }
        fail(&mut cluster, "n1", CANNOT_LIST);
        cluster.wait(5);
        sizes.push(cluster.engine.save().len());
    }
    assert!(passed_on <= 32 * 21, "{passed_on}");
    assert!(sizes[39] < 40_000, "{sizes:?}");
    assert_eq!(cluster.live(), ["unknown open critical n1"]);
}

#[test]
fn a_template_holds_no_secret() {
    let template = |secret: &str| {
        let line =
            format!("E0102 03:04:05.000001 1 a.go:1] cannot seal: password={secret} is bent");
        errors("n1", ("kubelet", &line), 0).pop().unwrap()
    };
    let (one, other) = (template("hunter"), template("swordfish"));
    assert!(one.is_template() && !one.text.contains("hunter"));
    assert_eq!(one, other);
}

/// The severities of the incidents in a log that has `line` at these `seconds`, and ends at 1000.
fn diagnosed(line: Line, seconds: &[i64], is_whole: bool) -> Vec<Severity> {
    let mut diagnosis = Diagnosis::new(Arc::clone(&CATALOG));
    let events = seconds.iter().flat_map(|second| errors("n1", line, *second));
    events.for_each(|event| diagnosis.observe(&event));
    diagnosis.log_ends("n1", at(1000), is_whole);
    diagnosis.incidents().into_iter().map(|incident| incident.severity).collect()
}

#[test]
fn a_whole_log_is_broken_only_if_it_ends_with_the_failure() {
    let noisy_start: Vec<_> = (0..60).map(|step| step * 10).collect();
    assert_eq!(diagnosed(LID_IS_OPEN, &noisy_start, true), []);
    assert_eq!(diagnosed(LID_IS_OPEN, &[999], true), []);
    assert_eq!(diagnosed(LID_IS_OPEN, &[970, 985, 999], true), [Severity::Warning]);
    assert_eq!(diagnosed(LID_IS_OPEN, &[999, 985, 970], true), [Severity::Warning]);
    assert_eq!(diagnosed(CANNOT_LIST, &[970, 985, 999], true), [Severity::Critical]);
}

#[test]
fn one_error_that_a_person_picked_is_enough() {
    assert_eq!(diagnosed(LID_IS_OPEN, &[5], false), [Severity::Warning]);
}
