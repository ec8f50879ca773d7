//! The wire contract between agents, collectors and clients.
