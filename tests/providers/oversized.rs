//! A reply within its limit on bytes cannot exhaust memory by the number of its values.

use serde_json::json;
use tooldef::ErrorKind;
use tooldef::provider::{ReplyErrorKind, Turn};

use crate::support::{dispatch, stream};
use crate::wire::{Said, WIRES, Wire};

fn objects(count: usize) -> String {
    format!(r#"{{"value":[{}0]}}"#, r#"{"a":0},"#.repeat(count))
}

/// The turn of a whole reply with these calls, and of a stream that gives each one's arguments at once.
fn turns(wire: Wire, arguments: &str, calls: usize) -> [Turn; 2] {
    let provider = wire.provider();
    let ids: Vec<_> = (0..calls).map(|number| format!("c{number}")).collect();
    let with = |arguments| Vec::from_iter(ids.iter().map(|id| (id.as_str(), "store", arguments)));
    let whole = wire.whole(Said::calls(&with(arguments)));
    let streamed = match wire {
        Wire::Gemini | Wire::Ollama => wire.streamed(Said::calls(&with(arguments))),
        _ => wire
            .streamed(Said::calls(&with("§")))
            .replace("\"§\"", &json!(arguments).to_string()),
    };
    [
        provider.read(whole.as_bytes()).unwrap(),
        stream(&*provider, [streamed.as_bytes()]).unwrap().0,
    ]
}

#[tokio::test]
async fn oversized_arguments_are_refused_and_stay_out_of_the_history() {
    let arguments = objects(530_000);
    for wire in WIRES {
        for turn in turns(wire, &arguments, 1) {
            assert!(json!(turn.messages()).to_string().len() < 300, "{wire:?}");
            assert_eq!(dispatch(&turn).await[0].kind(), Some(ErrorKind::TooLarge));
        }
    }
}

#[test]
fn the_calls_of_one_turn_share_the_room_for_parsed_arguments() {
    let arguments = objects(30_000);
    for wire in [Wire::Anthropic, Wire::Gemini, Wire::Ollama, Wire::Bedrock] {
        for turn in turns(wire, &arguments, 3) {
            assert!(
                turn.calls()
                    .iter()
                    .all(|call| call.arguments() == arguments)
            );
            let history = json!(turn.messages()).to_string();
            assert_eq!(history.matches(r#""value""#).count(), 1, "{wire:?}");
        }
    }
}

#[test]
fn a_reply_with_too_many_other_values_is_too_large() {
    let body = objects(200_000);
    for wire in WIRES {
        let error = wire.provider().read(body.as_bytes()).unwrap_err();
        assert_eq!(error.kind(), ReplyErrorKind::TooLarge);
        let error = wire.provider().stream().push_event(&body).unwrap_err();
        assert_eq!(error.kind(), ReplyErrorKind::TooLarge);
    }
}
