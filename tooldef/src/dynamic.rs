use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tooldef_runtime::__private::{Amount, Declaration, Handler, KeySource, Options, Started};
use tooldef_runtime::__private::{encode, register};
use tooldef_schema::InputSchema;

use crate::{Context, Registry, ToolError, Tools};

/// A tool whose schema is known only at run time. The schema is published and enforced as given.
///
/// The setters match the options of `#[tool]`, and `build()` reports those that contradict.
///
/// ```
/// use serde_json::json;
/// use tooldef::{DynamicTool, Registry, ToolError};
///
/// let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
/// let echo = DynamicTool::new("echo", "Repeat a text.", schema, |arguments| async move {
///     Ok::<_, ToolError>(arguments["text"].clone())
/// });
/// let registry: Registry = Registry::new().with(echo.read_only());
/// ```
#[must_use]
pub struct DynamicTool<S = ()> {
    pub(crate) declaration: Declaration,
    state: PhantomData<fn(&S)>,
}

impl<S: Send + Sync + 'static> DynamicTool<S> {
    /// A tool whose body takes the validated arguments.
    pub fn new<F, T, E>(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
        body: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Serialize,
        E: Into<ToolError>,
    {
        let handler: Handler = Box::new(move |call| {
            if call.proceed() {
                running(body(call.arguments()))
            } else {
                Started::Stopped
            }
        });
        Self::declare(name.into(), description.into(), input_schema, handler)
    }

    /// A tool whose body also takes the session's state and the attempt's context.
    pub fn with_context<F, T, E>(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
        body: impl Fn(Value, Arc<S>, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Serialize,
        E: Into<ToolError>,
    {
        let handler: Handler = Box::new(move |call| match (call.shared_state(), call.context()) {
            (Some(state), Some(context)) if call.proceed() => {
                running(body(call.arguments(), state, context.clone()))
            }
            _ => Started::Stopped,
        });
        Self::declare(name.into(), description.into(), input_schema, handler)
            .set(|options| options.uses_context = true)
    }
}

fn running<'a, T: Serialize, E: Into<ToolError>>(
    body: impl Future<Output = Result<T, E>> + Send + 'a,
) -> Started<'a> {
    Started::Running(Box::pin(
        async move { encode(&body.await.map_err(E::into)?) },
    ))
}

impl<S> DynamicTool<S> {
    fn declare(name: String, description: String, schema: Value, handler: Handler) -> Self {
        let declaration = Declaration {
            name,
            title: None,
            description,
            input: InputSchema::given(schema),
            output_schema: None,
            options: Options::default(),
            handler,
            plan: None,
            amounts: Vec::new(),
        };
        Self {
            declaration,
            state: PhantomData,
        }
    }

    fn set(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.declaration.options);
        self
    }

    /// Gives it a name for people.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.declaration.title = Some(title.into());
        self
    }

    /// Replaces its description, such as the one that an imported tool came with.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.declaration.description = description.into();
        self
    }

    /// Replaces the schema of its arguments.
    pub fn input_schema(mut self, schema: Value) -> Self {
        self.declaration.input = InputSchema::given(schema);
        self
    }

    /// Publishes the schema of its result. Results are not checked against it.
    pub fn output_schema(mut self, schema: Value) -> Self {
        self.declaration.output_schema = Some(schema);
        self
    }

    /// Declares that it changes nothing, and so is safe to repeat.
    pub fn read_only(self) -> Self {
        self.set(|options| options.read_only = true)
    }

    /// Declares that it is safe to repeat.
    pub fn idempotent(self) -> Self {
        self.set(|options| options.idempotent = true)
    }

    /// Tells hosts that it can destroy something.
    pub fn destructive(self) -> Self {
        self.set(|options| options.destructive = true)
    }

    /// Makes every call wait for the actor's confirmation.
    pub fn approval(self) -> Self {
        self.set(|options| options.approval = true)
    }

    /// Makes it run at most once for each operation that `template` names, such as
    /// `"refund:{order}"`.
    pub fn idempotency_key(self, template: &str) -> Self {
        self.set(|options| options.key = KeySource::named(template))
    }

    /// Makes it run at most once for the same arguments within one conversation.
    pub fn bare_idempotency_key(self) -> Self {
        self.set(|options| options.key = KeySource::Bare)
    }

    /// Makes its keys hold for each [actor](crate::Session::with_actor), and refuses a call without one.
    pub fn key_per_actor(self) -> Self {
        self.set(|options| options.key_per_actor = true)
    }

    /// Makes each call spend from the [cap](crate::Cap) `cap`. If `amount` finds none in the
    /// arguments, the call does not run.
    pub fn spends(
        mut self,
        cap: impl Into<String>,
        amount: impl Fn(&Value) -> Option<u64> + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |call| match amount(&call.arguments()) {
            Some(amount) => Started::Amount(amount),
            None => Started::Stopped,
        });
        let cap = cap.into();
        self.declaration.amounts.push(Amount { cap, handler });
        self
    }

    /// Leaves it out of the list of tools. It can still be called, and found by a search.
    pub fn deferred(self) -> Self {
        self.set(|options| options.deferred = true)
    }

    /// Adds words by which a search or a session's filter can find it.
    pub fn tags(self, tags: &[&str]) -> Self {
        self.set(|options| options.tags.extend(tags.iter().map(|&tag| tag.to_owned())))
    }

    /// Adds the arguments of a good call, for the model to learn from. They must pass the schema.
    pub fn example(self, arguments: Value) -> Self {
        self.set(|options| options.examples.push(arguments))
    }

    /// Sets the timeout of each attempt.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(|options| options.timeout = Some(timeout))
    }

    /// Sets how often a transient failure is retried. The tool must be safe to repeat.
    pub fn retries(self, retries: u32) -> Self {
        self.set(|options| options.retries = Some(retries))
    }

    /// Sets the delay before the first retry. The tool must be safe to repeat.
    pub fn backoff(self, first_delay: Duration) -> Self {
        self.set(|options| options.backoff = Some(first_delay))
    }

    /// Retries timeouts too. The tool must be safe to repeat.
    pub fn retry_on_timeout(self) -> Self {
        self.set(|options| options.retry_on_timeout = true)
    }

    /// Limits how many calls run at once, across sessions.
    pub fn concurrency(self, calls: usize) -> Self {
        self.set(|options| options.concurrency = Some(calls))
    }
}

impl<S> Tools<S> for DynamicTool<S> {
    fn into_registry(self) -> Registry<S> {
        let mut registry = Registry::new();
        register(&mut registry, self.declaration);
        registry
    }
}

impl<S> fmt::Debug for DynamicTool<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynamicTool")
            .field("name", &self.declaration.name)
            .finish_non_exhaustive()
    }
}
