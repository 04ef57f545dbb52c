//! The public face of the runtime: a dispatcher, and the two ways to build one.

mod builder;
mod compiler;
mod inspect;
mod variant;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use builder::{DispatcherBuilder, extend};
pub use inspect::{Policy, check_session, decoding_fault, policies};
pub use variant::Variant;

use crate::engine::Engine;
use crate::envelope::Envelope;
use crate::guard::is_bound_to;
use crate::pipeline;
use crate::tool::{Catalogue, Tools};
use crate::types::{Limits, PendingCall, Session, ToolCall, ToolDefinition};
use compiler::Compiler;

/// Stands between a model and every tool. Build one for the application; a clone is cheap.
///
/// ```
/// use tooldef::{Dispatcher, Session, ToolCall, tool, tools};
///
/// /// Add two integers.
/// #[tool(read_only)]
/// async fn add(a: i32, b: i32) -> i64 {
///     i64::from(a) + i64::from(b)
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), tooldef::BuildError> {
/// let dispatcher = Dispatcher::builder(tools![add]).build()?;
/// let call = ToolCall::new("add", r#"{"a":17,"b":25}"#);
/// let envelope = dispatcher.dispatch(&Session::new(()), call).await;
/// assert_eq!(envelope.to_string(), r#"{"ok":true,"value":42,"error":null,"detail":null}"#);
/// # Ok(())
/// # }
/// ```
pub struct Dispatcher<S = ()> {
    pub(crate) inner: Arc<DispatcherInner>,
    state: PhantomData<fn(&S)>,
}

pub(crate) struct DispatcherInner {
    pub(crate) engine: Arc<Engine>,
    compiler: Arc<Compiler>,
    pub(crate) catalogue: Catalogue,
}

impl<S: Send + Sync + 'static> Dispatcher<S> {
    /// Starts a dispatcher for these tools.
    pub fn builder(tools: impl Tools<S>) -> DispatcherBuilder<S> {
        DispatcherBuilder::new(tools.into_registry())
    }
}

impl<S> Dispatcher<S> {
    fn new(engine: Arc<Engine>, compiler: Arc<Compiler>, catalogue: Catalogue) -> Self {
        Self {
            inner: Arc::new(DispatcherInner {
                engine,
                compiler,
                catalogue,
            }),
            state: PhantomData,
        }
    }

    /// Starts another dispatcher, with tools added, replaced or removed. This one does not change.
    ///
    /// The two share their settings, store, concurrency limits, retry budgets and
    /// [`drain`](Self::drain). Tools that stay are not compiled again.
    pub fn variant(&self) -> Variant<'_, S> {
        Variant::new(self)
    }

    /// Answers one call, whatever it holds and whatever the tool does.
    ///
    /// It needs a tokio runtime with timers. If the future is dropped, a write that has started runs
    /// on to its end. Only a read-only body is dropped with it, and a transaction is rolled back.
    pub fn dispatch<'a>(
        &'a self,
        session: &'a Session<S>,
        call: ToolCall,
    ) -> impl Future<Output = Envelope> + Send + use<'a, S> {
        pipeline::dispatch(
            &self.inner.engine,
            &self.inner.catalogue,
            &session.erased,
            call,
        )
    }

    /// A dry run of `call`, which runs no hook and no body, writes nothing and is not observed.
    ///
    /// If the call would run, the envelope's value is its [plan](crate::Plan), or null if it has none.
    /// Otherwise the envelope is what the call would get: a refusal, a replay, or `approval_required`
    /// with a [pending call](Envelope::pending) that shows the reasons and cannot be answered.
    pub fn preview<'a>(
        &'a self,
        session: &'a Session<S>,
        call: ToolCall,
    ) -> impl Future<Output = Envelope> + Send + use<'a, S> {
        self.dispatch(session, call.edit(|call| call.is_preview = true))
    }

    /// The tools that `session` may see, sorted by name. Deferred tools are left out.
    pub fn definitions(&self, session: &Session<S>) -> Vec<ToolDefinition> {
        self.inner
            .catalogue
            .listed(&session.erased)
            .inspect(|tool| crate::types::compiled_schema(tool).review_defaults())
            .cloned()
            .collect()
    }

    /// The tool `name`, if `session` may see it.
    pub fn definition(&self, session: &Session<S>, name: &str) -> Option<&ToolDefinition> {
        any_definition(self, name).filter(|tool| session.erased.sees(tool))
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        self.inner.engine.settings.limits
    }

    /// Waits until no write is running or has an outcome left to record.
    ///
    /// Writes outlive their callers, and a runtime that shuts down would drop them half way.
    /// So stop dispatching, then await this under a timeout of your choice.
    pub async fn drain(&self) {
        self.inner.engine.ledger.drain().await;
    }
}

/// The tool `name`, whether or not a session may see it.
pub fn any_definition<'a, S>(
    dispatcher: &'a Dispatcher<S>,
    name: &str,
) -> Option<&'a ToolDefinition> {
    Some(&dispatcher.inner.catalogue.get(name)?.definition)
}

/// Whether both wait for the same writes in `drain`, as a dispatcher and its variants do.
pub fn share_a_ledger<S>(one: &Dispatcher<S>, other: &Dispatcher<S>) -> bool {
    Arc::ptr_eq(&one.inner.engine, &other.inner.engine)
}

/// The tool that `call` would run. It differs from the one that `call` names if that is a wrapper.
pub fn target<'a, S>(
    dispatcher: &'a Dispatcher<S>,
    session: &Session<S>,
    call: &ToolCall,
) -> Option<&'a ToolDefinition> {
    let catalogue = &dispatcher.inner.catalogue;
    let settings = &dispatcher.inner.engine.settings;
    match catalogue.wrapped(call, &settings.limits, settings.repairer.as_ref()) {
        Some(wrapped) => dispatcher.definition(session, &wrapped.name),
        None => Some(&catalogue.resolve(&session.erased, call)?.definition),
    }
}

/// The call that `call` wraps, or else `call` itself.
pub fn unwrapped<S>(dispatcher: &Dispatcher<S>, mut call: ToolCall) -> ToolCall {
    let DispatcherInner {
        catalogue, engine, ..
    } = &*dispatcher.inner;
    catalogue.unwrap(
        &mut call,
        &engine.settings.limits,
        engine.settings.repairer.as_ref(),
    );
    call
}

/// Whether `pending` was opened in a session with the id, scope and actor of this one.
pub fn belongs_to<S>(
    dispatcher: &Dispatcher<S>,
    pending: &PendingCall,
    session: &Session<S>,
) -> bool {
    let tool = dispatcher.inner.catalogue.get(&pending.tool);
    is_bound_to(
        pending,
        &session.erased,
        tool.map(|tool| &**tool),
        &pending.to_call().options,
    )
}

impl<S> Clone for Dispatcher<S> {
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            state: PhantomData,
        }
    }
}

impl<S> fmt::Debug for Dispatcher<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self
            .inner
            .catalogue
            .own
            .iter()
            .map(|tool| tool.name())
            .collect();
        f.debug_struct("Dispatcher")
            .field("tools", &names)
            .finish_non_exhaustive()
    }
}
