//! The agent does not run on without one of its tasks.

use std::time::Duration;

use firstfault_agent::{Agent, Options};
use firstfault_node::SourceOptions;

#[test]
fn an_agent_that_can_start_no_thread_fails_and_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_owned();
    let options = Options {
        cluster: "test".into(),
        data_dir: root.join("data"),
        sources: SourceOptions {
            node: "node".into(),
            root,
            journal_dir: None,
            log_files: Vec::new(),
            ebpf: false,
            probes: false,
            state: false,
            record: None,
        },
        collectors: Vec::new(),
        rules: Vec::new(),
        accepts_rules: false,
        metrics: None,
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    // No address space has room for such a stack.
    let runtime = runtime.enable_all().thread_stack_size(1 << 60).build().unwrap();
    let outcome = runtime.block_on(async {
        Agent::start(options).unwrap().run(tokio::time::sleep(Duration::from_secs(60))).await
    });
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains("network watcher has stopped") && error.contains("thread"), "{error}");
}
