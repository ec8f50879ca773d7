//! What operators do.

use std::time::Duration;

use firstfault_model::{Incident, State};
use firstfault_notify::Silence;
use firstfault_proto::client::fingerprint;
use firstfault_proto::v1::{AcknowledgeIncidentRequest, RuleFile, RuleSet};
use jiff::Timestamp;
use prost::Message;

use super::{Refusal, Result, Service, quoted};
use crate::access::{Caller, Role, random_hex};
use crate::entry::What;
use crate::limits::{self, NAME_BYTES, TEXT_BYTES};
use crate::store::Append;

/// Long enough for another replica to take over the cluster.
const ACTION_TIMEOUT: Duration = Duration::from_secs(20);

/// In its patterns, `*` stands for any text and `None` for all.
#[derive(Debug, Clone, Default)]
pub(crate) struct NewSilence {
    pub(crate) cluster: Option<String>,
    pub(crate) cause: Option<String>,
    pub(crate) node: Option<String>,
    pub(crate) duration: Duration,
    pub(crate) reason: String,
    /// Who, where no credential names them.
    pub(crate) by: String,
}

impl Service {
    pub(crate) async fn acknowledge(
        &self,
        caller: &Caller,
        id: &str,
        by: &str,
        note: &str,
    ) -> Result<Incident> {
        caller.clusters(Role::Operator)?;
        let incident = self.incident(caller, id).await?;
        if incident.state == State::Resolved {
            return Err(Refusal::Invalid(format!("{id} is resolved already")));
        }
        let (by, note) = (author(caller, by)?, fitting("note", note, TEXT_BYTES)?.to_owned());
        let action = What::Acknowledge(AcknowledgeIncidentRequest { id: incident.id, by, note });
        self.act(&incident.cluster, action).await?;
        self.incident(caller, id).await
    }

    pub(crate) async fn resolve(&self, caller: &Caller, id: &str) -> Result<Incident> {
        caller.clusters(Role::Operator)?;
        let incident = self.incident(caller, id).await?;
        if incident.state == State::Resolved {
            return Ok(incident);
        }
        self.act(&incident.cluster, What::Resolve(incident.id)).await?;
        tracing::info!(incident = id, by = caller.name(), "resolved by hand");
        self.incident(caller, id).await
    }

    /// A node that reports again comes back.
    pub(crate) async fn forget_node(
        &self,
        caller: &Caller,
        cluster: &str,
        node: &str,
    ) -> Result<()> {
        caller.scope(Role::Operator, Some(cluster))?;
        if !self.shared.store.has_node(cluster, node).await? {
            let (node, cluster) = (quoted(node), quoted(cluster));
            let cure = "`firstfault nodes` lists them";
            return Err(Refusal::NotFound(format!(
                "there is no node {node} in the cluster {cluster}; {cure}"
            )));
        }
        self.act(cluster, What::Forget(node.to_owned())).await?;
        tracing::info!(cluster, node, by = caller.name(), "forgot a node");
        Ok(self.shared.store.delete_node(cluster, node).await?)
    }

    /// Hands an action to the cluster's owner, on whichever replica, and waits for its commit.
    async fn act(&self, cluster: &str, action: What) -> Result<()> {
        let entries = action.encode_at(Timestamp::now());
        let append = Append { cluster: cluster.to_owned(), entries, ..Append::default() };
        let end = self.appender.append(append).await?.end;
        let mut progress = self.shared.progress.subscribe();
        let done = progress.wait_for(|all| all.get(cluster).is_some_and(|one| one.folded >= end));
        match self.shared.stop.run_until_cancelled(tokio::time::timeout(ACTION_TIMEOUT, done)).await
        {
            Some(Ok(_)) => Ok(()),
            _ => Err(Refusal::Unavailable(
                "it is recorded but has not taken effect yet; look again soon".into(),
            )),
        }
    }

    pub(crate) async fn add_silence(&self, caller: &Caller, new: NewSilence) -> Result<Silence> {
        may_silence(caller, new.cluster.as_deref())?;
        if new.duration.is_zero() || new.duration > limits::SILENCE {
            return Err(Refusal::Invalid("a silence needs a duration, of at most a year".into()));
        }
        if fitting("reason", &new.reason, TEXT_BYTES)?.trim().is_empty() {
            return Err(Refusal::Invalid("a silence needs a reason".into()));
        }
        for pattern in [&new.cluster, &new.cause, &new.node].into_iter().flatten() {
            fitting("pattern", pattern, NAME_BYTES)?;
        }
        let now = Timestamp::now();
        if self.shared.store.silences(now).await?.len() >= limits::SILENCES {
            return Err(Refusal::Exhausted(format!(
                "there are {} silences already; end one",
                limits::SILENCES
            )));
        }
        let NewSilence { cluster, cause, node, duration, reason, by } = new;
        let (id, until, by) = (random_hex(5), now + duration, author(caller, &by)?);
        let silence = Silence { id, cluster, cause, node, until, reason, by };
        self.shared.store.add_silence(&silence).await?;
        Ok(silence)
    }

    pub(crate) async fn end_silence(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.clusters(Role::Operator)?;
        let Some(silence) = self.silences(caller).await?.into_iter().find(|it| it.id == id) else {
            let cure = "`firstfault silence list` lists them";
            return Err(Refusal::NotFound(format!("there is no silence {}; {cure}", quoted(id))));
        };
        may_silence(caller, silence.cluster.as_deref())?;
        Ok(self.shared.store.delete_silence(id).await?)
    }

    pub(crate) async fn resend(&self, caller: &Caller, id: &str) -> Result<()> {
        let clusters = caller.clusters(Role::Operator)?;
        if !self.shared.store.resend(clusters, id, Timestamp::now()).await? {
            return Err(Refusal::NotFound(format!("there is no notification {}", quoted(id))));
        }
        Ok(())
    }

    /// Replaces the stored rules, and returns their version.
    pub(crate) async fn set_rules(
        &self,
        caller: &Caller,
        mut files: Vec<RuleFile>,
    ) -> Result<String> {
        caller.operates_all()?;
        files.sort_by(|a, b| a.name.cmp(&b.name));
        let mut rules = RuleSet { version: String::new(), files };
        if rules.encoded_len() > limits::RULES_BYTES {
            return Err(Refusal::Invalid("the rules may take 1 MiB in all".into()));
        }
        if !rules.files.is_empty() {
            rules.version = fingerprint(&rules.encode_to_vec())["sha256:".len()..][..12].to_owned();
        }
        let current = self.shared.rules.borrow().clone();
        current
            .with_stored(rules.clone())
            .await
            .map_err(|error| Refusal::Invalid(error.to_string()))?;
        self.shared.store.set_rules(&rules).await?;
        self.shared.store_changed.notify_one();
        tracing::info!(version = rules.version, by = caller.name(), "stored rules");
        Ok(rules.version)
    }
}

/// Cluster names hold no `*`, so an operator of some clusters can give only their exact names.
fn may_silence(caller: &Caller, cluster: Option<&str>) -> Result<()> {
    match cluster {
        Some(name) if !name.contains('*') => caller.scope(Role::Operator, cluster).map(drop),
        _ => caller.operates_all(),
    }
}

/// A credential's name cannot be overridden by what its holder claims.
fn author(caller: &Caller, claimed: &str) -> Result<String> {
    let claimed = Some(fitting("name", claimed, NAME_BYTES)?).filter(|name| !name.is_empty());
    Ok(caller.name().or(claimed).unwrap_or("someone").to_owned())
}

fn fitting<'a>(what: &str, text: &'a str, limit: usize) -> Result<&'a str> {
    if text.len() > limit {
        return Err(Refusal::Invalid(format!("a {what} may take {limit} bytes; shorten it")));
    }
    Ok(text)
}
