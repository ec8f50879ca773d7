//! Finds the ends of the node's TLS connections: what each shows, trusts, dials and listens at.

use std::fmt;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use firstfault_anatomy::{Need, Sources, TlsEnd, anatomy};
use firstfault_host::Invocation;
use url::Url;
use yaml_rust2::Yaml;

use super::certificate::Certificate;
use super::reader::{Reader, Settings, beside};

/// A chain of certificates, or a bundle of authorities. It is never empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Bundle {
    /// The file that holds it, or the address that presents it.
    pub(super) place: String,
    pub(super) certificates: Vec<Certificate>,
}

impl Bundle {
    pub(super) fn new(place: &str, certificates: Vec<Certificate>) -> Option<Self> {
        (!certificates.is_empty()).then(|| Self { place: place.to_owned(), certificates })
    }

    pub(super) fn leaf(&self) -> &Certificate {
        &self.certificates[0]
    }
}

/// A host's name or address, and a port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) host: String,
    pub(super) port: u16,
}

impl Address {
    /// An `https` URL, or else a bare host that has this `port`.
    fn parse(text: &str, port: Option<u16>) -> Option<Self> {
        let (host, port) = if text.contains("://") {
            let url = Url::parse(text).ok().filter(|url| url.scheme() == "https")?;
            (url.host_str()?.trim_matches(['[', ']']).to_owned(), url.port_or_known_default()?)
        } else {
            (text.to_owned(), port?)
        };
        let host = host.parse().map_or(host, |ip: IpAddr| ip.to_canonical().to_string());
        Some(Self { host, port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        match host.contains(':') {
            true => write!(formatter, "[{host}]:{port}"),
            false => write!(formatter, "{host}:{port}"),
        }
    }
}

/// One end of a TLS connection, as a component is set up for it.
#[derive(Debug, Clone)]
pub(super) struct End {
    pub(super) kind: &'static TlsEnd,
    pub(super) owner: Invocation,
    /// The certificate that its settings name.
    pub(super) own: Option<Bundle>,
    /// The certificate that it presents, if that is another.
    pub(super) presented: Option<Bundle>,
    /// The file with its private key.
    pub(super) key: Option<String>,
    pub(super) trusted: Option<Bundle>,
    pub(super) dials: Vec<Address>,
    /// The flag or file that says what it dials.
    pub(super) setting: String,
    /// The name that it expects of a server, if not the one that it dials.
    pub(super) server_name: Option<String>,
    pub(super) listens: Vec<Address>,
    pub(super) advertises: Vec<Address>,
    pub(super) has_sni: bool,
    /// Whether it asks the cluster for its certificate.
    pub(super) rotates: bool,
}

impl End {
    /// Every end that the component `owner` has.
    pub(super) fn all_of(owner: &Invocation, reader: &mut Reader) -> Vec<Self> {
        let words = || owner.arguments.iter().flat_map(|argument| argument.split(' '));
        let kinds: Vec<_> = (anatomy().layouts())
            .flat_map(|(name, layout)| layout.tls.iter().map(move |kind| (name, kind)))
            .filter(|(name, kind)| kind.of.as_deref().unwrap_or(name) == owner.program.component)
            .filter(|(_, kind)| kind.subcommand.iter().all(|it| words().any(|word| word == it)))
            .collect();
        if kinds.is_empty() {
            return Vec::new();
        }
        let (mut settings, mut ends) = (Settings::of(owner, reader), Vec::new());
        for (_, kind) in kinds {
            ends.push(Self::read(kind, &mut settings));
            for bundle in kind.files.iter().filter_map(|path| bundle(&mut settings, path)) {
                ends.push(match bundle.leaf().is_authority {
                    true => Self { trusted: Some(bundle), ..Self::new(kind, owner) },
                    false => Self { own: Some(bundle), ..Self::new(kind, owner) },
                });
            }
        }
        ends
    }

    pub(super) fn component(&self) -> &'static str {
        self.owner.program.component
    }

    /// Each certificate chain that the other end may be shown.
    pub(super) fn chains(&self) -> impl Iterator<Item = &Bundle> {
        self.own.iter().chain(&self.presented)
    }

    /// A process reads a kubeconfig only as it starts, so it goes on presenting the certificate that
    /// was embedded `before`.
    pub(super) fn keep_loaded(&mut self, before: &[Self]) {
        let is_same = |it: &&Self| {
            std::ptr::eq(it.kind, self.kind)
                && it.owner.process.is_some()
                && it.owner.process == self.owner.process
                && it.embeds_certificate()
        };
        let loaded = before.iter().find(is_same).and_then(|it| it.chains().last());
        if let (Some(loaded), Some(own)) = (loaded, &self.own)
            && self.embeds_certificate()
            && loaded.leaf() != own.leaf()
        {
            let place = format!("loaded from {}", own.place);
            self.presented = Bundle::new(&place, loaded.certificates.clone());
        }
    }

    fn embeds_certificate(&self) -> bool {
        // One that rotates replaces it in memory, and people's tools read the file each time.
        self.kind.rotates.is_empty()
            && self.kind.need != Need::People
            && self.own.as_ref().is_some_and(|own| own.place == self.setting)
    }

    fn new(kind: &'static TlsEnd, owner: &Invocation) -> Self {
        let (own, presented, key, trusted, server_name) = Default::default();
        let (dials, setting, listens, advertises, has_sni, rotates) = Default::default();
        let owner = owner.clone();
        Self {
            kind,
            owner,
            own,
            presented,
            key,
            trusted,
            dials,
            setting,
            server_name,
            listens,
            advertises,
            has_sni,
            rotates,
        }
    }

    fn read(kind: &'static TlsEnd, settings: &mut Settings<'_>) -> Self {
        let port = settings.value(&kind.port).and_then(|port| port.parse().ok());
        let mut addresses = |sources: &Sources| -> Vec<_> {
            let list = settings.value(sources).unwrap_or_default();
            list.split_terminator(',').filter_map(|it| Address::parse(it.trim(), port)).collect()
        };
        let mut end = Self {
            dials: addresses(&kind.dials),
            listens: addresses(&kind.listens),
            advertises: addresses(&kind.advertises),
            setting: kind.dials.first().cloned().unwrap_or_default(),
            own: settings.path(&kind.certificate).and_then(|path| bundle(settings, &path)),
            trusted: settings.path(&kind.authority).and_then(|path| bundle(settings, &path)),
            key: settings.path(&kind.key),
            has_sni: settings.value(&kind.sni).is_some(),
            rotates: settings.is_on(&kind.rotates),
            ..Self::new(kind, settings.invocation)
        };
        if let Some(path) = settings.path(&kind.kubeconfig) {
            end.read_kubeconfig(&path, settings);
        }
        // Without its flags we cannot tell, but only rotation leaves such a file.
        let is_assumed = kind.names_node && settings.invocation.process.is_none();
        if (is_assumed || end.rotates)
            && let Some(path) = settings.path(&kind.rotated)
        {
            (end.own, end.key) = (bundle(settings, &path), Some(path));
        }
        end
    }

    fn read_kubeconfig(&mut self, path: &str, settings: &mut Settings<'_>) -> Option<()> {
        let config = settings.reader.yaml(&settings.invocation.files, path)?;
        let named = |list: &str, name: &Yaml| {
            config[list].as_vec()?.iter().find(|entry| entry["name"] == *name)
        };
        let context = &named("contexts", &config["current-context"])?["context"];
        let cluster = &named("clusters", &context["cluster"])?["cluster"];
        let mut embedded_or_named = |table: &Yaml, key: &str| match table
            [format!("{key}-data").as_str()]
        .as_str()
        .filter(|data| !data.is_empty())
        {
            Some(data) => {
                let pem = BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).ok()?;
                Bundle::new(path, Certificate::all_in(&pem))
            }
            None => bundle(settings, &beside(path, table[key].as_str()?)),
        };
        self.trusted = embedded_or_named(cluster, "certificate-authority");
        // Behind a proxy, a local address is the proxy's own.
        if cluster["proxy-url"].is_badvalue() {
            self.dials.extend(cluster["server"].as_str().and_then(|url| Address::parse(url, None)));
        }
        self.server_name = cluster["tls-server-name"].as_str().map(Into::into);
        path.clone_into(&mut self.setting);

        let user = &named("users", &context["user"])?["user"];
        self.own = embedded_or_named(user, "client-certificate");
        self.key = user["client-key"].as_str().map(|key| beside(path, key));
        Some(())
    }
}

fn bundle(settings: &mut Settings<'_>, path: &str) -> Option<Bundle> {
    let pem = settings.reader.bytes(&settings.invocation.files, path)?;
    Bundle::new(path, Certificate::all_in(&pem))
}
