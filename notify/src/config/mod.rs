//! Receivers and routes, as the configuration file and `--webhook` give them.

use crate::route::{self, Route};
use crate::{Due, Situation};

/// Receivers, routes and the heartbeat. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Config {
    routes: Vec<Route>,
}

impl Config {
    /// Adds a generic webhook that hears of critical incidents.
    pub fn add_webhook(&mut self, url: &str) -> Result<(), url::ParseError> {
        let url = url::Url::parse(url)?;
        let name = format!("webhook-{}", crate::notification::digest(url.as_str(), 4));
        self.routes.push(Route::critical_to(&name));
        Ok(())
    }

    /// The notifications that an incident is due.
    ///
    /// Ask on each of its changes, and of each open incident when a silence ends or the
    /// configuration changes. Asking again, with `told` brought up to date, yields nothing.
    pub fn due(&self, situation: Situation<'_>) -> Vec<Due> {
        route::due(&self.routes, situation)
    }
}
