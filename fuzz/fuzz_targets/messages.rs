//! A message to the MCP server, against serde_json: taking out the arguments changes nothing else.
//! The importer reads the same bytes as a server's message.

#![no_main]

// A server would need a connection for each input, and would spend its time in rmcp.
#[allow(dead_code, reason = "the server uses the rest")]
#[path = "../../tooldef/src/mcp/server/message.rs"]
mod message;

#[expect(dead_code, reason = "the importer uses the rest")]
#[path = "../../tooldef/src/mcp/import/incoming.rs"]
mod incoming;

#[expect(dead_code, reason = "the transports use the rest")]
#[path = "../../tooldef/src/mcp/framing.rs"]
mod framing;

/// The path by which those files name their neighbour.
mod mcp {
    pub(crate) mod framing {
        pub(crate) use crate::framing::Members;
    }
}

use message::{error_response, split_arguments};
use serde_json::{Value, json};
use tooldef::Limits;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if serde_json::from_slice::<rmcp::model::ServerJsonRpcMessage>(input).is_ok() {
        assert!(incoming::read(input, |_| true).is_ok());
    }
    if let Ok(message) = incoming::read(input, |_| false) {
        serde_json::to_string(&message).unwrap();
    }

    let split = match split_arguments(input) {
        Ok(split) => split,
        Err(error) => return check_refusal(error, input),
    };
    if let Err(error) = split.parse() {
        check_refusal(error, input);
    }

    let Ok(mut sent) = serde_json::from_slice::<Value>(input) else {
        return;
    };
    if !split.arguments.is_empty() {
        assert_eq!(sent["method"], "tools/call");
        let arguments = std::mem::replace(&mut sent["params"]["arguments"], json!({}));
        assert_eq!(serde_json::from_str(split.arguments).ok(), Some(arguments));
    }
    assert_eq!(serde_json::from_str(&split.rest).ok(), Some(sent));
});

/// However long the message is, the reason for refusing it is short.
fn check_refusal(error: rmcp::ErrorData, message: &[u8]) {
    let response = json!(error_response(error, message, message));
    assert!(response["error"]["message"].as_str().unwrap().len() <= 1024);
}
