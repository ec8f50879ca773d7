//! The crate from outside. Every receiver here is a server of the test's own, on loopback.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod config;
mod delivery;
mod due;
mod payloads;
mod server;
mod services;
mod template;
mod transport;

use firstfault_notify::{Config, ConfigFile, Kind, Notification};
use jiff::Timestamp;

fn now() -> Timestamp {
    "2026-01-02T03:04:05Z".parse().unwrap()
}

fn load(text: &str) -> Config {
    Config::load(&ConfigFile::new("firstfault.toml", text)).unwrap()
}

fn sample(kind: Kind) -> Notification {
    let mut notification = Notification::sample(kind, "it", now());
    notification.incident.url = Some("https://firstfault.example.test/incidents/abc".to_owned());
    notification
}
