use std::any::Any;
use std::fmt;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tooldef_schema::{ToolDefinition, is_always_visible};

use crate::util::{catch, random_token};

/// One conversation: the application's state, an id, and what the model may see.
///
/// A clone is cheap and is the same session, so a step of a task can narrow a clone:
///
/// ```
/// let session = tooldef::Session::new(()).with_id("conversation-7").with_scope("tenant-2");
/// let planning = session.clone().with_visibility(|tool| tool.is_read_only());
/// ```
#[must_use]
pub struct Session<S = ()> {
    state: Arc<S>,
    pub(crate) erased: Arc<ErasedSession>,
}

type Filter = Arc<dyn Fn(&ToolDefinition) -> bool + Send + Sync>;

/// A session without its state's type, so that the stages are compiled once.
#[derive(Clone)]
pub(crate) struct ErasedSession {
    pub(crate) state: Arc<dyn Any + Send + Sync>,
    pub(crate) id: String,
    pub(crate) id_origin: IdOrigin,
    pub(crate) actor: Option<String>,
    pub(crate) cancellation: Option<CancellationToken>,
    pub(crate) scope: Option<String>,
    filters: Vec<Filter>,
}

/// Where a session's id comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IdOrigin {
    Random,
    /// The host has named a conversation.
    Host,
    /// It names whoever calls over MCP, which has no conversations.
    Caller,
}

impl ErasedSession {
    pub(crate) fn scope(&self) -> &str {
        self.scope.as_deref().unwrap_or(&self.id)
    }

    /// A filter that panics hides the tool.
    #[inline]
    pub(crate) fn sees(&self, tool: &ToolDefinition) -> bool {
        let passes = catch(|| self.filters.iter().all(|filter| filter(tool)));
        passes.unwrap_or(false) || is_always_visible(tool)
    }
}

impl<S: Send + Sync + 'static> Session<S> {
    /// A session with its own state and a random id.
    pub fn new(state: S) -> Self {
        Self::shared(Arc::new(state))
    }

    /// A session with a random id, and state that other sessions may share.
    pub fn shared(state: Arc<S>) -> Self {
        let erased = Arc::new(ErasedSession {
            state: state.clone(),
            id: random_token(),
            id_origin: IdOrigin::Random,
            actor: None,
            cancellation: None,
            scope: None,
            filters: Vec::new(),
        });
        Self { state, erased }
    }

    pub(crate) fn from_erased(erased: Arc<ErasedSession>) -> Option<Self> {
        let state = erased.state.clone().downcast().ok()?;
        Some(Self { state, erased })
    }
}

impl<S> Session<S> {
    /// Names the conversation, in which approvals and bare keys hold. A call with a bare key is
    /// refused without it. An empty id counts as none.
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        let session = Arc::make_mut(&mut self.erased);
        let id = id.into();
        (session.id, session.id_origin) = if id.is_empty() {
            (random_token(), IdOrigin::Random)
        } else {
            (id, IdOrigin::Host)
        };
        self
    }

    /// Names where keys and caps hold, such as a tenant. A call with a named key, a host's key or a
    /// cap is refused without it. An empty scope counts as none.
    pub fn with_scope(mut self, scope: impl Into<String>) -> Self {
        let scope = Some(scope.into()).filter(|scope| !scope.is_empty());
        Arc::make_mut(&mut self.erased).scope = scope;
        self
    }

    /// Names who acts, such as the signed-in user, for authorisers, the audit trail and tools whose
    /// keys hold for each actor. An empty name counts as none.
    pub fn with_actor(mut self, actor: impl Into<String>) -> Self {
        let actor = Some(actor.into()).filter(|actor| !actor.is_empty());
        Arc::make_mut(&mut self.erased).actor = actor;
        self
    }

    /// Cancels all of the session's calls, running and future, when `token` is cancelled.
    pub fn with_cancellation(mut self, token: CancellationToken) -> Self {
        Arc::make_mut(&mut self.erased).cancellation = Some(token);
        self
    }

    /// Hides the tools that `visible` rejects, on top of those already hidden.
    ///
    /// A hidden tool is not listed, and a call of it is answered as an unknown name.
    pub fn with_visibility(
        mut self,
        visible: impl Fn(&ToolDefinition) -> bool + Send + Sync + 'static,
    ) -> Self {
        let filters = &mut Arc::make_mut(&mut self.erased).filters;
        filters.push(Arc::new(visible));
        self
    }

    /// The application's state.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// The session's id.
    pub fn id(&self) -> &str {
        &self.erased.id
    }

    /// The scope at whose [desk](crate::Desk) its calls wait: the id, unless a scope was set.
    pub fn scope(&self) -> &str {
        self.erased.scope()
    }

    /// Who acts, if the session [names](Self::with_actor) anyone.
    pub fn actor(&self) -> Option<&str> {
        self.erased.actor.as_deref()
    }

    /// The token given to [`with_cancellation`](Self::with_cancellation).
    pub fn cancellation(&self) -> Option<&CancellationToken> {
        self.erased.cancellation.as_ref()
    }
}

/// A session for all that one caller does. Its id names no conversation.
pub fn for_caller<S>(mut session: Session<S>, caller: String) -> Session<S> {
    if session.actor().is_none() {
        session = session.with_actor(&caller);
    }
    session = session.with_id(caller);
    let erased = Arc::make_mut(&mut session.erased);
    if erased.id_origin == IdOrigin::Host {
        erased.id_origin = IdOrigin::Caller;
    }
    session
}

/// Whose state on another server must be kept from others: the scope's, or else the MCP caller's.
pub fn tenant<S>(session: &Session<S>) -> Option<&str> {
    if session.erased.id_origin == IdOrigin::Caller {
        return Some(session.scope());
    }
    session.erased.scope.as_deref()
}

/// Whether `session` may see `tool`.
pub fn is_visible<S>(session: &Session<S>, tool: &ToolDefinition) -> bool {
    session.erased.sees(tool)
}

impl<S> Clone for Session<S> {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            erased: self.erased.clone(),
        }
    }
}

impl<S> fmt::Debug for Session<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("id", &self.id())
            .field("scope", &self.scope())
            .field("actor", &self.actor())
            .finish_non_exhaustive()
    }
}
