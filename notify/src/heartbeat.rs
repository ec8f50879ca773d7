//! A sign of life, for a dead man's switch.

use std::time::Duration;

use crate::Attempt;
use crate::endpoint::{Endpoint, Reply};

/// A URL to call regularly, so that someone notices when the calls stop.
#[derive(Debug, Clone)]
pub struct Heartbeat {
    pub(crate) endpoint: Endpoint,
    pub(crate) interval: Duration,
}

impl Heartbeat {
    /// The time between beats.
    pub fn interval(&self) -> Duration {
        self.interval
    }

    /// Calls the URL once.
    pub async fn beat(&self) -> Attempt {
        self.endpoint.get(Reply::by_status).await
    }
}
