use std::borrow::Cow;
use std::error::Error;

const ELLIPSIS: char = '…';

/// Cuts `text` between characters to at most `bytes`, marking the cut where there is room.
pub(crate) fn abridge(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    match bytes.checked_sub(ELLIPSIS.len_utf8()) {
        Some(room) => format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(room)]).into(),
        None => Cow::Borrowed(""),
    }
}

/// Ends `text` with a full stop, unless its author ended it.
pub(crate) fn sentence(mut text: String) -> String {
    text.truncate(text.trim_end().len());
    if !text.ends_with(['.', '!', '?', '。', ELLIPSIS]) {
        text.push('.');
    }
    text
}

/// An error and its sources on one line.
pub fn error_chain(error: &(dyn Error + 'static)) -> String {
    const MAX_SOURCES: usize = 32;
    let errors = std::iter::successors(Some(error), |&error| error.source());
    let texts: Vec<_> = errors.take(MAX_SOURCES).map(ToString::to_string).collect();
    texts.join(": ")
}
