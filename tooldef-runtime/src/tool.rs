//! A tool as the dispatcher holds it: checked, and with its schema compiled.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Semaphore;

use crate::authoriser::Authoriser;
use crate::builder::Settings;
use crate::declaration::{KeySource, Options};
use crate::definition::Published;
use crate::handler::Handler;
use crate::registry::Entry;
use crate::retry::Budget;
use crate::support::FOREVER;
use crate::{RetryPolicy, ToolDefinition};
use tooldef_schema::CompiledSchema;

pub(crate) struct Tool {
    pub(crate) definition: ToolDefinition,
    pub(crate) handler: Handler,
    pub(crate) options: Options,
    pub(crate) authorisers: Vec<Authoriser>,
    pub(crate) timeout: Duration,
    pub(crate) retry: RetryPolicy,
    pub(crate) budget: Budget,
    pub(crate) permits: Option<Arc<Semaphore>>,
}

impl Tool {
    pub(crate) fn compile(entry: Entry, settings: &Settings) -> Result<Self, String> {
        let declaration = entry.declaration;
        let options = declaration.options;
        check_name(&declaration.name)?;
        if declaration.description.trim().is_empty() {
            return Err("it has no description".into());
        }
        if let Some(contradiction) = contradiction(&options) {
            return Err(contradiction.into());
        }
        check_root(declaration.input.json()?, &options.key)?;
        let schema = CompiledSchema::compile(declaration.input)?;
        let retry = settings.retry.for_tool(&options);
        let permits = |calls: usize| Arc::new(Semaphore::new(calls.min(Semaphore::MAX_PERMITS)));
        Ok(Self {
            definition: ToolDefinition(Arc::new(Published {
                name: declaration.name,
                title: declaration.title,
                description: declaration.description,
                input_schema: crate::definition::Schema(std::panic::AssertUnwindSafe(schema)),
                output_schema: declaration.output_schema,
                read_only: options.read_only,
                idempotent: options.read_only || options.idempotent,
                destructive: options.destructive,
                approval: options.approval,
            })),
            handler: declaration.handler,
            authorisers: entry.authorisers,
            timeout: options.timeout.unwrap_or(settings.timeout).min(FOREVER),
            budget: Budget::new(&retry),
            retry,
            permits: options.concurrency.map(permits),
            options,
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.definition.name()
    }
}

fn check_name(name: &str) -> Result<(), &'static str> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if starts_well && name.len() <= 64 && name.chars().all(allowed) {
        return Ok(());
    }
    Err(
        "providers refuse this name; use up to 64 ASCII letters, digits, `_` and `-`, \
         starting with a letter or `_`",
    )
}

fn contradiction(options: &Options) -> Option<&'static str> {
    let retries = options.retries.is_some_and(|retries| retries > 0)
        || options.backoff.is_some()
        || options.retry_on_timeout;
    if retries && !options.safe_to_repeat() {
        Some("it has retries but is not safe to repeat; mark it `idempotent` or `read_only`")
    } else if options.read_only && options.destructive {
        Some("it cannot be both `read_only` and `destructive`")
    } else if options.read_only && options.key != KeySource::None {
        Some("it is `read_only`, so it has no use for an `idempotency_key`")
    } else if options.timeout == Some(Duration::ZERO) {
        Some("its timeout is zero")
    } else if options.concurrency == Some(0) {
        Some("its concurrency is zero")
    } else {
        None
    }
}

fn check_root(schema: &Value, key: &KeySource) -> Result<(), String> {
    let takes_objects = match &schema["type"] {
        Value::Null => schema.is_object(),
        Value::Array(types) => types.iter().any(|name| name == "object"),
        name => name == "object",
    };
    if !takes_objects {
        return Err("its schema must describe an object, since arguments have names".into());
    }
    let KeySource::Arguments(names) = key else {
        return Ok(());
    };
    match (names.iter()).find(|name| schema["properties"].get(name).is_none()) {
        Some(name) => Err(format!("its key names `{name}`, which is not an argument")),
        None => Ok(()),
    }
}
