//! The seam for an application's own search.

use std::fmt;

use super::Index;
use crate::{ToolDefinition, ToolError};

/// Puts tools in order of how well they serve a query. [`Index`] is one, and yours might ask a
/// vector database.
pub trait Ranking: Send + Sync + 'static {
    /// The names of the best tools, best first. An error is that of the `search_tools` call.
    ///
    /// Names past the limit are dropped, and so are those that are not deferred tools which the
    /// session may see.
    fn rank(&self, query: Query<'_>)
    -> impl Future<Output = Result<Vec<String>, ToolError>> + Send;
}

impl Ranking for Index {
    async fn rank(&self, query: Query<'_>) -> Result<Vec<String>, ToolError> {
        let found = self.search_where(query.text, query.limit, query.is_visible);
        Ok(found.iter().map(|tool| tool.name().to_owned()).collect())
    }
}

/// What a model searches for.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub(super) text: &'a str,
    pub(super) limit: usize,
    pub(super) is_visible: &'a (dyn Fn(&ToolDefinition) -> bool + Sync),
}

impl<'a> Query<'a> {
    /// The model's words.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// How many tools it wants.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Whether the session may see `tool`. Ask before you cut your list to the limit, so that
    /// hidden tools do not take the places of others.
    pub fn is_visible(&self, tool: &ToolDefinition) -> bool {
        (self.is_visible)(tool)
    }
}

impl fmt::Debug for Query<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Query")
            .field("text", &self.text)
            .field("limit", &self.limit)
            .finish_non_exhaustive()
    }
}
