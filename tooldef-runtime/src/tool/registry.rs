use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Authoriser, Decision, Declaration, Hook, Next, Reply, Request};
use crate::types::ToolError;

/// A list of tools for sessions with state `S`. A model can reach only what someone listed.
///
/// `tools![...]` makes one. Names and schemas are checked when a dispatcher is
/// [built](crate::DispatcherBuilder::build).
#[must_use]
pub struct Registry<S = ()> {
    pub(crate) entries: Vec<Entry>,
    /// For `build()` to report.
    pub(crate) faults: Vec<String>,
    state: PhantomData<fn(&S)>,
}

pub(crate) struct Entry {
    pub(crate) declaration: Declaration,
    pub(crate) authorisers: Vec<Authoriser>,
    /// The outermost first.
    pub(crate) hooks: Vec<Hook>,
}

impl From<Declaration> for Entry {
    fn from(declaration: Declaration) -> Self {
        Self {
            declaration,
            authorisers: Vec::new(),
            hooks: Vec::new(),
        }
    }
}

impl<S> Registry<S> {
    /// An empty registry.
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            faults: Vec::new(),
            state: PhantomData,
        }
    }

    /// Adds the tools of an impl block, a `DynamicTool` or another registry.
    pub fn with(mut self, tools: impl Tools<S>) -> Self {
        let mut tools = tools.into_registry();
        self.entries.append(&mut tools.entries);
        self.faults.append(&mut tools.faults);
        self
    }

    /// Puts `prefix` and an underscore before the name of every tool listed so far:
    /// under `billing`, `refund` becomes `billing_refund`. A named key stays as it is.
    pub fn prefixed(mut self, prefix: &str) -> Self {
        let prefix = format!("{prefix}_");
        for Entry { declaration, .. } in &mut self.entries {
            declaration.name.insert_str(0, &prefix);
            declaration.options.prefix.insert_str(0, &prefix);
        }
        self
    }

    /// Defers every tool listed so far: it can be called, but a model must search for it.
    pub fn deferred(mut self) -> Self {
        for entry in &mut self.entries {
            entry.declaration.options.deferred = true;
        }
        self
    }
}

impl<S: Send + Sync + 'static> Registry<S> {
    /// Adds an authoriser for every tool listed so far, as
    /// [`DispatcherBuilder::authorise`](crate::DispatcherBuilder::authorise) does for all.
    #[doc(alias = "authorize")]
    pub fn authorise<F>(
        mut self,
        authoriser: impl Fn(Request<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Decision, ToolError>> + Send + 'static,
    {
        self.expect_tools("authorise");
        let authoriser = Authoriser::new(authoriser);
        for entry in &mut self.entries {
            entry.authorisers.push(authoriser.clone());
        }
        self
    }

    /// Puts a hook around every tool listed so far, and around their hooks, as
    /// [`DispatcherBuilder::around`](crate::DispatcherBuilder::around) does for all.
    pub fn around<F>(mut self, hook: impl Fn(Request<S>, Next) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        self.expect_tools("around");
        let hook = Hook::new(hook);
        for entry in &mut self.entries {
            entry.hooks.insert(0, hook.clone());
        }
        self
    }

    /// A guard that comes before the tools would look as if it held, and let them all run.
    fn expect_tools(&mut self, method: &str) {
        if self.entries.is_empty() {
            self.faults.push(format!(
                "`Registry::{method}` covers no tool: it applies to those listed so far, so call it after `with`"
            ));
        }
    }
}

/// Adds a tool whose handler expects state of type `S`.
pub fn register<S>(registry: &mut Registry<S>, declaration: Declaration) {
    registry.entries.push(declaration.into());
}

/// Removes the tools that `keep` rejects. The others keep their authorisers and hooks.
pub fn retain<S>(registry: &mut Registry<S>, mut keep: impl FnMut(&Declaration) -> bool) {
    registry.entries.retain(|entry| keep(&entry.declaration));
}

/// A registry's tools, without their authorisers and hooks.
pub fn declarations<S>(registry: Registry<S>) -> Vec<Declaration> {
    registry
        .entries
        .into_iter()
        .map(|entry| entry.declaration)
        .collect()
}

impl<S> Tools<S> for Registry<S> {
    fn into_registry(self) -> Self {
        self
    }
}

impl<S> Default for Registry<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> fmt::Debug for Registry<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.entries.iter().map(|entry| &entry.declaration.name);
        f.debug_list().entries(names).finish()
    }
}

/// One or more tools for sessions whose state is `S`: what [`Registry::with`] takes.
///
/// It is implemented for a [`Registry`], for a `DynamicTool`, and for a type
/// with a `#[tool]` impl block, by value or in an [`Arc`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be added to a registry",
    label = "expected `tools![...]`, a `DynamicTool`, or a value with a `#[tool]` impl block",
    note = "list functions as `tools![name]`; for methods, put `#[tool]` on the impl block and on each method",
    note = "a value with tools must be `Send + Sync + 'static`, because calls share it between threads"
)]
pub trait Tools<S> {
    /// Returns a registry of these tools alone.
    fn into_registry(self) -> Registry<S>;
}

/// Implemented by the type of a `#[tool]` impl block.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[tool]` impl block",
    note = "put `#[tool]` on the impl block and on each method that is a tool"
)]
pub trait Methods<S> {
    /// Adds each of the block's tools.
    fn register(this: &Arc<Self>, registry: &mut Registry<S>);
}

// An application cannot write this impl, since `Arc` is foreign to it.
impl<S: State, T: Methods<S>> Tools<S> for Arc<T> {
    fn into_registry(self) -> Registry<S> {
        let mut registry = Registry::new();
        T::register(&self, &mut registry);
        registry
    }
}

/// What a session's state must be.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a session's state, because calls share it between threads",
    note = "it must be `Send + Sync + 'static`: use `Arc` for `Rc`, and `Mutex` or an atomic for `Cell` and `RefCell`"
)]
pub trait State: Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<S: Send + Sync + 'static> State for S {}
