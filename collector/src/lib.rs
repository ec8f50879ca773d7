//! The collector: ingest, store, correlation, queries and the outbox.
