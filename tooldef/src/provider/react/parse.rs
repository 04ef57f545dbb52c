//! Reads one step out of what a model wrote.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::label::{self, Label};
use crate::provider::reasoning;

pub(super) enum Step<'a> {
    /// `None` is an action that cannot be read. The text is worth keeping up to `end`.
    Actions {
        actions: Vec<Option<Action<'a>>>,
        end: usize,
    },
    Answer(Cow<'a, str>),
    Unreadable,
}

pub(super) struct Action<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) input: &'a str,
}

/// A label, where it starts, and where the text under it starts and ends.
#[derive(Clone, Copy)]
struct Mark {
    label: Label,
    start: usize,
    body: usize,
    end: usize,
}

pub(super) fn step(text: &str) -> Step<'_> {
    // A reasoning model tries out steps while it thinks. Tags in its final answer are only text.
    let answer_mark = marks(text, 0)
        .into_iter()
        .find(|mark| mark.label == Label::Answer);
    let meant = reasoning::outside(text, answer_mark.map_or(text.len(), |mark| mark.start));
    let text = &text[..meant.end];
    let mut marks = marks(text, meant.start).into_iter().peekable();
    let mut actions = Vec::new();
    let mut end = 0;
    while let Some(mark) = marks.next() {
        let mut last = mark;
        let action = match mark.label {
            Label::Observation | Label::Answer if !actions.is_empty() => break,
            Label::Thought | Label::Observation => continue,
            Label::Answer => return answer(&text[..mark.start], &text[mark.body..]),
            Label::Input => None,
            Label::Action => {
                let mut input = None;
                if let Some(next) = marks.next_if(|next| next.label == Label::Input) {
                    input = Some(&text[next.body..next.end]);
                    last = next;
                }
                match action(&text[mark.body..mark.end], input) {
                    Some(Action { name, .. }) if is_nothing(&name) && input.is_none() => continue,
                    Some(Action { name, .. }) if name == "None" || name == "N/A" => continue,
                    Some(Action { name, input }) if name.eq_ignore_ascii_case("final answer") => {
                        match (actions.is_empty(), serde_json::from_str::<String>(input)) {
                            (false, _) => break,
                            (true, Ok(quoted)) => return Step::Answer(quoted.into()),
                            (true, Err(_)) => return answer("", input),
                        }
                    }
                    action => action,
                }
            }
        };
        actions.push(action);
        end = last.end;
    }
    if actions.is_empty() {
        Step::Unreadable
    } else {
        Step::Actions { actions, end }
    }
}

fn marks(text: &str, start: usize) -> Vec<Mark> {
    let mut marks: Vec<Mark> = Vec::new();
    let mut line_end = start;
    for mut line in text[start..].split_inclusive(['\n', '\r']) {
        line_end += line.len();
        let mut found = match label::at_start(line) {
            Some((label, rest)) => Some((label, 0, rest)),
            None => next_on_line(line, marks.last().map_or(Label::Thought, |mark| mark.label)),
        };
        while let Some((label, at, rest)) = found {
            let start = line_end - line.len() + at;
            if let Some(previous) = marks.last_mut() {
                previous.end = start;
            }
            marks.push(Mark {
                label,
                start,
                body: line_end - rest.len(),
                end: text.len(),
            });
            line = rest;
            found = next_on_line(line, label);
        }
    }
    marks
}

/// The next label inside `line`, which stands `under` another. Some models write a whole step on
/// one line.
fn next_on_line(line: &str, under: Label) -> Option<(Label, usize, &str)> {
    match under {
        Label::Thought if label::inside(line, Label::Input).is_some() => {
            label::inside(line, Label::Action)
        }
        Label::Thought => label::inside(line, Label::Answer)
            .filter(|&(_, at, _)| line[..at].trim_end().ends_with(['.', '!'])),
        Label::Action => label::inside(line, Label::Input),
        _ => None,
    }
}

/// Everything after the label is the answer, but for a fence that was opened before it.
fn answer<'a>(before: &str, after: &'a str) -> Step<'a> {
    let mut answer = after.trim();
    if reasoning::is_fenced(before) {
        answer = answer.strip_suffix("```").unwrap_or(answer).trim_end();
    }
    match answer {
        "" => Step::Unreadable,
        _ => Step::Answer(answer.into()),
    }
}

/// The form that some frameworks taught models: one object under `Action`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Blob<'a> {
    action: String,
    /// The object's closing brace shows that it is whole, so a tool without arguments needs none.
    #[serde(borrow)]
    action_input: Option<&'a RawValue>,
}

fn action<'a>(under: &'a str, input: Option<&'a str>) -> Option<Action<'a>> {
    let under = unfenced(under);
    if under.starts_with('{') && input.is_none() {
        let blob: Blob<'_> = serde_json::from_str(arguments(under)).ok()?;
        let name = blob.action.into();
        let input = blob.action_input.map_or("", RawValue::get);
        return Some(Action { name, input });
    }
    let line = under.lines().next().unwrap_or_default();
    let (name, input) = match (input, line.find(['(', '{'])) {
        (Some(input), _) => (line.trim().trim_end_matches("()"), arguments(input)),
        // `Action: add({"a": 1})`
        (None, Some(at)) if is_name(bare(&line[..at])) => {
            let rest = under[at..].trim_end_matches(|c: char| c.is_whitespace() || c == '`');
            let enclosed = rest
                .strip_prefix('(')
                .and_then(|rest| rest.strip_suffix(')'));
            (&line[..at], arguments(enclosed.unwrap_or(rest)))
        }
        (None, at) => {
            let name = bare(&line[..at.unwrap_or(line.len())]);
            // Without its input, an action may have been cut off.
            if !is_nothing(name) {
                return None;
            }
            (name, "")
        }
    };
    match bare(name) {
        "" => None,
        name => Some(Action {
            name: name.into(),
            input,
        }),
    }
}

/// A name without its quotes, emphasis and punctuation.
fn bare(name: &str) -> &str {
    name.trim_matches(|c: char| c.is_whitespace() || "*`\"'“”‘’[].,".contains(c))
}

/// Whether `text` could name a tool, and is not prose that happens to mention some JSON.
fn is_name(text: &str) -> bool {
    !is_nothing(text) && !text.contains(char::is_whitespace)
}

fn is_nothing(text: &str) -> bool {
    text.eq_ignore_ascii_case("none") || text.eq_ignore_ascii_case("n/a")
}

/// The text from inside a code fence or span that it starts with.
fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let inside = text.trim_start_matches(['`', '~']);
    if text.len() - inside.len() < 3 {
        return inside.trim_start();
    }
    let after_language = inside.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    if after_language.starts_with(|c: char| c.is_whitespace() || c == '{') {
        after_language.trim_start()
    } else {
        inside
    }
}

/// The JSON of an input, without markup or the prose on later lines. Text that is not clearly one
/// value is passed on whole, for the dispatcher to explain.
fn arguments(input: &str) -> &str {
    let text = unfenced(input.trim_start().trim_start_matches('*'));
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    if let Some(Ok(_)) = values.next()
        && let Some((value, rest)) = text.split_at_checked(values.byte_offset())
    {
        let next = rest.trim_start_matches(|c| is_markup(c) || c == '.');
        let is_apart = next.is_empty()
            || next.starts_with("Observation:")
            || rest[..rest.len() - next.len()].contains(['\n', '\r']);
        if is_apart && !unfenced(next.trim_start_matches("json")).starts_with(['{', '}', ',', '"'])
        {
            return value;
        }
    }
    let text = text.trim_end_matches(is_markup);
    if is_nothing(text) { "" } else { text }
}

fn is_markup(character: char) -> bool {
    character.is_whitespace() || "`~*".contains(character)
}
