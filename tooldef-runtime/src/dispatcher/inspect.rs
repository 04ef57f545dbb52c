//! What a manifest, a server and a test kit need to know of a dispatcher's tools.

use std::time::Duration;

use serde_json::Value;

use super::Dispatcher;
use crate::guard::{key_origin, missing_setup};
use crate::pipeline;
use crate::tool::{Amount, Options};
use crate::types::{CallOptions, Session, ToolCall, ToolDefinition};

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
    pub has_plan: bool,
    pub amounts: &'a [Amount],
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
        retention: engine.ledger.timing().retention,
        has_plan: tool.plan.is_some(),
        amounts: &tool.amounts,
    })
}

/// Why the tool `name` would refuse to decode `arguments`, if it would. Nothing runs.
pub fn decoding_fault<S>(
    dispatcher: &Dispatcher<S>,
    name: &str,
    arguments: &Value,
) -> Option<String> {
    let tool = dispatcher.inner.catalogue.get(name)?;
    let session = Session::new(()).erased;
    let call = ToolCall::new(name, arguments.clone());
    let failure = pipeline::dry_run(&dispatcher.inner.engine, tool, &session, call).err()?;
    Some(failure.sentence.clone())
}

/// Says what `session` lacks, if every call of some tool that it may see would be refused for that.
///
/// # Errors
///
/// It has no scope or no id, and a key or a cap needs one.
pub fn check_session<S>(dispatcher: &Dispatcher<S>, session: &Session<S>) -> Result<(), String> {
    let settings = &dispatcher.inner.engine.settings;
    let options = CallOptions::default();
    for tool in &dispatcher.inner.catalogue.own {
        let key = key_origin(tool, &options);
        if let Some(advice) = missing_setup(settings, tool, key, &session.erased)
            && session.erased.sees(&tool.definition)
        {
            return Err(advice);
        }
    }
    Ok(())
}
