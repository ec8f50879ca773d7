//! Tells the output of kubeadm, kubectl, crictl and systemctl from prose.

use crate::scan::{Scan, starts_with_any};

/// What kubeadm puts in brackets at the start of a line.
const KUBEADM_PHASES: &str = "init preflight certs certificates kubeconfig kubelet-start \
    kubelet-check kubelet-finalize control-plane controlplane control-plane-check etcd check-etcd \
    wait-control-plane api-check apiclient upload-config upload-certs download-certs \
    mark-control-plane bootstrap-token addons discovery join reset upgrade config patches";

const KUBECTL_ERRORS: &[&str] =
    &["Error from server", "Unable to connect to the server", "The connection to the server"];

const ERRORS: &[&str] = &[
    "error: ",
    "Error: ",
    "Error response from daemon",
    "Cannot connect to the Docker daemon",
    "Job for ",
    "ctr: ",
    "docker: ",
];

const CRASHES: &[&str] =
    &["panic: ", "fatal error: ", "goroutine ", "SIGABRT: ", "[signal SIG", "created by "];

const STATUS: &[&str] = &[
    "● ",
    "○ ",
    "× ",
    "Loaded: ",
    "Active: ",
    "Drop-In: ",
    "Docs: ",
    "Process: ",
    "Main PID: ",
    "CGroup: ",
    "Hint: Some lines",
    "-- Logs begin",
    "-- Journal begins",
    "-- Boot ",
    "-- Reboot --",
    "-- Subject: ",
    "░░",
    "Name:  ",
    "Namespace:  ",
    "Conditions:",
    "Events:",
    "apiVersion: ",
    "- apiVersion: ",
    "😄 ",
    "❌ ",
    "💣 ",
    "* minikube v",
    "X Exiting due to ",
];

pub(crate) fn is_kubeadm(line: &str) -> bool {
    let Some(tag) = line.strip_prefix('[') else {
        return line.starts_with("error execution phase ")
            || line.starts_with("error: error execution phase ");
    };
    let mut scan = Scan(tag);
    if scan.eat("ERROR ") || scan.eat("WARNING ") {
        return scan.word().ends_with("]:");
    }
    let phase = scan.run(|byte| byte.is_ascii_lowercase() || byte == b'-');
    (scan.eat("] ") || scan.eat("/")) && KUBEADM_PHASES.split(' ').any(|known| known == phase)
}

/// Whether kubeadm prints nothing after this line.
pub(crate) fn ends_kubeadm(line: &str) -> bool {
    line.starts_with("To see the stack trace of this error")
}

/// Whether a command-line tool is reporting its failure.
pub(crate) fn is_error(line: &str) -> bool {
    starts_with_any(line, ERRORS) || is_kubectl_error(line)
}

pub(crate) fn is_kubectl_error(line: &str) -> bool {
    starts_with_any(line, KUBECTL_ERRORS)
}

/// Whether this begins a Go program's crash report, or a part of it.
pub(crate) fn is_crash(line: &str) -> bool {
    let is_call = || {
        let function = line.split(' ').next().unwrap_or("");
        line.ends_with(')')
            && function
                .split_once('(')
                .is_some_and(|(name, _)| name.contains('.') || name == "panic")
            && (line.contains("0x") || line.ends_with("(...)") || line.ends_with("()"))
    };
    starts_with_any(line, CRASHES) || is_call()
}

/// Whether `line` reads as a program's error, though it has no header: Go's chain of causes.
pub(crate) fn is_error_chain(line: &str) -> bool {
    let mut links = line.split(": ");
    let is_chain =
        links.nth(1).is_some() && (links.next().is_some() || !line.starts_with(char::is_uppercase));
    let words = ["ailed", "rror", "nable to ", "annot ", "ould not ", "x509", "dial ", "denied"];
    is_chain && words.iter().any(|word| line.contains(word)) || line.contains("\"msg\":\"")
}

/// Whether `line` has the shape of a chain of causes, whatever its words.
pub(crate) fn has_causes(line: &str) -> bool {
    line.split(": ").nth(2).is_some()
}

/// Whether this is from `systemctl status`, `kubectl describe`, minikube, or journalctl itself.
pub(crate) fn is_status(line: &str) -> bool {
    starts_with_any(line, STATUS)
}

/// `NAME   READY   STATUS`
pub(crate) fn is_table_heading(line: &str) -> bool {
    starts_with_any(line, &["NAME", "LAST SEEN ", "CONTAINER ", "POD ID ", "IMAGE ", "NODE "])
        && line.split_ascii_whitespace().nth(2).is_some()
        && !line.bytes().any(|byte| byte.is_ascii_lowercase())
}
