use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use tokio::sync::watch;

use crate::builder::Settings;
use crate::store::StoreError;
use crate::tool::Tool;
use crate::{
    DispatcherBuilder, Envelope, Limits, Resolution, ResolveError, Session, ToolCall,
    ToolDefinition, Tools, UnknownCall, dispatch, keys,
};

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
    shared: Arc<Shared>,
    state: PhantomData<fn(&S)>,
}

pub(crate) struct Shared {
    pub(crate) sorted: Vec<Arc<Tool>>,
    /// A quick hash will do, since a model only looks names up and never adds one.
    pub(crate) by_name: HashMap<Box<str>, Arc<Tool>, foldhash::fast::RandomState>,
    pub(crate) settings: Settings,
    pub(crate) unwritten_doubts: dispatch::Unwritten,
    /// Every lease holds a receiver, and so does a doubt while it is first written.
    pub(crate) open_leases: watch::Sender<()>,
}

impl<S: Send + Sync + 'static> Dispatcher<S> {
    /// Starts a dispatcher for these tools.
    pub fn builder(tools: impl Tools<S>) -> DispatcherBuilder<S> {
        DispatcherBuilder::new(tools.into_registry())
    }
}

impl<S> Dispatcher<S> {
    pub(crate) fn new(sorted: Vec<Arc<Tool>>, settings: Settings) -> Self {
        let named = |tool: &Arc<Tool>| (tool.name().into(), tool.clone());
        let shared = Shared {
            by_name: sorted.iter().map(named).collect(),
            sorted,
            settings,
            unwritten_doubts: dispatch::Unwritten::default(),
            open_leases: watch::Sender::new(()),
        };
        Self {
            shared: Arc::new(shared),
            state: PhantomData,
        }
    }

    /// Answers one call, whatever it holds and whatever the tool does.
    ///
    /// It needs a tokio runtime with timers. Dropping the future stops an async body at its next
    /// `await` and cancels a blocking body's context; a keyed body runs on to its end.
    pub fn dispatch<'a>(
        &'a self,
        session: &'a Session<S>,
        call: ToolCall,
    ) -> impl Future<Output = Envelope> + Send + use<'a, S> {
        dispatch::dispatch(&self.shared, &session.erased, call)
    }

    /// The tools that `session` may see, sorted by name.
    pub fn definitions(&self, session: &Session<S>) -> Vec<ToolDefinition> {
        (self.shared.visible(&session.erased).cloned()).collect()
    }

    /// The tool `name`, if `session` may see it.
    pub fn definition(&self, session: &Session<S>, name: &str) -> Option<&ToolDefinition> {
        Some(&self.shared.resolve(&session.erased, name)?.definition)
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        self.shared.settings.limits
    }

    /// Waits until no keyed call is running or has an outcome left to record.
    ///
    /// Keyed bodies outlive their callers, and those that a runtime drops as it shuts down end up
    /// unknown. So stop dispatching, then await this under a timeout of your choice.
    pub async fn drain(&self) {
        self.shared.open_leases.closed().await;
    }

    /// Up to `limit` keyed calls whose outcome is unknown, from every process that shares the
    /// store, in the order of their ids. For the next page, pass the last id as `after`.
    ///
    /// # Errors
    ///
    /// The store failed, or holds a record of a newer format.
    pub async fn unknown_calls(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<UnknownCall>, StoreError> {
        keys::list_unknown(&self.shared.settings, after, limit).await
    }

    /// Records what became of the [unknown call](Self::unknown_calls) `id`.
    ///
    /// # Errors
    ///
    /// The call's outcome is not unknown, or the store failed.
    pub async fn resolve(&self, id: &str, resolution: Resolution) -> Result<(), ResolveError> {
        keys::resolve(&self.shared.settings, id, resolution).await
    }
}

/// The tool `name`, whether or not a session may see it.
pub fn any_definition<'a, S>(
    dispatcher: &'a Dispatcher<S>,
    name: &str,
) -> Option<&'a ToolDefinition> {
    Some(&dispatcher.shared.by_name.get(name)?.definition)
}

impl<S> Clone for Dispatcher<S> {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            state: PhantomData,
        }
    }
}

impl<S> fmt::Debug for Dispatcher<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.shared.sorted.iter().map(|tool| tool.name()).collect();
        f.debug_struct("Dispatcher")
            .field("tools", &names)
            .finish_non_exhaustive()
    }
}
