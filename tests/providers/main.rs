//! The wire formats: definitions, replies, streams and results.

mod definitions;
mod fuzz_findings;
mod hard_tools;
mod oracle_samples;
mod react;
mod reading;
mod real_replies;
mod results;
mod robustness;
mod streams;
mod strict;
mod support;
mod wire;
