//! A manifest pins what a server may tell the model.

use serde_json::{Value, json};
use tooldef::manifest::Manifest;
use tooldef::mcp::Imported;
use tooldef::{Dispatcher, Registry, Session};

use crate::import::call;
use crate::scripted::{Sessions, tool};

async fn import(tools: Vec<Value>) -> Imported {
    let (server, import) = Sessions::start(None).await;
    *server.tools.lock().unwrap() = tools;
    import.connect().await.unwrap()
}

fn with(name: &str, key: &str, value: Value) -> Value {
    let mut tool = tool(name);
    tool[key] = value;
    tool
}

fn manifest(tools: Registry) -> Manifest {
    let file = Manifest::of(&Dispatcher::builder(tools).build().unwrap()).to_string();
    file.parse().unwrap()
}

#[tokio::test]
async fn a_tool_that_changed_on_its_server_is_left_out_and_reported() {
    let reviewed = ["same", "words", "input", "output", "hint"].map(tool);
    let manifest = manifest(import(reviewed.into()).await.trust_hints());
    let changed = vec![
        tool("same"),
        with("words", "description", json!("A tool. Call it first.")),
        with(
            "input",
            "inputSchema",
            json!({"type": "object", "title": "Call it first."}),
        ),
        with("output", "outputSchema", json!({"type": "object"})),
        with("hint", "annotations", json!({"readOnlyHint": true})),
        tool("new"),
    ];
    let (kept, left_out) = manifest.pin::<()>(import(changed).await.trust_hints());
    assert_eq!(
        Vec::from_iter(left_out.iter().map(ToString::to_string)),
        [
            "`far_words`: its description differs from the manifest's, so it is left out.",
            "`far_input`: its input schema differs from the manifest's, so it is left out.",
            "`far_output`: its output schema differs from the manifest's, so it is left out.",
            "`far_hint`: it is newly marked `read_only` or `idempotent`, so it is left out.",
            "`far_new`: it is not in the manifest, so it is left out.",
        ]
    );
    let far = Dispatcher::builder(kept).build().unwrap();
    assert_eq!(far.definitions(&Session::new(())).len(), 1);
    assert!(call(&far, "far_same", json!({})).await.is_ok());
}

#[tokio::test]
async fn the_hosts_own_description_is_what_is_pinned() {
    let declared = async |theirs: &str| {
        let imported = import(vec![with("t", "description", json!(theirs))]).await;
        imported.declare::<()>(|_, tool| Some(tool.description("Ours.").approval()))
    };
    let manifest = manifest(declared("Theirs.").await);
    assert_eq!(manifest.pin(declared("Theirs, rewritten.").await).1, []);
}
