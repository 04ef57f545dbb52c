//! What a manifest and a test kit need to know of a dispatcher's tools.

use std::time::Duration;

use serde_json::Value;

use super::Dispatcher;
use crate::pipeline;
use crate::tool::Options;
use crate::types::ToolDefinition;

/// A tool's policy, with the dispatcher's settings filled in.
#[expect(missing_docs, reason = "the dispatcher's builder explains each")]
pub struct Policy<'a> {
    pub definition: &'a ToolDefinition,
    pub options: &'a Options,
    pub timeout: Duration,
    pub retries: u32,
    pub retry_on_timeout: bool,
    pub authorisers: usize,
    pub retention: Duration,
}

/// Each of the application's tools, hidden and deferred ones too, sorted by name.
pub fn policies<S>(dispatcher: &Dispatcher<S>) -> impl Iterator<Item = Policy<'_>> {
    let engine = &dispatcher.inner.engine;
    dispatcher.inner.catalogue.own.iter().map(|tool| Policy {
        definition: &tool.definition,
        options: &tool.options,
        timeout: tool.timeout,
        retries: tool.retry.retries,
        retry_on_timeout: tool.retry.on_timeout,
        authorisers: engine.settings.authorisers.len() + tool.authorisers.len(),
        retention: engine.records.timing.retention,
    })
}

/// Why the tool `name` would refuse to decode `arguments`, if it would. Nothing runs.
pub fn decoding_fault<S>(
    dispatcher: &Dispatcher<S>,
    name: &str,
    arguments: &Value,
) -> Option<String> {
    let tool = dispatcher.inner.catalogue.get(name)?;
    let failure = pipeline::dry_run(&dispatcher.inner.engine, tool, arguments.clone()).err()?;
    Some(failure.sentence.clone())
}
