//! ReAct's labels: found in what a model writes, and kept out of what a tool writes.

use std::fmt::Write;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    Thought,
    Action,
    Input,
    Observation,
    Answer,
}

const LABELS: [(&[&str], Label); 5] = [
    (&["thought"], Label::Thought),
    (&["action", "input"], Label::Input),
    (&["action"], Label::Action),
    (&["observation"], Label::Observation),
    (&["final", "answer"], Label::Answer),
];
const COLONS: [char; 2] = [':', '：'];
const EMPHASIS: [char; 3] = ['*', '_', '`'];

/// The label that `line` starts with, and the rest of the line.
pub(super) fn at_start(line: &str) -> Option<(Label, &str)> {
    let bare = line.trim_start_matches(is_markup);
    let markup = &line[..line.len() - bare.len()];
    let opened = &markup[markup.trim_end_matches(EMPHASIS).len()..];
    LABELS.iter().find_map(|&(words, label)| {
        let rest = words.iter().try_fold(bare, |rest, word| {
            let rest = rest.trim_start_matches(|c| is_blank(c) || c == '_' || c == '-');
            let is_word = rest.get(..word.len())?.eq_ignore_ascii_case(word);
            is_word.then(|| &rest[word.len()..])
        })?;
        let before_colon = rest.trim_start_matches(is_filler);
        let is_closed = rest[..rest.len() - before_colon.len()].contains(EMPHASIS);
        match before_colon.strip_prefix(COLONS) {
            Some(rest) if is_closed => Some((label, rest)),
            Some(rest) => Some((label, rest.strip_prefix(opened).unwrap_or(rest))),
            // A heading needs no colon.
            None if markup.contains('#') && before_colon.trim().is_empty() => {
                Some((label, before_colon))
            }
            None => None,
        }
    })
}

/// Finds `wanted` inside `line`. Returns the label, its place and the rest of the line. Only the
/// capitalised form counts here, since prose has "the action: …" too.
pub(super) fn inside(line: &str, wanted: Label) -> Option<(Label, usize, &str)> {
    let word = if wanted == Label::Answer {
        "Final"
    } else {
        "Action"
    };
    line.match_indices(word).find_map(|(at, _)| {
        let before = line[..at].trim_end_matches(EMPHASIS);
        let (label, rest) = at_start(&line[before.len()..])?;
        (label == wanted && before.ends_with(is_blank)).then_some((label, before.len(), rest))
    })
}

/// The same JSON on one line, with the colon after anything like a label written as an escape.
pub(super) fn defuse(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for (at, character) in json.char_indices() {
        let is_line_break = matches!(character, '\u{85}' | '\u{2028}' | '\u{2029}');
        if matches!(character, '\n' | '\r') {
            // These can only stand between tokens.
            safe.push(' ');
        } else if is_line_break || COLONS.contains(&character) && ends_like_label(&json[..at]) {
            let _ = write!(safe, "\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Whether a colon after `text` would make a label. The JSON's own colons follow a quote, so they
/// are never escaped.
fn ends_like_label(text: &str) -> bool {
    let text = text.trim_end_matches(is_filler).as_bytes();
    let mut last_words = LABELS.iter().filter_map(|(words, _)| words.last());
    last_words.any(|word| {
        let start = text.len().saturating_sub(word.len());
        text[start..].eq_ignore_ascii_case(word.as_bytes())
    })
}

/// What may stand before a label, as in `1. **Action**`.
fn is_markup(character: char) -> bool {
    character.is_whitespace() || character.is_ascii_digit() || "*_`#>-•.)".contains(character)
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() && !matches!(character, '\n' | '\r')
}

/// What may stand between a label and its colon, as in `**Action 2**:`.
fn is_filler(character: char) -> bool {
    is_blank(character) || character.is_ascii_digit() || EMPHASIS.contains(&character)
}
