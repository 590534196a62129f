//! The real command, with the real MiniLM, as a user runs it.

#![cfg(unix)]

mod anonymity;
mod asking;
mod attest;
mod audit;
mod backups;
mod bad_input;
mod bundles;
mod damage;
mod erasure;
mod full_disk;
mod graph_edits;
mod guests;
mod ingesting;
mod keys;
mod kills;
mod model_servers;
mod processes;
mod queries;
mod reading;
mod running;
mod server;
mod serving;
mod settings;
mod snapshots;
mod stores;
#[path = "../support/mod.rs"]
mod support;
