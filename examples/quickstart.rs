//! Declares two tools, and shows what a model gets back for a good call and for four bad ones.
//!
//! `cargo run --example quickstart`

use std::time::Duration;

use tooldef::{Dispatcher, Session, ToolCall, tool, tools};

const CATALOGUE: [&str; 4] = ["barn owl", "elk", "snowy owl", "wren"];

/// Search the catalogue.
#[tool(read_only)]
async fn find(
    /// Words to look for.
    query: &str,
    /// How many results to return.
    #[arg(default = 20, range(min = 1, max = 100))]
    limit: usize,
) -> Vec<&'static str> {
    let found = CATALOGUE.into_iter().filter(|item| item.contains(query));
    found.take(limit).collect()
}

/// Order more of an item from a supplier who takes a minute to answer.
#[tool(timeout = "100ms")]
async fn restock(item: String) -> String {
    tokio::time::sleep(Duration::from_secs(60)).await;
    format!("ordered {item}")
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dispatcher = Dispatcher::builder(tools![find, restock]).build()?;
    let session = Session::new(());

    let definitions = dispatcher.definitions(&session);
    println!("What the model is told about `find`:");
    println!("{}", serde_json::to_string_pretty(&definitions[0])?);

    for (case, name, arguments) in [
        ("A good call", "find", r#"{"query":"owl"}"#),
        ("An unknown name", "fnid", r#"{"query":"owl"}"#),
        ("Text that was cut off", "find", r#"{"query":"ow"#),
        (
            "Schema violations",
            "find",
            r#"{"qeury":"owl","limit":1000}"#,
        ),
        ("A tool that hangs", "restock", r#"{"item":"elk"}"#),
    ] {
        let call = ToolCall::new(name, arguments);
        let envelope = dispatcher.dispatch(&session, call).await;
        println!("\n{case}: {name} {arguments}\n{envelope}");
    }
    Ok(())
}
