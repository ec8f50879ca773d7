use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use firstfault_catalog::Catalog;
use firstfault_model::Event;

use super::*;
use crate::{NodeReader, Progress, SourceOptions};

const BAD_FLAG: &str = "Error: unknown flag: --network-plugin";

fn catalog() -> Arc<Catalog> {
    Catalog::with_files(&[]).unwrap().into()
}

/// Reads the node under `root` to its end, and is dropped without a word, as if it were killed.
fn read_live(root: &Path) -> Vec<Event> {
    let options = SourceOptions {
        record: Some(root.join("recording")),
        ..SourceOptions::logs_only("node".into(), root.into())
    };
    let mut sources = NodeReader::open(options, catalog(), &Progress::default()).unwrap();
    sources.expire_timers();
    while sources.has_more() {
        sources.read();
    }
    let events = sources.flush(&mut Progress::default());
    std::mem::forget(sources);
    events
}

fn play(lines: &[&str]) -> Vec<Event> {
    let readings: Vec<_> = lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut player = Player::new("node", catalog(), &readings);
    while player.next_time().is_some() {
        player.play_turn();
    }
    player.flush(Timestamp::now())
}

#[tokio::test]
async fn a_replay_gives_the_events_that_were_read_live() {
    let root = tempfile::tempdir().unwrap();
    let line = format!("{} stderr F {BAD_FLAG}\n", Timestamp::now());
    for (path, text) in [
        ("var/log/pods/kube-system_etcd-a_1/etcd/0.log", line.repeat(3)),
        ("etc/containerd/config.toml", String::new()),
    ] {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let live = read_live(root.path());
    for name in ["config.bad-flag", "file-modified"] {
        assert!(live.iter().any(|event| event.signal.name == name), "{name} in {live:?}");
    }
    let recording = fs::read_to_string(root.path().join("recording")).unwrap();
    let names_and_counts = |events: Vec<Event>| -> Vec<_> {
        events.into_iter().map(|event| (event.signal, event.count, event.text)).collect()
    };
    let played = play(&recording.lines().collect::<Vec<_>>());
    assert_eq!(names_and_counts(played), names_and_counts(live));
}

#[tokio::test]
async fn a_recording_is_private_and_goes_on_after_a_torn_line() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("recording");
    read_live(root.path());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    fs::write(&path, fs::read_to_string(&path).unwrap() + r#"{"at":17"#).unwrap();
    read_live(root.path());
    let text = fs::read_to_string(&path).unwrap();
    let lines = text.lines().filter_map(|line| serde_json::from_str::<Recorded>(line).ok());
    assert_eq!(lines.filter(|line| matches!(line.reading, Reading::Start)).count(), 2);
}

#[test]
fn a_replayed_journal_entry_goes_through_the_trust_checks() {
    let from_user = |uid: u32| {
        let fields = format!(r#"[0,{{"SYSLOG_IDENTIFIER":"kubelet","_UID":"{uid}"}}]"#);
        let entry = format!(r#"{{"time":1,"fields":0,"message":"{BAD_FLAG}"}}"#);
        play(&[
            &format!(r#"{{"at":1,"reading":{{"fields":{fields}}}}}"#),
            &format!(r#"{{"at":1,"reading":{{"journal":{entry}}}}}"#),
        ])
    };
    assert_eq!(from_user(0)[0].signal.name, "config.bad-flag");
    assert_eq!(from_user(1000), []);
}

#[test]
fn a_replay_leaves_out_what_the_nodes_files_showed_to_be_a_wait() {
    let message = "command failed: open /var/lib/kubelet/config.yaml: no such file or directory";
    let entry = format!(r#"{{"time":1,"fields":0,"message":"{message}"}}"#);
    let readings = [
        r#"{"at":1,"reading":{"fields":[0,{"SYSLOG_IDENTIFIER":"kubelet","_UID":"0"}]}}"#,
        &format!(r#"{{"at":1,"reading":{{"journal":{entry}}}}}"#),
        r#"{"at":1,"reading":{"awaits_setup":{"component":"kubelet","time":"1970-01-01T00:00:01Z"}}}"#,
    ];
    assert_eq!(play(&readings[..2])[0].signal.name, "config.file-missing");
    assert_eq!(play(&readings), []);
}
