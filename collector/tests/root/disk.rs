use std::fs;
use std::path::Path;
use std::process::Command;

use tonic::Code;

use crate::support::*;

struct Tmpfs<'a>(&'a Path);

impl<'a> Tmpfs<'a> {
    fn mount(dir: &'a Path) -> Self {
        let mounted =
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(dir).status();
        assert!(mounted.unwrap().success());
        Self(dir)
    }
}

impl Drop for Tmpfs<'_> {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(self.0).status().unwrap();
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn on_a_full_disk_nothing_is_acknowledged_and_nothing_is_lost() {
    let dir = tempfile::tempdir().unwrap();
    let _tmpfs = Tmpfs::mount(dir.path());
    let (collector, connection) = start(options(dir.path())).await;
    let mut agent = Agent::connect(&connection, hello("a", "node-1")).await.unwrap();
    agent.send(1, vec![fault("x", 1)]).await.unwrap();

    let ballast = dir.path().join("ballast");
    fs::write(&ballast, vec![0; 4 << 20]).unwrap_err();
    let events = vec![fault("x", 1); 1_000];
    let refusal = agent.send(2, events.clone()).await.unwrap_err();
    assert!(refusal.code() == Code::Unavailable && refusal.message().contains("full"), "{refusal}");
    assert!(!is_ready(&collector).await);

    fs::remove_file(ballast).unwrap();
    let mut agent = Agent::connect(&connection, hello("a", "node-1")).await.unwrap();
    assert_eq!(agent.welcome.acknowledged, 1);
    agent.send(2, events).await.unwrap();
    incidents_when(&connection, |all| all.iter().any(|it| it.count == 1_001)).await;
    until(async || is_ready(&collector).await).await;
}
