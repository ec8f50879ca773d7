//! The wire contract and the client.

mod client;
mod convert;
mod generated;
