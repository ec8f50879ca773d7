use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One notification to one receiver, as operators see it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Delivery {
    /// The same in every attempt.
    pub(crate) id: String,
    pub(crate) cluster: String,
    pub(crate) incident_id: String,
    pub(crate) receiver: String,
    /// Such as `incident.opened`.
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) state: DeliveryState,
    pub(crate) attempts: u64,
    pub(crate) created: Timestamp,
    pub(crate) last_attempt: Option<Timestamp>,
    pub(crate) next_attempt: Option<Timestamp>,
    /// Why the last attempt failed.
    pub(crate) error: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeliveryState {
    Pending,
    Delivered,
    /// It will not be tried again unless it is resent.
    Failed,
}

impl DeliveryState {
    pub(crate) const ALL: [Self; 3] = [Self::Pending, Self::Delivered, Self::Failed];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Delivered => "delivered",
            Self::Failed => "failed",
        }
    }
}
