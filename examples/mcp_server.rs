//! Serves two tools to a desktop assistant or an editor, over standard input and output.
//!
//! Build it with `cargo build --features mcp --example mcp_server`, and give the client its path:
//!
//! ```json
//! {"mcpServers": {"notes": {"command": "/path/to/target/debug/examples/mcp_server"}}}
//! ```

use tokio::sync::Mutex;
use tooldef::{Dispatcher, Session, mcp, tool, tools};

type Notes = Mutex<Vec<String>>;

/// Keep a note, and return how many there are.
#[tool(title = "Keep a note")]
async fn remember(#[state] notes: &Notes, text: String) -> usize {
    let mut notes = notes.lock().await;
    notes.push(text);
    notes.len()
}

/// Find the notes that contain some words.
#[tool(read_only)]
async fn recall(#[state] notes: &Notes, words: &str) -> Vec<String> {
    let notes = notes.lock().await;
    let found = notes.iter().filter(|note| note.contains(words));
    found.cloned().collect()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dispatcher = Dispatcher::builder(tools![remember, recall]).build()?;
    let server = mcp::Server::new(dispatcher).name("notes", "1.0.0");
    Ok(server.serve_stdio(Session::new(Notes::default())).await?)
}
