//! Causes as data, and the recogniser that turns records into events.
