//! How the names that components dial are really resolved.

mod hosts;

pub use hosts::addresses_in_hosts;
