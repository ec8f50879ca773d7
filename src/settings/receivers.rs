//! The flags that say who is notified, and reloading on SIGHUP.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use clap::FromArgMatches;
use firstfault_notify::{Config, ConfigFile};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

#[derive(Clone, clap::Args)]
pub(crate) struct Receivers {
    /// A TOML file of settings, receivers and routes
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A URL to post critical incidents to, as JSON (repeatable)
    #[arg(long, value_name = "URL")]
    webhook: Vec<String>,
}

impl std::fmt::Debug for Receivers {
    /// Leaves out the URLs, which are secrets.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Receivers").field("config", &self.config).finish_non_exhaustive()
    }
}

impl Receivers {
    pub(crate) fn load(&self) -> anyhow::Result<Config> {
        let mut config = match &self.config {
            Some(path) => Config::load(&ConfigFile::read(path)?)?,
            None => Config::default(),
        };
        for url in &self.webhook {
            config.add_webhook(url).context("--webhook")?;
        }
        Ok(config)
    }

    /// Loads the receivers now, and again on each SIGHUP. Needs a tokio runtime.
    pub(crate) fn watch(&self) -> anyhow::Result<watch::Receiver<Arc<Config>>> {
        let mut hangups = signal(SignalKind::hangup()).context("cannot listen for SIGHUP")?;
        let (current, watcher) = watch::channel(Arc::new(self.load()?));
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                match tokio::task::spawn_blocking(reload).await.unwrap_or_else(|e| Err(e.into())) {
                    Ok(config) => {
                        let receivers = config.receivers().len();
                        current.send_replace(Arc::new(config));
                        tracing::info!(receivers, "reloaded the receivers and routes");
                    }
                    Err(error) => tracing::error!("keeping the old configuration: {error:#}"),
                }
            }
        });
        Ok(watcher)
    }
}

/// Starts from the command line again, since `webhook` may be a key in the file.
fn reload() -> anyhow::Result<Config> {
    Receivers::from_arg_matches(super::innermost(&super::matches()?))?.load()
}
