//! Where a component's certificates are, and what each is for.

use serde::Deserialize;

/// The places that may give a value, of which the first that does counts: `--flag`, `$VARIABLE`,
/// `/a/file` that exists, `=literal`, or `a.key` of the component's configuration file.
pub type Sources = Vec<String>;

/// One end of a TLS connection: a `[[layout.tls]]`. `docs/anatomy.md` describes each key.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsEnd {
    /// The component that has it, if that is not the layout's owner.
    pub of: Option<String>,
    /// A word that the component's command line must have.
    pub subcommand: Option<String>,
    /// The name that the two ends of a connection share.
    pub link: String,
    /// What its loss breaks.
    pub need: Need,
    /// The certificate that it shows.
    pub certificate: Sources,
    /// That certificate's private key.
    pub key: Sources,
    /// The authorities by which it verifies the other end.
    pub authority: Sources,
    /// A kubeconfig that gives those three, and the URL that it dials.
    pub kubeconfig: Sources,
    /// The setting that has the component renew its certificate by itself.
    pub rotates: Sources,
    /// The certificate and key that it then uses in place of the others.
    pub rotated: Sources,
    /// Its certificate must name the node.
    pub names_node: bool,
    /// The URLs that it dials.
    pub dials: Sources,
    /// The addresses or URLs at which it listens. Only a server has them.
    pub listens: Sources,
    /// Further addresses or URLs that lead to it.
    pub advertises: Sources,
    /// The port of those that are no URLs.
    pub port: Sources,
    /// A setting that gives it other certificates for some names.
    pub sni: Sources,
    /// Further certificates, of which only the dates are checked.
    pub files: Vec<String>,
}

/// How much depends on a certificate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// The other end always verifies it.
    #[default]
    Verified,
    /// The other end verifies it only if it is set up to.
    Optional,
    /// Only people use it.
    People,
}
