//! Reasoning that a server leaves in the text, as in `<think>…</think>`.

/// The opening and closing tags that models use.
const TAGS: [(&str, &str); 5] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
];

/// `text` without the reasoning that it starts with.
pub(super) fn strip(text: &str) -> String {
    let mut filter = Filter::default();
    let visible = filter.push(text) + &filter.flush();
    // A chat template may end with the opening tag, so that the reply has only the closing one.
    let (opening, closing) = TAGS[0];
    let first = find_tags(&visible, closing).next();
    match first {
        Some(at) if !visible[..at].contains(opening) && !is_fenced(&visible[..at]) => {
            visible[at + closing.len()..].trim_start().to_owned()
        }
        _ => visible,
    }
}

/// The part of `text` that is surely not reasoning: what follows the last closing tag, up to an
/// opening tag that is never closed. Tags are looked for before `limit` only.
pub(super) fn outside(text: &str, limit: usize) -> std::ops::Range<usize> {
    let mut range = 0..text.len();
    for (opening, closing) in TAGS {
        // A tag that was opened after `limit` is not reasoning, and neither is its closing tag.
        let is_opened_late = text.find(opening).is_some_and(|at| at >= limit);
        if !is_opened_late && let Some(at) = find_tags(text, closing).last() {
            range.start = range.start.max(at + closing.len());
        }
    }
    for (opening, _) in TAGS {
        let mut unclosed = find_tags(text, opening);
        if let Some(at) = unclosed.find(|at| (range.start..limit).contains(at)) {
            range.end = range.end.min(at);
        }
    }
    range
}

/// Where `tag` stands as a tag: not in quotes, as in a call's arguments, and not as a word of a
/// sentence, as in "the tag </think> ends it".
fn find_tags<'a>(text: &'a str, tag: &'a str) -> impl Iterator<Item = usize> + 'a {
    let mut quote = None;
    let mut is_escaped = false;
    text.char_indices().filter_map(move |(at, character)| {
        match character {
            '\n' | '\r' => quote = None,
            _ if is_escaped => {}
            _ if quote == Some(character) => quote = None,
            '"' | '`' if quote.is_none() => {
                // A quote that its line does not close is a stray one, as in `a 12" pipe`.
                let rest = &text[at + 1..];
                let end = rest.find([character, '\n', '\r']);
                if end.is_some_and(|end| rest[end..].starts_with(character)) {
                    quote = Some(character);
                }
            }
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
        let after = text[at..].strip_prefix(tag)?;
        (quote.is_none() && !is_inside_sentence(&text[..at], after)).then_some(at)
    })
}

fn is_inside_sentence(before: &str, after: &str) -> bool {
    let follows_word = before
        .strip_suffix(' ')
        .is_some_and(|words| words.ends_with(char::is_alphanumeric));
    let next_word = after.strip_prefix(' ').unwrap_or_default();
    follows_word && (after.starts_with(['.', ',']) || next_word.starts_with(char::is_lowercase))
}

/// Whether the text `before` some place leaves a code fence open.
pub(super) fn is_fenced(before: &str) -> bool {
    before.matches("```").count() % 2 == 1
}

/// Holds back the reasoning that a text starts with, wherever the text is split.
#[derive(Default)]
pub(super) struct Filter {
    state: State,
    /// White space before the text, which belongs to it unless there is reasoning.
    blank: String,
    /// What may be the first part of a tag.
    held: String,
    has_reasoned: bool,
}

#[derive(Clone, Copy, Default)]
enum State {
    /// It is not yet known whether reasoning comes next.
    #[default]
    Undecided,
    /// With the tag that ends it.
    Reasoning(&'static str),
    Answer,
}

impl Filter {
    /// Takes the next piece, and returns what can be shown.
    pub(super) fn push(&mut self, piece: &str) -> String {
        let text = std::mem::take(&mut self.held) + piece;
        let mut rest = text.as_str();
        loop {
            match self.state {
                State::Answer => return self.flush() + rest,
                State::Reasoning(closing) => {
                    let Some((_, after)) = rest.split_once(closing) else {
                        let tail = rest.len().saturating_sub(closing.len());
                        self.held = rest[rest.floor_char_boundary(tail)..].to_owned();
                        return String::new();
                    };
                    rest = after;
                    self.state = State::Undecided;
                }
                State::Undecided => {
                    let words = rest.trim_start();
                    self.blank.push_str(&rest[..rest.len() - words.len()]);
                    rest = words;
                    if let Some((opening, closing)) = TAGS.iter().find(|t| rest.starts_with(t.0)) {
                        rest = &rest[opening.len()..];
                        self.has_reasoned = true;
                        self.state = State::Reasoning(closing);
                    } else if TAGS.iter().any(|(opening, _)| opening.starts_with(rest)) {
                        self.held = rest.to_owned();
                        return String::new();
                    } else {
                        self.state = State::Answer;
                    }
                }
            }
        }
    }

    /// Returns what was held back and turned out not to be reasoning.
    pub(super) fn flush(&mut self) -> String {
        let blank = std::mem::take(&mut self.blank);
        let held = std::mem::take(&mut self.held);
        match self.state {
            State::Reasoning(_) => String::new(),
            _ if self.has_reasoned => held,
            _ => blank + &held,
        }
    }
}
