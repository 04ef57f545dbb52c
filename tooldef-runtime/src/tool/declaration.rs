//! A tool as it was declared, before `build()` checks and compiles it.

use std::any::{TypeId, type_name};
use std::time::Duration;

use serde_json::Value;
use tooldef_ledger::Template;
use tooldef_schema::InputSchema;

use super::{Amount, Handler};

/// One tool.
pub struct Declaration {
    /// What the model calls it.
    pub name: String,
    /// What a person sees.
    pub title: Option<String>,
    /// What the model is told of it.
    pub description: String,
    /// The schema of its arguments.
    pub input: InputSchema,
    /// The schema of its result, where there is one.
    pub output_schema: Option<Value>,
    /// Its policy.
    pub options: Options,
    /// Its body.
    pub handler: Handler,
    /// The expression of its `#[plan]` parameter.
    pub plan: Option<Handler>,
    /// What it spends.
    pub amounts: Vec<Amount>,
}

/// The options of `#[tool]`, and what its parameters imply. `None` defers to the dispatcher.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the reference of `#[tool]` explains each")]
pub struct Options {
    pub read_only: bool,
    pub idempotent: bool,
    pub destructive: bool,
    pub approval: bool,
    pub execution: Execution,
    pub key: KeySource,
    pub forwards_key: bool,
    pub uses_context: bool,
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
    pub backoff: Option<Duration>,
    pub retry_on_timeout: bool,
    pub concurrency: Option<usize>,
    pub key_per_actor: bool,
    pub resend_within: Option<Duration>,
    pub transaction: Option<TransactionType>,
    /// What registries have put before its name, underscores included.
    pub prefix: String,
    pub deferred: bool,
    pub tags: Vec<String>,
    pub examples: Vec<Value>,
    /// For a tool that only leads to others, each of which a session's filters judge.
    pub is_always_visible: bool,
}

impl Options {
    pub(crate) fn safe_to_repeat(&self) -> bool {
        self.read_only || self.idempotent || self.forwards_key
    }
}

/// Where a body runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Execution {
    /// In the caller's task.
    #[default]
    Async,
    /// On the blocking pool.
    Blocking,
    /// On the caller's thread, with no timeout.
    Inline,
}

/// What a tool's own idempotency key is made of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum KeySource {
    /// It has none.
    #[default]
    None,
    /// All the arguments, within one conversation.
    Bare,
    /// An operation, or why its template cannot be read.
    Named(Result<Template, String>),
}

impl KeySource {
    /// The key of this template, whose arguments have the names that the model uses.
    pub fn named(template: &str) -> Self {
        Self::Named(template.parse())
    }

    /// Its template, if it is named.
    pub fn template(&self) -> Option<&Template> {
        match self {
            Self::Named(template) => template.as_ref().ok(),
            _ => None,
        }
    }
}

/// The connection that a `#[transaction]` parameter asks for.
#[derive(Clone, Copy, Debug)]
pub struct TransactionType {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
}

impl TransactionType {
    /// That of a `&mut T`.
    pub fn of<T: 'static>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>(),
        }
    }
}
