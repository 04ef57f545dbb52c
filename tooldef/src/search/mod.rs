//! Lets a model search for tools, so that it need not be sent them all.
//!
//! A deferred tool can be called, but is not listed. [`tool_search`](ToolSearch::tool_search) adds
//! two tools that are listed: `search_tools` finds deferred tools, and `call_tool` calls one.
//!
//! ```
//! use tooldef::search::{Index, ToolSearch};
//! use tooldef::{Dispatcher, Session, tool, tools};
//!
//! /// Pay an order's price back to the customer.
//! #[tool]
//! fn refund(order: &str) {}
//!
//! let dispatcher = Dispatcher::builder(tools![refund].deferred()).tool_search(Index::new).build()?;
//! let listed = dispatcher.definitions(&Session::new(()));
//! assert!(listed.iter().map(|tool| tool.name()).eq(["call_tool", "search_tools"]));
//! # Ok::<_, tooldef::BuildError>(())
//! ```

mod call_tool;
mod index;
mod names;
mod ranking;
mod search_tools;
mod terms;

use std::marker::PhantomData;
use std::sync::Arc;

use tooldef_runtime::__private::{CatalogueExtension, Declaration, declarations, extend};

pub use index::Index;
pub use ranking::{Query, Ranking};

use crate::{Arguments, DispatcherBuilder, Limits, Registry, ToolDefinition};

/// Adds [`tool_search`](Self::tool_search) to a [`DispatcherBuilder`].
pub trait ToolSearch: sealed::Sealed + Sized {
    /// Lists `search_tools` and `call_tool`, with which a model finds and calls deferred tools.
    ///
    /// `ranking` is given the deferred tools, at the first search of this dispatcher and of each
    /// variant. It is [`Index::new`], or makes a [`Ranking`] of your own.
    ///
    /// `call_tool` publishes its `arguments` as a string, since strict modes cannot express an object
    /// with any members. An object is taken too, and none means `{}`. A session's filters never hide
    /// either tool, and an authoriser of the whole dispatcher is asked about `search_tools`. A
    /// `ToolChoice` can name these two, but no deferred tool. A tool of your own with either name is
    /// an error at `build()`.
    #[must_use]
    fn tool_search<R: Ranking>(
        self,
        ranking: impl Fn(&[ToolDefinition]) -> R + Send + Sync + 'static,
    ) -> Self;
}

mod sealed {
    pub trait Sealed {}

    impl<S> Sealed for crate::DispatcherBuilder<S> {}
}

impl<S: Send + Sync + 'static> ToolSearch for DispatcherBuilder<S> {
    fn tool_search<R: Ranking>(
        self,
        ranking: impl Fn(&[ToolDefinition]) -> R + Send + Sync + 'static,
    ) -> Self {
        let extension = Extension::<S, R> {
            make_ranking: Arc::new(ranking),
            state: PhantomData,
        };
        extend(self, extension)
    }
}

struct Extension<S, R> {
    make_ranking: search_tools::MakeRanking<R>,
    state: PhantomData<fn(&S)>,
}

impl<S: Send + Sync + 'static, R: Ranking> CatalogueExtension for Extension<S, R> {
    fn tools(&self, catalogue: &[ToolDefinition], limits: &Limits) -> Vec<Declaration> {
        let search = search_tools::declare(catalogue, limits, self.make_ranking.clone());
        let mut tools = declarations(Registry::<S>::new().with(search).with(call_tool::declare()));
        // A filter such as "only what is read-only" would hide `call_tool`, and with it every
        // deferred tool that the filter is meant to let through.
        for tool in &mut tools {
            tool.options.is_always_visible = true;
        }
        tools
    }

    fn wrapper(&self) -> &str {
        call_tool::NAME
    }

    fn unwrap(&self, arguments: &Arguments, limits: &Limits) -> Option<(String, Arguments)> {
        call_tool::unwrap(arguments, limits)
    }
}
