//! What a node depends on, by its own settings and by what it is about to be used for.

use std::collections::BTreeMap;
use std::path::Path;

use firstfault_host::Files;
use firstfault_model::Role;
use firstfault_state::Purpose;
use firstfault_state::preflight::{Plan, installer};

use crate::network::endpoint::{Checks, Endpoint, Protocol, Roots};
use crate::network::pulls::registry_of;
use crate::network::settings::{Runtime, Settings};

/// Who dials what only a plan names.
const INSTALLER: &str = "kubeadm";
const APISERVER: &str = "kube-apiserver";

/// Something that a node needs, and the endpoints of which any one will do.
pub(super) struct Dependency {
    /// What it is, in a few words.
    pub(super) name: String,
    pub(super) endpoints: Vec<Endpoint>,
    /// The images that must come from it.
    pub(super) images: Vec<String>,
    /// It need not answer yet, since the plan is to start it.
    pub(super) is_planned: bool,
}

#[derive(Default)]
pub(super) struct Targets {
    pub(super) dependencies: Vec<Dependency>,
    /// What the node will need, though nothing here says where that is.
    pub(super) unknown: Vec<String>,
}

impl Targets {
    /// Reads the settings under `root`. It blocks.
    pub(super) fn read(root: &Path, plan: Option<&Plan>) -> Self {
        let mut settings = Settings::default();
        settings.refresh(root);
        Self::of(settings, root, plan)
    }

    pub(super) fn of(mut settings: Settings, root: &Path, plan: Option<&Plan>) -> Self {
        let (mut targets, files) = (Self::default(), Files::under(root));
        if plan.is_some() {
            settings.learn_from_unit(&files, APISERVER);
        }
        let is_init = plan.is_some_and(|plan| plan.purpose == Purpose::Init);
        // etcd's peers are left out: `--initial-cluster` still names members that were replaced.
        for endpoint in settings.endpoints() {
            if endpoint.role == Role::Etcd || endpoint.role == Role::Apiserver && !is_init {
                targets.add_server(endpoint.clone(), false);
            }
        }
        if let Some(plan) = plan {
            targets.add_planned_servers(plan, &files);
        }
        targets.add_registries(&settings, plan, &files);
        targets
    }

    fn add_server(&mut self, endpoint: Endpoint, is_planned: bool) {
        let server = match endpoint.role {
            Role::Apiserver => "the API server",
            role => role.as_str(),
        };
        self.dependencies.push(Dependency {
            name: format!("{server} at {}", endpoint.authority),
            endpoints: vec![endpoint],
            images: Vec::new(),
            is_planned,
        });
    }

    fn add_planned_servers(&mut self, plan: &Plan, files: &Files) {
        if let Some(etcd) = &plan.external_etcd {
            let read = |file: &String| {
                Some(Roots::Only { pem: files.bytes(file).ok()?.into(), file: file.clone() })
            };
            let roots = etcd.ca_file.as_ref().and_then(read).unwrap_or_default();
            let checks = Checks { roots, server_name: None };
            for url in &etcd.endpoints {
                let flag = "--etcd-servers";
                match Endpoint::at(url, Role::Etcd, APISERVER, checks.clone(), flag) {
                    Some(endpoint) => self.add_server(endpoint, false),
                    None => self.unknown.push(format!("etcd: {url} is not a URL")),
                }
            }
        }
        match &plan.control_plane_endpoint {
            Some(address) => self.add_control_plane(address, plan),
            None if plan.purpose == Purpose::Join => self
                .unknown
                .push("the API server to join: give --control-plane-endpoint".to_owned()),
            None => {}
        }
    }

    fn add_control_plane(&mut self, address: &str, plan: &Plan) {
        let address = address.trim_start_matches("https://");
        let url = match address.rsplit_once(':') {
            Some((_, port)) if !port.ends_with(']') => format!("https://{address}"),
            _ => format!("https://{address}:{}", plan.api_port),
        };
        let origin = "the control-plane endpoint";
        match Endpoint::at(&url, Role::Apiserver, INSTALLER, Checks::default(), origin) {
            Some(endpoint) if plan.purpose == Purpose::Init => {
                self.add_server(Endpoint { protocol: Protocol::Unknown, ..endpoint }, true);
            }
            Some(endpoint) => self.add_server(endpoint, false),
            None => self.unknown.push(format!("{origin}: {address} is not HOST or HOST:PORT")),
        }
    }

    fn add_registries(&mut self, settings: &Settings, plan: Option<&Plan>, files: &Files) {
        let unknown = Runtime::unknown(INSTALLER);
        let runtime = settings.main_runtime();
        let mut images = plan.map(|plan| plan.images(files)).unwrap_or_default();
        if plan.is_some() && images.is_empty() {
            let reason = "only the cluster knows it; give --image-repository";
            self.unknown.push(format!("the registry of the cluster's images: {reason}"));
        }
        images.extend(runtime.and_then(|runtime| {
            let is_default = plan.is_some() && runtime.has_own_sandbox_image();
            let default = is_default.then(|| installer().sandbox_image.clone());
            runtime.sandbox_image.clone().or(default)
        }));
        let mut by_registry = BTreeMap::<_, Vec<_>>::new();
        for image in images {
            by_registry.entry(registry_of(&image).to_owned()).or_default().push(image);
        }
        for (registry, images) in by_registry {
            self.dependencies.push(Dependency {
                name: format!("the registry {registry}"),
                endpoints: settings.pull_endpoints(runtime.unwrap_or(&unknown), &registry),
                images,
                is_planned: false,
            });
        }
    }
}
