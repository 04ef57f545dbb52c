//! A schema from elsewhere, as an MCP server sends one: compiling it, checking a call against it,
//! searching it, recording it and writing it in each provider's dialect.

#![no_main]

use serde_json::Value;
use tooldef::manifest::Manifest;
use tooldef::search::Index;
use tooldef::{Dispatcher, DynamicTool, ErrorKind, Registry, Session, ToolCall, ToolError};
use tooldef_fuzz::{block_on, turns};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (schema, arguments) = text.split_once('\n').unwrap_or((text, "{}"));
    let Ok(schema) = serde_json::from_str::<Value>(schema) else {
        return;
    };
    let echo = |arguments| async { Ok::<Value, ToolError>(arguments) };
    let tool = DynamicTool::new("echo", "Return the arguments.", schema, echo).read_only();
    let Ok(dispatcher) = Dispatcher::builder(Registry::new().with(tool)).build() else {
        return;
    };
    let session = Session::new(());

    let envelope = block_on(dispatcher.dispatch(&session, ToolCall::new("echo", arguments)));
    if envelope.kind() == Some(ErrorKind::InvalidArguments) {
        assert!(
            !envelope.violations().is_empty(),
            "{envelope} names no fault"
        );
    }

    let definitions = dispatcher.definitions(&session);
    for provider in turns::providers() {
        if let Ok(tools) = provider.tools(&definitions) {
            assert!(tools.to_string().contains("echo"), "{tools} lacks the tool");
        }
    }
    let index = Index::new(&definitions);
    assert_eq!(index.search(&format!("echo {arguments}"), 1).len(), 1);

    let manifest = Manifest::of(&dispatcher);
    assert_eq!(manifest.compare(&manifest), []);
});
