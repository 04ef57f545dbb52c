//! The tool with which a model finds deferred tools.

use std::sync::Arc;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tooldef_runtime::__private::is_visible;

use super::{Query, Ranking};
use crate::published::{in_declared_order, without_own_keywords};
use crate::{Context, DynamicTool, Limits, ToolDefinition, ToolError};

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 20;

const DESCRIPTION: &str = "Find more tools. Many tools are not listed, so search here before you \
    conclude that something cannot be done. Returns the best matches, each with its name, \
    description and input schema. Call one with `call_tool`. If none fits, search again in other \
    words.";

const LEFT_OUT: &str =
    "The tools in `left_out` match too, but there is no room for them. Search for one by its name.";

pub(super) type MakeRanking<R> = Arc<dyn Fn(&[ToolDefinition]) -> R + Send + Sync>;

/// The definition says nothing of the catalogue, so that it is the same in every prompt.
pub(super) fn declare<S: Send + Sync + 'static, R: Ranking>(
    catalogue: &[ToolDefinition],
    limits: &Limits,
    make_ranking: MakeRanking<R>,
) -> DynamicTool<S> {
    let mut deferred = catalogue.to_vec();
    deferred.retain(ToolDefinition::is_deferred);
    deferred.sort_by(|a, b| a.name().cmp(b.name()));
    let searcher = Arc::new(Searcher {
        deferred,
        result_bytes: limits.result_bytes(),
        make_ranking,
        ranking: Arc::default(),
    });
    let schema = json!({
        "type": "object",
        "properties": {
            "query": {
                "type": "string",
                "description": "What you want to do, in a few words, or a tool's exact name.",
            },
            "limit": {
                "type": "integer",
                "description": "How many tools to return.",
                "minimum": 1,
                "maximum": MAX_LIMIT,
                "default": DEFAULT_LIMIT,
            },
        },
        "required": ["query"],
        "additionalProperties": false,
    });
    DynamicTool::with_context(
        "search_tools",
        DESCRIPTION,
        schema,
        move |arguments, _, context| searcher.clone().search::<S>(arguments, context),
    )
    .read_only()
}

struct Searcher<R> {
    /// Sorted by name.
    deferred: Vec<ToolDefinition>,
    result_bytes: usize,
    make_ranking: MakeRanking<R>,
    /// Made at the first search, so that a variant which is never searched stays cheap. It is locked
    /// while it is made, so that the other searches wait without a thread each.
    ranking: Arc<Mutex<Option<Arc<R>>>>,
}

impl<R: Ranking> Searcher<R> {
    async fn search<S: Send + Sync + 'static>(
        self: Arc<Self>,
        arguments: Value,
        context: Context,
    ) -> Result<Box<RawValue>, ToolError> {
        let Some(session) = context.session::<S>() else {
            return Err(ToolError::internal("the session has another state"));
        };
        let query = Query {
            text: arguments["query"].as_str().unwrap_or_default(),
            limit: arguments["limit"]
                .as_f64()
                .map_or(DEFAULT_LIMIT, |limit| limit as usize),
            is_visible: &|tool| is_visible(&session, tool),
        };
        let names = self.ranking().await?.rank(query).await?;
        let found: Vec<_> = names
            .iter()
            .filter_map(|name| self.get(name))
            .filter(|tool| query.is_visible(tool))
            .take(query.limit)
            .cloned()
            .collect();
        let result = whole_definitions(&found, self.result_bytes);
        RawValue::from_string(in_declared_order(&result, &found)).map_err(ToolError::internal)
    }

    /// Indexing thousands of tools would hold up the other tasks of this thread.
    async fn ranking(self: &Arc<Self>) -> Result<Arc<R>, ToolError> {
        let mut slot = self.ranking.clone().lock_owned().await;
        if let Some(ranking) = &*slot {
            return Ok(ranking.clone());
        }
        let searcher = self.clone();
        // The thread keeps the lock, so the work is not done twice if this search times out.
        let made = tokio::task::spawn_blocking(move || {
            let ranking = (searcher.make_ranking)(&searcher.deferred);
            slot.insert(Arc::new(ranking)).clone()
        });
        made.await.map_err(ToolError::internal)
    }

    fn get(&self, name: &str) -> Option<&ToolDefinition> {
        let position = self
            .deferred
            .binary_search_by_key(&name, ToolDefinition::name);
        self.deferred.get(position.ok()?)
    }
}

/// The result of a search, within `limit` bytes. The dispatcher would cut a longer one in the
/// middle of a schema, so a definition that does not fit is left out, and only named.
fn whole_definitions(found: &[ToolDefinition], limit: usize) -> Value {
    let descriptions: Vec<_> = found.iter().map(describe).collect();
    let all = json!({ "tools": descriptions });
    if all.to_string().len() <= limit {
        return all;
    }
    let names: Vec<_> = found.iter().map(|tool| tool.name()).collect();
    let frame = json!({"tools": [], "left_out": names, "note": LEFT_OUT});
    let mut room = limit.saturating_sub(frame.to_string().len());
    let mut tools = Vec::new();
    let mut left_out = Vec::new();
    for (name, described) in names.into_iter().zip(descriptions) {
        let size = described.to_string().len() + ",".len();
        if size <= room {
            room -= size;
            tools.push(described);
        } else {
            left_out.push(name);
        }
    }
    json!({"tools": tools, "left_out": left_out, "note": LEFT_OUT})
}

/// What a model would have been told of the tool, had it been listed.
fn describe(tool: &ToolDefinition) -> Value {
    tooldef_schema::compiled_schema(tool).review_defaults();
    let mut described = json!({
        "name": tool.name(),
        "description": tool.description(),
        "input_schema": without_own_keywords(tool.input_schema()),
    });
    if !tool.examples().is_empty() {
        described["examples"] = tool.examples().into();
    }
    described
}
