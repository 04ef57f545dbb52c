//! Names the cause of text that is not JSON, in the forms that models send.

use serde_json::Error;

const FENCE: &str = "they are wrapped in a Markdown code fence; send the JSON object alone";

/// A clause that says what is wrong with `text`, and where. In text that does not parse, nobody
/// can tell which part is a secret, so a tool that has one gets a position and no excerpt.
pub(super) fn cause(text: &str, error: &Error, may_quote: bool) -> String {
    let start = text.trim_start();
    let starts_as_json = start.starts_with(['{', '[', '"']);
    if start.starts_with('\u{feff}') {
        return "they start with a byte order mark; send the JSON object alone".into();
    } else if !starts_as_json && (text.contains("```") || start.starts_with("~~~")) {
        return FENCE.into();
    } else if !starts_as_json && text.contains('{') {
        return "there is text before the JSON object; send the object alone".into();
    } else if !starts_as_json {
        return "they are not JSON; send one JSON object".into();
    } else if error.is_eof() {
        return "the text is cut off before the JSON ends; send the whole call again".into();
    }

    // serde_json counts columns in bytes, from 1, and gives a line break column 0 of the next line.
    let lines = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let offset = lines.map(str::len).sum::<usize>() + error.column();
    let (before, rest) = text.split_at(text.floor_char_boundary(offset.saturating_sub(1)));
    let message = error.to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    let fault = syntax_fault(message, before, rest);
    if !may_quote {
        return format!("{fault} (at character {})", before.chars().count() + 1);
    }
    let from = before.ceil_char_boundary(before.len().saturating_sub(20));
    let near = &text[from..before.len() + rest.floor_char_boundary(20)];
    let near = near.replace(char::is_control, " ");
    format!("{fault} (near `{}`)", near.trim())
}

/// `rest` starts with the character at which serde_json gave up with `message`.
fn syntax_fault<'a>(message: &'a str, before: &str, rest: &str) -> &'a str {
    let word_so_far = &before[before.trim_end_matches(char::is_alphabetic).len()..];
    let is_at = |words: &[&str]| {
        words.iter().any(|word| {
            word.strip_prefix(word_so_far)
                .is_some_and(|end| rest.starts_with(end))
        })
    };
    match message {
        "trailing characters" if rest.starts_with("```") => FENCE,
        "trailing characters" if rest.trim_start_matches(',').trim_start().starts_with('{') => {
            "a second JSON object follows the first; send one object for each call"
        }
        "trailing characters" if rest.starts_with(['}', ']']) => {
            "there is an extra closing bracket"
        }
        "trailing characters" => "there is text after the JSON; send the object alone",
        "trailing comma" => "there is a trailing comma before a closing bracket",
        "invalid escape" => r"a string has an invalid escape; write a backslash as \\",
        _ if message.contains("hex escape") || message.contains("code point") => {
            "a string holds half of a surrogate pair; write the whole character"
        }
        _ if message.starts_with("control character") => {
            if rest.starts_with(['\n', '\r']) {
                r"a string holds a raw line break; write it as \n"
            } else {
                r"a string holds a raw tab or control character; escape it, as in \t"
            }
        }
        _ if is_at(&["'"]) => "it uses single quotes; JSON needs double quotes",
        _ if is_at(&["“", "”", "‘", "’"]) => {
            "it uses curly quotes; JSON needs straight double quotes"
        }
        _ if is_at(&["//", "/*", "#"]) => "JSON cannot hold a comment",
        _ if is_at(&["...", "…"]) => "something is left out with an ellipsis; send all of it",
        _ if rest.starts_with('\\') => {
            "a backslash stands outside a string; do not escape the JSON itself"
        }
        _ if rest.starts_with(char::is_whitespace) && !rest.starts_with(|c: char| c.is_ascii()) => {
            "a space outside a string is not a plain space"
        }
        "key must be a string" => "a key is missing or not in double quotes",
        _ if is_at(&[
            "True",
            "False",
            "None",
            "NULL",
            "TRUE",
            "FALSE",
            "undefined",
            "nil",
        ]) =>
        {
            "JSON's only bare words are true, false and null, in lower case"
        }
        _ if is_at(&["NaN", "nan", "Infinity", "inf"]) => "JSON has no NaN or Infinity",
        "invalid number" => "a number is not written as JSON writes it",
        "expected `:`" => "a key has no colon after it",
        "expected value" | "expected ident" => {
            "a value is missing, or is text without double quotes"
        }
        _ if rest.starts_with(['}', ']']) => "a closing bracket does not match its opening one",
        _ if message.starts_with("expected `,`") => {
            "a comma is missing, or a quote within a string is not escaped"
        }
        _ => message,
    }
}
