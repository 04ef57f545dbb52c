//! Spoilt input never panics, and where it is split makes no difference.

use fastrand::Rng;
use serde_json::{Value, json};
use tooldef::provider::{PlainText, Provider, React, ReplyError, Turn};

use crate::support::{names_and_arguments, stream};
use crate::wire::{Said, WIRES};

/// Replaces one value somewhere inside with a value of another shape.
fn spoil(value: &mut Value, rng: &mut Rng) {
    let inner = match value {
        _ if rng.u8(..6) == 0 => None,
        Value::Object(members) => rng.choice(members.values_mut()),
        Value::Array(items) => rng.choice(items.iter_mut()),
        _ => None,
    };
    let odd = [
        json!(null),
        json!(-1),
        json!(u64::MAX),
        json!("é"),
        json!([]),
        json!([7]),
        json!({}),
        json!(true),
    ];
    match inner {
        Some(inner) => spoil(inner, rng),
        None => *value = rng.choice(odd).unwrap(),
    }
}

fn summary(read: Result<(Turn, String), ReplyError>) -> String {
    let read = read
        .map(|(turn, text)| format!("{:?} {:?} {text}", turn.stop(), names_and_arguments(&turn)));
    format!("{:?}", read.map_err(|error| error.kind()))
}

#[test]
fn spoilt_replies_are_read_or_refused() {
    let mut rng = Rng::with_seed(6);
    let said = Said {
        text: "é",
        ..Said::calls(&[("a", "ping", "{}"), ("b", "ping", "{}")])
    };
    for wire in WIRES {
        let provider = wire.provider();
        let body = wire.streamed(said);
        let events = body
            .lines()
            .filter_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok());
        let events: Vec<Value> = events.collect();
        for _ in 0..400 {
            let mut reply = serde_json::from_str(&wire.whole(said)).unwrap();
            spoil(&mut reply, &mut rng);
            if let Ok(turn) = provider.read(reply.to_string().as_bytes()) {
                assert_eq!(
                    provider.results(&turn, &[]).is_empty(),
                    turn.calls().is_empty()
                );
            }
            let mut events = events.clone();
            spoil(rng.choice(events.iter_mut()).unwrap(), &mut rng);
            let a = rng.usize(..events.len());
            let b = rng.usize(..events.len());
            events.swap(a, b);
            let body = wire.framed(&events).into_bytes();
            let split = stream(&*provider, body.chunks(rng.usize(1..40)));
            assert_eq!(summary(split), summary(stream(&*provider, [&body[..]])));
        }
    }
}

#[test]
fn any_react_text_gives_calls_or_an_answer() {
    let pieces = [
        "Action",
        " Input",
        "Final Answer",
        "Observation",
        "Thought",
        ":",
        "：",
        "\n",
        "\r",
        " ",
        "**",
        "```",
        "`",
        "{",
        "}",
        "(",
        ")",
        "\"",
        "é",
        "#",
        "<think>",
        "</think>",
        "None",
        "\nAction: a\n",
        "Action Input:",
    ];
    let mut rng = Rng::with_seed(6);
    for _ in 0..20_000 {
        let text: String = (0..rng.u8(..14))
            .map(|_| rng.choice(pieces).unwrap())
            .collect();
        let turn = React::new(PlainText).read(text.as_bytes()).unwrap();
        assert_ne!(turn.calls().is_empty(), turn.text().is_empty(), "{text:?}");
    }
}
