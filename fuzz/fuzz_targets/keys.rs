//! Two calls under key templates: the second runs unless it is the same operation as the first.
//!
//! The lines of an input are two templates, and then the values of `a`, `b` and `c` for each call.
//! Without a second template, both calls go to one tool.

#![no_main]

use std::sync::Arc;

use serde_json::{Value, json};
use tooldef::store::MemoryStore;
use tooldef::{Dispatcher, DynamicTool, ErrorKind, Registry, Session, ToolCall, ToolError};
use tooldef_fuzz::block_on;

const ARGUMENTS: [&str; 3] = ["a", "b", "c"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines: Vec<_> = text.splitn(8, '\n').collect();
    lines.resize(8, "");
    let (first_values, second_values) = lines[2..].split_at(3);
    let mut tools = Registry::new().with(tool("first", lines[0]));
    let (mut second_tool, mut second_template) = ("first", lines[0]);
    if !lines[1].is_empty() {
        (second_tool, second_template) = ("second", lines[1]);
        tools = tools.with(tool(second_tool, second_template));
    }

    let built = Dispatcher::builder(tools)
        .store(Arc::new(MemoryStore::new()))
        .build();
    let operations =
        operation(lines[0], first_values).zip(operation(second_template, second_values));
    assert_eq!(built.is_ok(), operations.is_some(), "{:?}", built.err());
    let (Ok(dispatcher), Some((first, second))) = (built, operations) else {
        return;
    };

    let session = Session::new(()).with_scope("tenant");
    let send =
        |tool, values| block_on(async { dispatcher.dispatch(&session, call(tool, values)).await });
    let envelope = send("first", first_values);
    assert!(envelope.is_ok() && !envelope.is_replay(), "{envelope}");
    let envelope = send(second_tool, second_values);
    if first != second {
        assert!(envelope.is_ok() && !envelope.is_replay(), "{envelope}");
    } else if second_tool == "first" && first_values == second_values {
        assert!(envelope.is_replay(), "{envelope}");
    } else {
        assert_eq!(envelope.kind(), Some(ErrorKind::Conflict));
    }
});

fn tool(name: &str, template: &str) -> DynamicTool {
    let id = json!({"type": ["string", "integer"]});
    let schema =
        json!({"type": "object", "properties": {"a": id, "b": id, "c": id}, "required": ARGUMENTS});
    DynamicTool::new(name, "Act.", schema, async |_| Ok::<_, ToolError>(()))
        .idempotency_key(template)
}

/// A value that is an integer is sent as one, unless it has a `'` before it.
fn call(tool: &str, values: &[&str]) -> ToolCall {
    let mut arguments = json!({});
    for (name, value) in ARGUMENTS.into_iter().zip(values) {
        arguments[name] = match value.parse::<i64>() {
            Ok(number) if number.to_string() == *value => Value::from(number),
            _ => Value::from(unquoted(value)),
        };
    }
    ToolCall::new(tool, arguments)
}

/// An id of 7 and one of "7" are the same operation.
fn unquoted(value: &str) -> &str {
    match value.strip_prefix('\'') {
        Some(text)
            if text
                .parse::<i64>()
                .is_ok_and(|number| number.to_string() == text) =>
        {
            text
        }
        _ => value,
    }
}

/// The template's texts with a value between each two, or `None` if it is no template.
fn operation(template: &str, values: &[&str]) -> Option<Vec<String>> {
    let mut parts = vec![String::new()];
    let mut rest = template;
    while let Some(next) = rest.chars().next() {
        let is_named_here = |name: &&str| rest.starts_with(&format!("{{{name}}}"));
        if let Some(index) = ARGUMENTS.iter().position(is_named_here) {
            parts.extend([unquoted(values[index]).to_owned(), String::new()]);
            rest = &rest["{a}".len()..];
        } else if next == '{' || next == '}' {
            return None;
        } else {
            parts.last_mut()?.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    let has_name = parts
        .iter()
        .step_by(2)
        .any(|text| text.contains(char::is_alphanumeric));
    (has_name && parts.len() > 1).then_some(parts)
}
