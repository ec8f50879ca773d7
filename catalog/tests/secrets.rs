//! Random secrets, planted where programs print them, reach no event.

use std::sync::Arc;

use fastrand::Rng;
use firstfault_catalog::{Catalog, Recogniser};
use firstfault_model::{Event, Level, Record};
use jiff::Timestamp;

const FAULT: &str = r#"failed to pull and unpack image "r.test/shop:v1": failed to do request: Head "https://r.test/v2/shop/manifests/v1": dial tcp 192.0.2.7:443: i/o timeout"#;
const HEADER: &str = "E0102 03:04:05.678901 900 kuberuntime_manager.go:1256]";

/// A place for a secret. In `form`, `SECRET` stands for it as it is, and `QUOTED` for it in quotes.
struct Place {
    form: &'static str,
    /// The characters, beside letters and digits, that a secret may hold there.
    symbols: &'static str,
}

const ANY: &str = " ,:;{}[]()<>\"'\\\n\t@/#=&$é";
const PLACES: &[Place] = &[
    Place {
        form: "container &Container{Name:db,Image:r.test/shop:v1,Command:[sh -c SECRET],Args:[SECRET],WorkingDir:,Env:[]EnvVar{EnvVar{Name:A,Value:SECRET,ValueFrom:nil,},},Stdin:false,} start failed in pod db-0_shop(1f2e)",
        symbols: ANY,
    },
    Place {
        form: r#"pod {"metadata":{"annotations":{"a":QUOTED}},"spec":{"containers":[{"args":["-x",QUOTED],"env":[{"name":"A","value":QUOTED}]}]}}"#,
        symbols: ANY,
    },
    Place {
        form: r#"v1.Container{Name:"db", Args:[]string{QUOTED}, Env:[]v1.EnvVar{v1.EnvVar{Name:"A", Value:QUOTED}}}"#,
        symbols: ANY,
    },
    Place { form: r#"config:{args:QUOTED envs:{key:"A" value:QUOTED}}"#, symbols: ANY },
    Place { form: r#"ExecSync cmd=["sh","-c",QUOTED]"#, symbols: ANY },
    Place { form: r#"secret {"data":{"a":QUOTED}} body=QUOTED"#, symbols: ANY },
    Place {
        form: "{Name:db Args:[SECRET] Env:[{Name:A Value:SECRET}] TTY:false}",
        symbols: " ,:;]}()'\\@/#=",
    },
    Place { form: "using postgres://app:SECRET@db.test:5432/shop", symbols: "@:/#?&=!$%'(),;<>\\" },
    Place { form: "using app:SECRET@tcp(db.test:3306)/shop", symbols: "@:/#?&=!$%'(),;<>\\" },
    Place { form: "using https://blobs.test/a?sig=SECRET&se=1", symbols: "%/+=" },
    Place { form: "ran db --password=SECRET --v=2", symbols: "@:/#?&=!$%,;<>{}[]" },
    Place { form: "ran db --password QUOTED --v=2", symbols: ANY },
    Place { form: "using ?next=https%3A%2F%2Fapp%3ASECRET%40db.test", symbols: "%-._" },
    Place {
        form: "sent Authorization: Digest username=\"app\", response=\"SECRET\"",
        symbols: " ,;=/+",
    },
    Place { form: "sent Cookie: a=b; sid=SECRET; c=d", symbols: "%/+=-." },
    Place { form: "ran env A=SECRET B=QUOTED db", symbols: "@:/#?&=!$%,;<>" },
    Place { form: "ran mysql -pSECRET shop", symbols: "@:/#?&=!$%,;<>" },
    Place { form: "ran curl -u ops:SECRET https://r.test", symbols: "@:/#?&=!$%,;<>" },
];

/// A secret in which no run of symbols is long, so that any piece that leaks shows a word.
fn secret(random: &mut Rng, symbols: &str, words: &mut Vec<String>) -> String {
    let symbols: Vec<char> = symbols.chars().collect();
    let mut secret = String::new();
    for place in 0..random.usize(1..5) {
        for _ in 0..if place == 0 { 0 } else { random.usize(1..4) } {
            secret.extend(random.choice(&symbols));
        }
        let word: String = ['Z'].into_iter().chain((0..7).map(|_| random.alphanumeric())).collect();
        secret += &word;
        words.push(word);
    }
    secret
}

/// As Go's `%q` writes it.
fn quoted(text: &str) -> String {
    let text = text.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", text.replace('\n', r"\n").replace('\t', r"\t"))
}

/// As Go's `encoding/json` writes it.
fn json(text: &str) -> String {
    quoted(text).replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e")
}

const LOGGERS: &[fn(&str) -> String] = &[
    |text| format!("{HEADER} {text}"),
    |text| format!(r#"{HEADER} "Unhandled Error" err={} logger="UnhandledError""#, quoted(text)),
    |text| format!(r#"time="2026-01-02T03:04:05Z" level=error msg={}"#, quoted(text)),
    |text| format!(r#"{{"level":"error","ts":"2026-01-02T03:04:05Z","msg":{}}}"#, quoted(text)),
    |text| format!(r#"{{"level":"error","msg":{}}}"#, json(text)),
];

/// The events of `lines`, which the kubelet wrote at once, and of its exit after them.
fn events_of<'a>(
    recogniser: &mut Recogniser,
    lines: impl IntoIterator<Item = &'a str>,
) -> Vec<Event> {
    let exit = ("F0102 03:04:05.678901 900 server.go:1] the frobnicator gave up", Level::Fatal);
    let mut events = Vec::new();
    for (message, level) in lines.into_iter().map(|line| (line, Level::Error)).chain([exit]) {
        let time = Some(Timestamp::UNIX_EPOCH);
        if recogniser.wants(message.as_bytes()) {
            let record = Record { message, level, time, program: "kubelet", ..Record::default() };
            events.extend_from_slice(recogniser.read(&record));
        }
    }
    events
}

fn recogniser() -> Recogniser {
    Recogniser::new(Arc::new(Catalog::builtin()))
}

/// A line with secrets at `place`, logged by one to three loggers in turn, and the secrets' words.
fn planted(random: &mut Rng, place: &Place) -> (String, Vec<String>) {
    let mut words = Vec::new();
    let (bare, in_quotes) =
        (secret(random, place.symbols, &mut words), secret(random, ANY, &mut words));
    let text = place.form.replace("SECRET", &bare).replace("QUOTED", &quoted(&in_quotes));
    let mut line = format!("{text}: {FAULT}");
    for _ in 0..random.usize(1..4) {
        line = random.choice(LOGGERS).expect("there are loggers")(&line);
    }
    (line, words)
}

fn assert_hidden(events: &[Event], words: &[String], line: &str) {
    let said = format!("{events:?}");
    assert!(!words.iter().any(|word| said.contains(word)), "{line}\n{}", events[0].text);
}

fn first_cause(events: &[Event]) -> &str {
    events.iter().find(|event| !event.is_template()).map_or("", |event| &event.signal.name)
}

#[test]
fn a_planted_secret_goes_and_the_fault_after_it_stays() {
    let (mut random, mut recogniser) = (Rng::with_seed(13), recogniser());
    for place in PLACES.iter().cycle().take(3000) {
        let (line, words) = planted(&mut random, place);
        let events = events_of(&mut recogniser, [&*line]);
        assert_hidden(&events, &words, &line);
        assert_eq!(events[0].signal.name, "registry.unreachable", "{line}\n{}", events[0].text);
    }
}

#[test]
fn a_spec_that_is_cut_short_leaks_nothing() {
    let (mut random, mut recogniser) = (Rng::with_seed(14), recogniser());
    for place in PLACES.iter().filter(|place| place.symbols == ANY).cycle().take(2000) {
        let (line, words) = planted(&mut random, place);
        let line = &line[..line.floor_char_boundary(random.usize(..line.len()))];
        assert_hidden(&events_of(&mut recogniser, [line]), &words, line);
    }
}

#[test]
fn a_value_with_line_breaks_leaks_from_none_of_its_records() {
    let value = "Zone\nfailed to use Ztwo: no space left on device\nZthree";
    let spec = PLACES[0].form.replace("SECRET", value);
    let indented = spec.replace('\n', "\n\t");
    for message in [
        format!("{HEADER} {spec}: {FAULT}"),
        format!("{HEADER} \"Unhandled Error\" err=<\n\t{indented}: {FAULT}\n > logger=\"a\""),
    ] {
        let events = events_of(&mut recogniser(), message.lines());
        assert_hidden(&events, &["Zone", "Ztwo", "Zthree"].map(String::from), &message);
        assert_eq!(first_cause(&events), "registry.unreachable");
    }
}

#[test]
fn a_fault_after_a_spec_that_was_cut_short_is_still_read() {
    let cut = format!("{HEADER} container &Container{{Name:db,Image:db,Command:[sh");
    let events = events_of(&mut recogniser(), [&*cut, &format!("{HEADER} {FAULT}")]);
    assert_eq!(first_cause(&events), "registry.unreachable");
}

#[test]
fn the_short_last_line_of_a_key_goes_when_it_is_logged_alone() {
    let full = "Zm9yIHRlc3RzIG9ubHk6IHRoaXMgaXMgbm8ga2V5LCBidXQgbG9va3MgbGlrZSBp";
    for logger in LOGGERS {
        let lines = ["-----BEGIN PRIVATE KEY-----", full, "dGFpbA==", "-----END PRIVATE KEY-----"]
            .map(logger);
        let events = events_of(&mut recogniser(), lines.iter().map(String::as_str));
        assert!(events.iter().any(|event| event.text.contains("-----END")), "{events:?}");
        assert_hidden(&events, &[full, "dGFpbA"].map(String::from), &lines[2]);
    }
}
