//! The endpoints that this node's components are configured to use.

mod containerd;
mod hosts;
mod installer;
mod kubernetes;
mod proxies;
mod runtime;
#[cfg(test)]
pub(super) mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use firstfault_anatomy::{Kind as ComponentKind, anatomy};
use firstfault_host::{Files, Invocation, Kind, invocation, processes};
use firstfault_model::Role;

use super::endpoint::Endpoint;
pub(super) use runtime::Runtime;

/// What each component was last seen to be configured with. One that has crashed keeps its entry.
#[derive(Debug, Clone, Default)]
pub(super) struct Settings {
    components: BTreeMap<&'static str, Component>,
    /// The installers that were at work at the last reading.
    installers: Vec<&'static str>,
}

#[derive(Debug, Clone, Default)]
struct Component {
    endpoints: Vec<Endpoint>,
    runtime: Option<Runtime>,
    /// Whether this came from its command line, which beats any guess from the usual files.
    was_running: bool,
    /// Whether it was an attempt to join the cluster.
    is_join: bool,
}

impl Settings {
    /// Reads the running components' command lines, and the files under `root`. It blocks.
    pub(super) fn refresh(&mut self, root: &Path) {
        let files = Files::under(root);
        self.learn(processes::running_or_installing(&files), &files);
    }

    /// Settings from the files under `root` alone.
    #[cfg(any(test, fuzzing))]
    pub(super) fn from_files(root: &Path) -> Self {
        let mut settings = Self::default();
        settings.learn(Vec::new(), &Files::under(root));
        settings
    }

    fn learn(&mut self, running: Vec<Invocation>, files: &Files) {
        let installers = running.iter().filter(|it| it.program.kind == Kind::Installer);
        self.installers = installers.map(|it| it.program.component).collect();
        let mut found = BTreeMap::<_, Component>::new();
        for invocation in &running {
            found.entry(invocation.program.component).or_default().add(invocation, true);
        }
        for invocation in invocation::static_pods(files) {
            found.entry(invocation.program.component).or_insert_with(|| Component::of(&invocation));
        }
        for invocation in invocation::usual(files) {
            let component = invocation.program.component;
            if !self.components.get(component).is_some_and(|known| known.was_running) {
                found.entry(component).or_insert_with(|| Component::of(&invocation));
            }
        }
        self.components.extend(found);
        if self.installers.is_empty() && installer::has_node_joined(files) {
            self.forget_mistakes_of_joins();
        }
    }

    /// A join that works can end between two readings, and leave a failed one's settings here.
    /// Its server stays if the kubelet uses it, so that a last probe can show that it works.
    fn forget_mistakes_of_joins(&mut self) {
        let in_use = self.endpoints_of("kubelet").to_vec();
        for join in self.components.values_mut().filter(|it| it.is_join) {
            join.endpoints.retain(|tried| in_use.iter().any(|it| it.is_same_as(tried)));
            join.endpoints.iter_mut().for_each(|tried| tried.token_id = None);
        }
    }

    /// Those of every component. An installer's are left out, since they may be a past mistake.
    pub(super) fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        let is_installer = |name| anatomy().kind_of(name) == Some(ComponentKind::Installer);
        let lasting = self.components.iter().filter(move |(name, _)| !is_installer(**name));
        lasting.flat_map(|(_, component)| &component.endpoints)
    }

    pub(super) fn endpoints_of(&self, component: &str) -> &[Endpoint] {
        self.components.get(component).map_or(&[], |component| &component.endpoints)
    }

    /// What the installers that are at work need to reach.
    pub(super) fn awaited(&self) -> impl Iterator<Item = &Endpoint> {
        self.installers.iter().flat_map(|installer| self.endpoints_of(installer))
    }

    pub(super) fn runtime(&self, component: &str) -> Option<&Runtime> {
        self.components.get(component)?.runtime.as_ref()
    }

    /// Learns from the unit of `component`, unless it is known already.
    pub(super) fn learn_from_unit(&mut self, files: &Files, component: &'static str) {
        if let Some(invocation) = invocation::of_unit(files, component) {
            self.components.entry(component).or_insert_with(|| Component::of(&invocation));
        }
    }

    /// The runtime that most likely pulls the cluster's images: one that runs, and names a sandbox
    /// image. Docker beats the containerd that it runs on.
    pub(super) fn main_runtime(&self) -> Option<&Runtime> {
        let runtimes = self.components.values().filter_map(|it| Some((it, it.runtime.as_ref()?)));
        let likeliest = runtimes.max_by_key(|(component, runtime)| {
            let is_named = runtime.sandbox_image.is_some();
            (component.was_running, is_named, !runtime.has_own_sandbox_image())
        });
        likeliest.map(|(_, runtime)| runtime)
    }

    /// Where `runtime` looks for the images of `registry`: its mirrors, and then its server.
    pub(super) fn pull_endpoints(&self, runtime: &Runtime, registry: &str) -> Vec<Endpoint> {
        let configured = self.endpoints_of(runtime.component()).iter().find(|it| {
            it.role == Role::Registry && !it.is_mirror && it.name.as_deref() == Some(registry)
        });
        let server = configured.cloned().or_else(|| runtime.registry(registry, "an image"));
        runtime.mirrors_of(registry).into_iter().chain(server).collect()
    }
}

impl Component {
    fn of(invocation: &Invocation) -> Self {
        let mut component = Self::default();
        component.add(invocation, false);
        component
    }

    fn add(&mut self, invocation: &Invocation, is_running: bool) {
        let endpoints = match invocation.program.kind {
            Kind::Runtime => {
                let (runtime, endpoints) = runtime::read(invocation);
                self.runtime = Some(runtime);
                endpoints
            }
            _ => kubernetes::read(invocation),
        };
        for endpoint in endpoints {
            if !self.endpoints.iter().any(|known| known.is_same_as(&endpoint)) {
                self.endpoints.push(endpoint);
            }
        }
        self.was_running = is_running;
        self.is_join = installer::is_join(invocation);
    }
}
