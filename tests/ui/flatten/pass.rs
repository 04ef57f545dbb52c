use tooldef::{Registry, tool, tools};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Query {
    #[serde(rename = "q")]
    words: String,
}

/// Search.
#[tool(idempotency_key = "search:{q}")]
fn search(#[arg(flatten)] query: Query) -> String {
    query.words
}

pub fn registry() -> Registry {
    tools![search]
}
