use firstfault_logs::{LineParser, Origin};
use jiff::tz::TimeZone;

use crate::support::*;

fn parser(path: &str) -> LineParser {
    LineParser::new(Origin::of(path.as_ref()), TimeZone::UTC)
}

fn follow(path: &str, text: &str) -> Vec<String> {
    let (mut parser, mut records) = (parser(path), Records::default());
    for line in text.split_inclusive('\n') {
        parser.line(line.as_bytes(), options().now, &mut records);
    }
    parser.flush(&mut records);
    records.0
}

#[test]
fn a_followed_file_gives_what_a_saved_one_does() {
    let syslog = JOURNAL.split_inclusive('\n').skip(2).collect::<String>();
    assert_eq!(follow("syslog", &syslog), records(&syslog));
    assert_eq!(follow("0.log", CONTAINER)[..3], records(CONTAINER)[..3]);
    let klog =
        "E0304 10:15:01.000000 1 a.go:1] err=<\n\tone\n >\nI0304 10:15:02.000000 1 a.go:1] b";
    assert_eq!(follow("log", klog), records(klog));
}

#[test]
fn a_container_cannot_speak_as_another_program() {
    let forged = "Mar 04 10:15:01 alder etcd[7]: hello";
    let quoted = r#"time="2025-03-04 10:15:01" level=info msg="no" component=etcd stream=stderr"#;
    for line in [forged, quoted] {
        for line in [line, &format!("2025-03-04T10:15:01Z stdout F {line}")] {
            let records = follow("/var/log/pods/shop_cart-0_1/web/0.log", line);
            assert!(records[0].contains("||web||"), "{records:?}");
        }
    }
}

#[test]
fn half_a_line_waits_through_a_flush() {
    let (mut parser, mut records) = (parser("0.log"), Records::default());
    parser.line(b"2025-03-04T10:15:01Z stdout P one ", options().now, &mut records);
    parser.flush(&mut records);
    assert!(records.0.is_empty() && !parser.is_idle());
    parser.line(b"2025-03-04T10:15:02Z stdout F line", options().now, &mut records);
    parser.flush(&mut records);
    assert!(parser.is_idle());
    assert_eq!(records.0, ["2025-03-04T10:15:01Z||||Unstated|one line"]);
}
