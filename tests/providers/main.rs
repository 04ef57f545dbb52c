//! The wire formats: definitions, replies, streams and results.

mod bedrock;
mod closing_events;
mod definitions;
mod fuzz_findings;
mod hard_tools;
mod histories;
mod history_rules;
mod oracle_samples;
mod order;
mod oversized;
mod react;
mod reading;
mod real_replies;
mod requests;
mod results;
mod robustness;
mod server_tools;
mod streams;
mod strict;
mod support;
mod usage;
mod wire;
mod withdrawn;
