//! The span of one `tools/call`. Its fields follow OpenTelemetry's conventions for MCP.

use std::collections::HashMap;

use http::request::Parts;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use tracing::Span;

use super::tools::ServedTools;

/// The keys of W3C Trace Context and Baggage, which are the same in `_meta` and in HTTP.
const KEYS: [&str; 3] = ["traceparent", "tracestate", "baggage"];

/// The size up to which W3C Baggage asks that a value be passed on.
const MAX_VALUE_BYTES: usize = 8192;

/// `tool` is `None` for a name that the model made up, which must not name a span.
///
/// rmcp runs every request of a connection under that connection's span, which would put a whole
/// day's calls into one trace. So the parent is the span of the HTTP request, or else none.
pub(super) fn span<S>(
    tools: &ServedTools<S>,
    tool: Option<&str>,
    context: &RequestContext<RoleServer>,
) -> Span {
    let request = context.extensions.get::<Parts>();
    let parent = request.and_then(|request| request.extensions.get::<Span>()?.id());
    let mut carrier = collect(|key| context.meta.get(key)?.as_str());
    // Where the request has a span, the host's middleware has already read these headers.
    if carrier.is_empty() && parent.is_none() {
        carrier = collect(|key| request?.headers.get(key)?.to_str().ok());
    }
    let span = tracing::info_span!(
        target: "tooldef",
        parent: parent,
        "tools/call",
        otel.name = tool.map(|tool| format!("tools/call {tool}")),
        otel.kind = "server",
        mcp.method.name = "tools/call",
        gen_ai.tool.name = tool,
    );
    if !carrier.is_empty() {
        (tools.extract_trace)(&span, &carrier);
    }
    span
}

fn collect<'a>(get: impl Fn(&str) -> Option<&'a str>) -> HashMap<String, String> {
    let entry = |key: &str| {
        let value = get(key).filter(|value| value.len() <= MAX_VALUE_BYTES)?;
        Some((key.to_owned(), value.to_owned()))
    };
    KEYS.into_iter().filter_map(entry).collect()
}
