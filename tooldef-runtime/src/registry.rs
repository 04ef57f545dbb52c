use std::fmt;
use std::marker::PhantomData;

use crate::authoriser::Authoriser;
use crate::declaration::Declaration;
use crate::{Decision, Request, ToolError, Tools};

/// A list of tools for sessions with state `S`. A model can reach only what someone listed.
///
/// `tools![...]` makes one. Names and schemas are checked when a dispatcher is
/// [built](crate::DispatcherBuilder::build).
#[must_use]
pub struct Registry<S = ()> {
    pub(crate) entries: Vec<Entry>,
    state: PhantomData<fn(&S)>,
}

pub(crate) struct Entry {
    pub(crate) declaration: Declaration,
    pub(crate) authorisers: Vec<Authoriser>,
}

impl<S> Registry<S> {
    /// An empty registry.
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            state: PhantomData,
        }
    }

    /// Adds the tools of an impl block, a [`DynamicTool`](crate::DynamicTool) or another registry.
    pub fn with(mut self, tools: impl Tools<S>) -> Self {
        self.entries.append(&mut tools.into_registry().entries);
        self
    }

    /// Puts `prefix` and an underscore before the name of every tool listed so far:
    /// under `billing`, `refund` becomes `billing_refund`.
    pub fn prefixed(mut self, prefix: &str) -> Self {
        for Entry { declaration, .. } in &mut self.entries {
            declaration.name = format!("{prefix}_{}", declaration.name);
        }
        self
    }

    pub(crate) fn push(&mut self, declaration: Declaration) {
        self.entries.push(Entry {
            declaration,
            authorisers: Vec::new(),
        });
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
        let authoriser = Authoriser::new(authoriser);
        for entry in &mut self.entries {
            entry.authorisers.push(authoriser.clone());
        }
        self
    }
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
