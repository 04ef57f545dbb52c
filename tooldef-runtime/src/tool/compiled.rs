//! A tool as the dispatcher holds it: checked, and with its schema compiled.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tooldef_schema::{CompiledSchema, DefinitionParts, InputSchema, ResultSchema, check_name};

use super::RetryPolicy;
use super::capacity::Capacity;
use super::{
    Amount, Authoriser, Capacities, Declaration, Entry, Handler, Hook, KeySource, Options,
};
use crate::types::{Limits, ToolDefinition, compiled_schema};
use crate::util::FOREVER;

pub(crate) struct Tool {
    pub(crate) definition: ToolDefinition,
    pub(crate) span_name: String,
    pub(crate) handler: Handler,
    pub(crate) plan: Option<Handler>,
    pub(crate) amounts: Vec<Amount>,
    pub(crate) options: Options,
    pub(crate) authorisers: Vec<Authoriser>,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) timeout: Duration,
    pub(crate) retry: RetryPolicy,
    pub(crate) capacity: Arc<Capacity>,
    /// Whether an authoriser, a hook or the ledger applies to every call.
    pub(crate) is_guarded: bool,
}

/// What a dispatcher gives each of its tools.
pub(crate) struct ToolDefaults<'a> {
    pub(crate) timeout: Duration,
    pub(crate) retry: RetryPolicy,
    pub(crate) limits: &'a Limits,
    pub(crate) capacities: &'a Capacities,
    /// Whether the dispatcher has an authoriser or a hook for all tools.
    pub(crate) is_guarded: bool,
}

impl Tool {
    pub(crate) fn compile(entry: Entry, defaults: &ToolDefaults<'_>) -> Result<Self, String> {
        let Declaration {
            name,
            title,
            description,
            input,
            output_schema,
            options,
            handler,
            plan,
            amounts,
        } = entry.declaration;
        let schema = checked_schema(&name, &description, input, &options, defaults.limits)?;
        let retry = defaults.retry.for_tool(&options);
        let is_guarded = defaults.is_guarded
            || !entry.authorisers.is_empty()
            || !entry.hooks.is_empty()
            || plan.is_some()
            || !amounts.is_empty()
            || options.transaction.is_some()
            || options.approval
            || options.key_per_actor
            || options.key != KeySource::None;
        Ok(Self {
            capacity: defaults.capacities.of(&name, &options, &retry),
            span_name: format!("execute_tool {name}"),
            definition: DefinitionParts {
                name,
                title,
                description,
                input_schema: schema,
                output_schema: output_schema.map(ResultSchema::new),
                read_only: options.read_only,
                idempotent: options.read_only || options.idempotent,
                destructive: options.destructive,
                approval: options.approval,
                deferred: options.deferred,
                tags: options.tags.clone(),
                examples: options.examples.clone(),
                is_always_visible: options.is_always_visible,
            }
            .finish(),
            handler,
            plan,
            amounts,
            authorisers: entry.authorisers,
            hooks: entry.hooks,
            timeout: options.timeout.unwrap_or(defaults.timeout).min(FOREVER),
            retry,
            is_guarded,
            options,
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.definition.name()
    }

    #[inline]
    pub(crate) fn schema(&self) -> &CompiledSchema {
        compiled_schema(&self.definition)
    }
}

/// Everything that is wrong with a dispatcher's tools and settings, a line for each fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    pub(crate) faults: Vec<String>,
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.faults.join("\n"))
    }
}

impl std::error::Error for BuildError {}

/// Reports what `build()` would find wrong with this tool alone.
pub fn check_alone(tool: &Declaration) -> Result<(), BuildError> {
    match checked_schema(
        &tool.name,
        &tool.description,
        tool.input.clone(),
        &tool.options,
        &Limits::default(),
    ) {
        Ok(_) => Ok(()),
        Err(fault) => Err(BuildError {
            faults: vec![format!("tool `{}`: {fault}", tool.name)],
        }),
    }
}

fn checked_schema(
    name: &str,
    description: &str,
    input: InputSchema,
    options: &Options,
    limits: &Limits,
) -> Result<CompiledSchema, String> {
    check_name(name)?;
    if description.trim().is_empty() {
        return Err("it has no description".into());
    }
    if let Some(contradiction) = contradiction(options) {
        return Err(contradiction.into());
    }
    let json = input.object_json()?;
    if let KeySource::Named(template) = &options.key {
        template.as_ref()?.check_arguments(json)?;
    }
    let schema = CompiledSchema::compile(input)?;
    for (number, example) in (1..).zip(&options.examples) {
        schema
            .check_example(example, limits)
            .map_err(|fault| format!("its example {number} would be refused: {fault}"))?;
    }
    Ok(schema)
}

fn contradiction(options: &Options) -> Option<&'static str> {
    let retries = options.retries.is_some_and(|retries| retries > 0)
        || options.backoff.is_some()
        || options.retry_on_timeout;
    if retries && !options.safe_to_repeat() && options.transaction.is_none() {
        Some("it has retries but is not safe to repeat; mark it `idempotent` or `read_only`")
    } else if options.read_only && options.destructive {
        Some("it cannot be both `read_only` and `destructive`")
    } else if options.read_only && options.key != KeySource::None {
        Some("it is `read_only`, so it has no use for an `idempotency_key`")
    } else if options.read_only && options.key_per_actor {
        Some("it is `read_only`, so it has no key to hold for each actor")
    } else if options.timeout == Some(Duration::ZERO) {
        Some("its timeout is zero")
    } else if options.concurrency == Some(0) {
        Some("its concurrency is zero")
    } else {
        None
    }
}
