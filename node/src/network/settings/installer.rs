//! The API server that `kubeadm init` sets up, or that `kubeadm join` joins.

use firstfault_host::{Files, Invocation, Kind};
use firstfault_model::Role;

use super::kubernetes::kubeconfig;
use crate::network::endpoint::{Checks, Endpoint, Roots};

/// `init` writes it once it has pulled its images, just before it starts the control plane.
const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
/// `join` does not begin while it exists, and the kubelet writes it once the cluster has let it in.
const KUBELET_KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";

/// Other commands have none: `reset` and `config`, for example, do not need a cluster that works.
pub(super) fn apiserver(invocation: &Invocation) -> Option<Endpoint> {
    let has = |word| has_word(invocation, word);
    match () {
        // These start nothing.
        () if has("phase") || has("--dry-run") => None,
        () if has("init") => kubeconfig(invocation, ADMIN_KUBECONFIG),
        () if has("join") => joined(invocation),
        () => None,
    }
}

pub(super) fn is_join(invocation: &Invocation) -> bool {
    invocation.program.kind == Kind::Installer && has_word(invocation, "join")
}

fn has_word(invocation: &Invocation, word: &str) -> bool {
    invocation.arguments.iter().any(|argument| argument == word)
}

pub(super) fn has_node_joined(files: &Files) -> bool {
    files.metadata(KUBELET_KUBECONFIG).is_ok()
}

fn joined(invocation: &Invocation) -> Option<Endpoint> {
    let endpoint = |authority: &str, token: Option<&str>, origin: &str| {
        // It has no CA yet. It trusts the cluster by the token and the CA's hash.
        let checks = Checks { roots: Roots::Unchecked, server_name: None };
        let (url, component) = (format!("https://{authority}"), invocation.program.component);
        let endpoint = Endpoint::at(&url, Role::Apiserver, component, checks, origin)?;
        Some(Endpoint { token_id: token.and_then(id_of), ..endpoint })
    };
    if let Some(argument) = invocation.arguments.iter().find(|it| is_host_and_port(it)) {
        let token = invocation.flag("discovery-token").or(invocation.flag("token"));
        return endpoint(argument, token, "its command line");
    }
    let path = invocation.flag("config")?;
    invocation.files.yaml_documents(path).iter().find_map(|document| {
        let discovery = &document["discovery"]["bootstrapToken"];
        endpoint(discovery["apiServerEndpoint"].as_str()?, discovery["token"].as_str(), path)
    })
}

/// A token is `ID.SECRET`. Nothing is kept of one that has another form.
fn id_of(token: &str) -> Option<String> {
    let (id, _) = token.split_once('.')?;
    (id.len() == 6 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())).then(|| id.to_owned())
}

fn is_host_and_port(argument: &str) -> bool {
    argument.rsplit_once(':').is_some_and(|(host, port)| {
        port.parse::<u16>().is_ok() && !host.contains(['/', '=']) && host != "sha256"
    })
}

#[cfg(test)]
mod tests {
    use firstfault_host::Program;

    use super::*;
    use crate::network::settings::tests::{kubeconfig, node};

    fn endpoint(command: &str) -> Option<Endpoint> {
        let join = "kind: KubeletConfiguration\n---\n\
                    discovery: {bootstrapToken: {apiServerEndpoint: 'lb.test:8443', token: abcdef.secret}}\n";
        let admin = kubeconfig("https://api.test:6443");
        let root = node(&[("etc/kubernetes/admin.conf", &admin), ("root/join.yaml", join)]);
        let kubeadm = Program::with_executable("kubeadm").unwrap();
        let invocation = Invocation {
            arguments: command.split(' ').map(str::to_owned).collect(),
            ..Invocation::new(kubeadm, Files::under(root.path()))
        };
        apiserver(&invocation)
    }

    fn url(command: &str) -> Option<String> {
        endpoint(command).map(|endpoint| endpoint.url())
    }

    #[test]
    fn only_the_id_of_a_token_is_kept() {
        let id = |flags: &str| endpoint(&format!("kubeadm join {flags}")).unwrap().token_id;
        assert_eq!(id("a.test:6443 --token=abcdef.secret").as_deref(), Some("abcdef"));
        assert_eq!(id("--config /root/join.yaml").as_deref(), Some("abcdef"));
        assert_eq!(id("a.test:6443 --token abcdefsec.ret"), None);
    }

    #[test]
    fn init_and_join_name_their_api_server() {
        let flags = "--cri-socket unix:///run/a.sock --discovery-token-ca-cert-hash sha256:0123";
        for (command, expected) in [
            ("kubeadm init --upload-certs", "https://api.test:6443"),
            (&format!("kubeadm join {flags} 192.0.2.1:6443"), "https://192.0.2.1:6443"),
            ("kubeadm join [2001:db8::1]:6443 --token a.b", "https://[2001:db8::1]:6443"),
            ("kubeadm join --config /root/join.yaml", "https://lb.test:8443"),
        ] {
            assert_eq!(url(command).as_deref(), Some(expected), "{command}");
        }
    }

    #[test]
    fn commands_that_need_no_cluster_name_none() {
        for command in ["reset -f", "config images pull", "init phase certs all", "init --dry-run"]
        {
            assert_eq!(url(&format!("kubeadm {command}")), None, "{command}");
        }
    }
}
