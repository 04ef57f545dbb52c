//! The MCP server and the import, through the public API and real connections.
#![cfg(feature = "mcp")]

mod approval;
mod callers;
mod child;
mod client;
mod fixtures;
mod http;
mod import;
mod import_faults;
mod lifetime;
mod malformed;
mod mapping;
mod python;
mod scripted;
