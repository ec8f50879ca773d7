//! Turns events into one incident per root cause.
