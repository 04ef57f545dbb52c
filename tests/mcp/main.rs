//! The MCP server and the import, through the public API and real connections.
#![cfg(feature = "mcp")]

mod actors;
mod approval;
mod callers;
mod changes;
mod child;
mod client;
mod desk;
mod fixtures;
mod http;
mod import;
mod import_children;
mod import_credentials;
mod import_faults;
mod import_pins;
mod import_recovery;
mod import_results;
mod import_schemas;
mod import_scopes;
mod import_start;
mod lifetime;
mod malformed;
mod mapping;
mod mount;
mod npm;
mod order;
mod output_schemas;
mod ported;
mod python;
mod scripted;
mod search;
mod sessions;
mod sign_in;
mod staying_up;
#[path = "../dispatch/subscriber.rs"]
mod subscriber;
mod traces;
