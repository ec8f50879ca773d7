//! What the kubelet's folder of logs tells of a pod.

use crate::Files;

/// It has a folder `NAMESPACE_NAME_UID` for each pod, from before its first process starts until up
/// to a minute after its deletion.
pub const POD_LOGS: &str = "/var/log/pods";

/// The namespace of the pod with this `uid`, as a cgroup spells it. No pod can choose that.
pub(crate) fn namespace_of(files: &Files, uid: &str) -> Option<String> {
    let ending = format!("_{}", uid.replace('_', "-"));
    files.list(POD_LOGS).iter().find_map(|folder| {
        let (namespace, _name) =
            folder.file_name()?.to_str()?.strip_suffix(&ending)?.split_once('_')?;
        Some(namespace.to_owned())
    })
}
