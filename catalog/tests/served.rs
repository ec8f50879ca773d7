//! Lines that tell of one request, much of which a client chose.

use std::sync::Arc;

use firstfault_catalog::{Catalog, Recogniser};
use firstfault_model::{Kind, Record};

const TRACE: &str = r#"I0102 03:04:05.000006       1 trace.go:236] Trace[7]: "List" accept:application/json, */*,audit-id:1,client:10.0.0.5,api-group:,name:,namespace:,protocol:HTTP/2.0,resource:pods,scope:cluster,url:/api/v1/pods,user-agent:AGENT,verb:LIST (02-Jan-2030 03:04:01.000) (total time: 4000ms):"#;
const OLD_TRACE: &str = r#"Trace[7]: "List" url:/apis/apps/v1/namespaces/a/deployments,user-agent:AGENT,client:fd00::5 (02-Jan-2030 03:04:01.000) (total time: 4000ms):"#;
const ACCESS: &str = r#"I0102 03:04:05.000006       1 httplog.go:134] "HTTP" verb="LIST" URI="/api/v1/secrets?limit=500" latency="2ms" userAgent="AGENT" audit-ID="1" srcIP="10.0.0.5:41000" apf_pl="a" resp=STATUS"#;
const TIMEOUT: &str = r#"E0102 03:04:05.000006       1 wrap.go:53] "Timeout or abort while handling" logger="UnhandledError" method="GET" URI="/api/v1/nodes?AGENT" auditID="1""#;
const LATE: &str = r#"E0102 03:04:05.000006       1 timeout.go:140] "Post-timeout activity" timeElapsed="1ms" method="GET" path="/api/v1/namespaces/a/pods/AGENT" result=null"#;
const OLD_LATE: &str = r#"E0102 03:04:05.000006       1 timeout.go:142] post-timeout activity - time-elapsed: 1ms, GET "/api/v1/namespaces/a/pods/AGENT" result: <nil>"#;
const STEP: &str =
    r#"Trace[7]: ["Create etcd3" audit-id:AGENT,key:/pods/a/b,type:*core.Pod 510ms (03:04:05.000)"#;

/// The causes that `message` shows, and the subjects of its other events.
fn read(recogniser: &mut Recogniser, message: &str) -> Vec<String> {
    if !recogniser.wants(message.as_bytes()) {
        return Vec::new();
    }
    let record = Record { program: "kube-apiserver", message, ..Record::default() };
    let signals = recogniser.read(&record).iter().map(|event| event.signal.clone());
    let told = |it: firstfault_model::Signal| match it.kind {
        Kind::Fault => format!("{} {:?}", it.name, it.attributes.strength),
        _ => it.subject,
    };
    signals.map(told).collect()
}

#[test]
fn the_verb_the_resource_and_the_client_are_read() {
    let recogniser = &mut Recogniser::new(Arc::new(Catalog::builtin()));
    let mut of = |line: &str| read(recogniser, &line.replace("AGENT", "sync/v1.2 (linux/amd64)"));
    assert_eq!(of(TRACE), [r#"LIST pods from "sync/v1.2" at 10.0.0.5"#]);
    assert_eq!(of(OLD_TRACE), [r#"LIST deployments from "sync/v1.2" at fd00::5"#]);
    let refused = ACCESS.replace("STATUS", "429");
    assert_eq!(
        of(&refused),
        ["apiserver.overloaded Evidence", r#"LIST secrets from "sync/v1.2" at 10.0.0.5"#]
    );
    assert_eq!(of(TIMEOUT), ["apiserver.overloaded Hint", "LIST nodes"]);
    assert_eq!(of(&TRACE.replace("verb:LIST", "verb:WATCH")), [""; 0]);
    assert_eq!(of(&refused.replace("secrets?", "namespaces/a/pods/b/eviction?")), [""; 0]);
}

#[test]
fn no_words_that_a_client_sends_are_a_fault() {
    let catalog = Arc::new(Catalog::builtin());
    let recogniser = &mut Recogniser::new(Arc::clone(&catalog));
    let examples = catalog.causes().iter().filter_map(|cause| cause.example());
    for words in examples.chain([r#"" resp=429 "#, "(total time: 1ms): slow fdatasync"]) {
        let words = words.replace('\n', " ");
        let quoted = words.replace('\\', "\\\\").replace('"', "\\\"");
        let served = ACCESS.replace("STATUS", "200");
        let bare = [TRACE, OLD_TRACE, STEP].map(|line| (line, &words));
        let in_quotes = [&served, TIMEOUT, LATE, OLD_LATE].map(|line| (line, &quoted));
        for (line, words) in bare.into_iter().chain(in_quotes) {
            let found = read(recogniser, &line.replace("AGENT", words));
            let is_harmless =
                |it: &String| it.starts_with("LIST ") || it == "apiserver.overloaded Hint";
            assert!(found.iter().all(is_harmless), "{found:?} from {words}");
        }
    }
}
