use std::env;
use std::path::PathBuf;

use firstfault_collector::credentials::{Authority, Role};
use firstfault_collector::{Collector, Options};
use tokio::process::Command;

use crate::support::*;

/// Runs a program from `scripts/install-tools`, and returns its output or its complaint.
async fn run(program: &str, arguments: &[&str]) -> Result<String, String> {
    let home = || PathBuf::from(env::var_os("HOME").unwrap()).join(".cache");
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let ran =
        Command::new(cache.join("firstfault/tools/bin").join(program)).args(arguments).output();
    let ran = ran.await.expect("run scripts/install-tools");
    let text = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    if ran.status.success() { Ok(text) } else { Err(text) }
}

#[tokio::test]
#[ignore = "needs buf"]
async fn the_contract_passes_buf_lint() {
    run("buf", &["lint", concat!(env!("CARGO_MANIFEST_DIR"), "/../proto")]).await.unwrap();
}

#[tokio::test]
#[ignore = "needs grpcurl"]
async fn grpcurl_needs_no_proto_files_but_does_need_a_token() {
    let dir = tempfile::tempdir().unwrap();
    let authority = Authority::in_data_dir(dir.path());
    authority.init(&[]).unwrap();
    let collector =
        Collector::start(Options { secure_loopback: true, ..options(dir.path()) }).await.unwrap();
    let (address, ca) = (collector.grpc_address().to_string(), authority.ca_file());
    let grpcurl = async |token: &str, method: &str| {
        let header = format!("authorization: Bearer {}", token.trim());
        run(
            "grpcurl",
            &["-cacert", ca.to_str().unwrap(), "-H", &header, "-emit-defaults", &address, method],
        )
        .await
    };

    let token = std::fs::read_to_string(authority.token_file(Role::Reader)).unwrap();
    for (method, answer) in [
        ("list", "firstfault.v1.OperatorService"),
        ("grpc.health.v1.Health/Check", "\"SERVING\""),
        ("firstfault.v1.QueryService/ListIncidents", "\"incidents\": []"),
    ] {
        assert!(grpcurl(&token, method).await.unwrap().contains(answer), "{method}");
        assert!(
            grpcurl("wrong", method).await.unwrap_err().contains("Unauthenticated"),
            "{method}"
        );
    }
}
