use firstfault_logs::{Options, Period, Reader, Sink};
use firstfault_model::Record;
use jiff::tz::{TimeZone, offset};

use crate::support::*;

#[test]
fn months_are_read_in_other_languages() {
    for (month, number) in [
        ("6月", 6),
        ("十二月", 12),
        ("Dez", 12),
        ("mars", 3),
        ("juil.", 7),
        ("juin", 6),
        ("окт", 10),
        ("3월", 3),
    ] {
        let time = &times(&format!("{month} 04 10:15:01 alder etcd[7]: hello"))[0];
        assert_eq!(time[4..], format!("-{number:02}-04T10:15:01Z"), "{month}");
    }
    assert_eq!(records("xyz 04 10:15:01 alder etcd[7]: hello"), ["|alder|etcd||Unstated|hello"]);
}

#[test]
fn a_missing_year_is_the_last_one_that_fits() {
    let log = "Dec 31 23:59:59 a b: c\nJan 01 00:00:01 a b: c";
    assert_eq!(times(log), ["2024-12-31T23:59:59Z", "2025-01-01T00:00:01Z"]);
    let across_today = "Jun 14 00:00:00 a b: c\nJun 20 00:00:00 a b: c";
    assert_eq!(times(across_today), ["2024-06-14T00:00:00Z", "2024-06-20T00:00:00Z"]);
    assert_eq!(times("Feb 29 00:00:00 a b: c"), ["2024-02-29T00:00:00Z"]);
    assert_eq!(times("Feb 30 00:00:00 a b: c"), [""]);
}

#[test]
fn a_missing_year_comes_from_any_line_that_has_one() {
    let log = "E0304 10:15:01.000000 1 a.go:1] no\n2019-03-04 10:15:02.000000 I | raft: yes";
    assert_eq!(times(log), ["2019-03-04T10:15:01Z", "2019-03-04T10:15:02Z"]);
}

#[test]
fn one_moment_in_several_zones_is_one_time() {
    for paste in [
        // A line holds both clocks, and another node keeps another zone.
        "Mar 04 18:15:01 alder kubelet[1]: hello\n\
         Mar 04 18:15:01 alder containerd[2]: time=\"2025-03-04T10:15:01Z\" level=info msg=a\n\
         Mar 04 05:15:01 birch containerd[2]: time=\"2025-03-04T10:15:01Z\" level=info msg=a\n\
         E0304 10:15:01.000000 1 a.go:1] from a container\n",
        // The times only line up.
        "Mar 04 12:15:01 alder kubelet[1]: hello\n{\"level\":\"info\",\"ts\":\"2025-03-04T10:15:01Z\"}",
        "2025-03-04T15:45:01+05:30 alder kubelet[1]: I0304 15:45:01.000000 1 a.go:1] a\n\
         E0304 15:45:01.000000 1 a.go:1] b",
    ] {
        assert!(
            times(paste).iter().all(|time| time == "2025-03-04T10:15:01Z"),
            "{:?}",
            times(paste)
        );
    }
}

#[test]
fn with_no_clue_the_readers_zone_applies() {
    let options = Options { zone: TimeZone::fixed(offset(2)), ..options() };
    let (records, _) = read_with(options, &b"Mar 04 12:15:01 alder etcd[7]: hello"[..]);
    assert!(records[0].starts_with("2025-03-04T10:15:01Z"));
}

#[test]
fn files_in_a_folder_share_their_year_and_zone() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), "E0304 18:15:01.000000 1 a.go:1] no").unwrap();
    let zoned = "Mar 04 18:15:01 alder containerd[2]: time=\"2019-03-04T10:15:01Z\" level=info";
    std::fs::write(folder.path().join("b"), gzip(zoned)).unwrap();
    let (records, _) = read_path(folder.path());
    assert_eq!(records.iter().filter(|r| r.starts_with("2019-03-04T10:15:01Z")).count(), 2);
}

#[test]
fn since_and_until_keep_their_ends_and_what_has_no_time() {
    let (since, until) = ("2025-03-04T10:15:04Z".parse().ok(), "2025-03-04T10:15:05Z".parse().ok());
    let (records, summary) = read_with(Options { since, until, ..options() }, JOURNAL.as_bytes());
    assert_eq!(records.len(), 3);
    assert_eq!(
        summary.nodes["alder"],
        Period { first: since.unwrap(), last: until.unwrap(), records: 2 }
    );
}

#[test]
fn unwanted_records_still_show_how_long_a_node_logged() {
    struct Uninterested(u64);
    impl Sink for Uninterested {
        fn wants(&mut self, _: &[u8]) -> bool {
            false
        }
        fn record(&mut self, record: &Record<'_>) {
            panic!("{record:?} was not wanted");
        }
        fn progress(&mut self, bytes: u64) {
            self.0 = bytes;
        }
    }
    let (mut reader, mut sink) = (Reader::new(options()), Uninterested(0));
    reader.stream("one", JOURNAL.as_bytes(), &mut sink);
    reader.stream("two", &gzip(JOURNAL)[..], &mut sink);
    let Period { first, last, .. } = reader.finish().nodes["alder"];
    assert_eq!(format!("{first} {last}"), "2025-03-04T10:15:01Z 2025-03-04T10:15:06Z");
    assert_eq!(sink.0, (JOURNAL.len() + gzip(JOURNAL).len()) as u64);
}
