//! Asks the container runtime whether it serves the CRI, and which images it has.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use firstfault_host::{Files, invocation, processes};
use firstfault_state::preflight::{Plan, installer};
use firstfault_state::{Condition, Report};
use jiff::Timestamp;
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout_at};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::Endpoint;
use tonic::{Code, Request, Status};

use crate::background::on_own_thread;

const SERVICE: &str = "runtime.v1.RuntimeService";
const VERSION: &str = "/runtime.v1.RuntimeService/Version";
const LIST_IMAGES: &str = "/runtime.v1.ImageService/ListImages";

/// The fields of the CRI's `ListImagesResponse` that we use.
#[derive(prost::Message)]
struct ImageList {
    #[prost(message, repeated, tag = "1")]
    images: Vec<Image>,
}

#[derive(prost::Message)]
struct Image {
    #[prost(string, repeated, tag = "2")]
    tags: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    digests: Vec<String>,
}

pub(super) struct Answer {
    pub(super) report: Report,
    /// The names of the images that it has, if it said.
    pub(super) images: Option<Vec<String>>,
}

enum Failure {
    Fault(Condition),
    CannotTell(String),
}

/// `None` if this machine needs no runtime. The error says why it could not be asked.
pub(super) async fn ask(
    root: &Path,
    plan: Option<&Plan>,
    deadline: Instant,
) -> Result<Option<Answer>, String> {
    let (files, plan) = (Files::under(root), plan.cloned());
    let found = on_own_thread(move || sockets(&files, plan.as_ref()));
    let Ok(Ok(sockets)) = timeout_at(deadline, found).await else {
        return Err("the kubelet's settings were not read in time; is a mount hung?".into());
    };
    let answer = |conditions, images| {
        let (check, time) = ("runtime-api".into(), Timestamp::now());
        Answer { report: Report { check, time, conditions, ..Report::default() }, images }
    };
    // Any one that works will do: Docker's containerd has no CRI, and cri-dockerd stands in for it.
    let mut first_fault = None;
    for socket in &sockets {
        match ask_at(socket, deadline).await {
            Ok(images) => return Ok(Some(answer(Vec::new(), images))),
            Err(Failure::CannotTell(reason)) => return Err(reason),
            Err(Failure::Fault(condition)) => _ = first_fault.get_or_insert(condition),
        }
    }
    Ok(first_fault.map(|condition| answer(vec![condition], None)))
}

/// The sockets of which this machine's kubelet uses one, or will.
fn sockets(files: &Files, plan: Option<&Plan>) -> Vec<PathBuf> {
    let mut components = processes::running(files).into_iter().chain(invocation::usual(files));
    let kubelet = components.find(|it| it.program.component == "kubelet");
    let named = plan.and_then(|plan| plan.runtime_socket.clone()).or_else(|| {
        let kubelet = kubelet.as_ref()?;
        kubelet.flag("container-runtime-endpoint").map(Into::into).or_else(|| {
            let config = kubelet.files.yaml(kubelet.flag("config")?)?;
            config["containerRuntimeEndpoint"].as_str().filter(|it| !it.is_empty()).map(Into::into)
        })
    });
    if let Some(url) = named {
        return vec![files.outside(url.trim_start_matches("unix://"))];
    }
    let usual = installer().runtime_sockets.iter().map(|path| files.outside(path));
    let there: Vec<_> = usual.clone().filter(|path| path.try_exists().unwrap_or(true)).collect();
    match (plan, kubelet) {
        (None, None) => Vec::new(),
        // Without a kubelet that runs, only kubeadm's own search says where the runtime must be.
        (Some(_), None) if there.is_empty() => usual.take(1).collect(),
        _ => there,
    }
}

async fn ask_at(socket: &Path, deadline: Instant) -> Result<Option<Vec<String>>, Failure> {
    let path = socket.display().to_string();
    let fault = |cause, subject: &str, text| Failure::Fault(Condition::new(cause, subject, text));
    if let Err(error) = UnixStream::connect(socket).await {
        let what = match error.kind() {
            ErrorKind::NotFound => "does not exist: the runtime is stopped or not installed",
            ErrorKind::ConnectionRefused => "refuses connections: the runtime is not running",
            ErrorKind::PermissionDenied => {
                return Err(Failure::CannotTell(format!("only root may use {path}; use sudo")));
            }
            _ => return Err(Failure::CannotTell(format!("cannot connect to {path}: {error}"))),
        };
        return Err(fault("runtime.unreachable", &path, format!("{path} {what}")));
    }
    match timeout_at(deadline, call::<()>(&path, VERSION)).await {
        Ok(Ok(())) => {}
        Ok(Err(status)) if status.code() == Code::Unimplemented => {
            let text = format!("{path} answers: {}", status.message());
            return Err(fault("runtime.cri-unimplemented", SERVICE, text));
        }
        Ok(Err(status)) => {
            return Err(Failure::CannotTell(format!("{path} answers: {}", status.message())));
        }
        Err(_) => {
            let text = format!("{path} accepts connections, and does not answer in a few seconds");
            return Err(fault("runtime.unresponsive", &path, text));
        }
    }
    let list = timeout_at(deadline, call::<ImageList>(&path, LIST_IMAGES)).await;
    let names = |image: Image| image.tags.into_iter().chain(image.digests);
    Ok(list.ok().and_then(Result::ok).map(|it| it.images.into_iter().flat_map(names).collect()))
}

/// Calls a `method` whose request is empty.
async fn call<T: prost::Message + Default + 'static>(
    socket: &str,
    method: &'static str,
) -> Result<T, Status> {
    let failed = |error| Status::from_error(Box::new(error));
    let endpoint = Endpoint::from_shared(format!("unix://{socket}")).map_err(failed)?;
    let mut client = tonic::client::Grpc::new(endpoint.connect().await.map_err(failed)?);
    client.ready().await.map_err(failed)?;
    let codec = tonic_prost::ProstCodec::<(), T>::default();
    Ok(client.unary(Request::new(()), PathAndQuery::from_static(method), codec).await?.into_inner())
}
