//! The wire formats: definitions, replies, streams and results.

mod definitions;
mod fuzz_findings;
mod hard_tools;
mod histories;
mod history_rules;
mod oracle_samples;
mod react;
mod reading;
mod real_replies;
mod requests;
mod results;
mod robustness;
mod streams;
mod strict;
mod support;
mod usage;
mod wire;
mod withdrawn;
