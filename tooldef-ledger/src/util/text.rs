use std::borrow::Cow;

const ELLIPSIS: char = '…';

/// Cuts `text` between characters to at most `bytes`, marking the cut where there is room.
pub fn abridge(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    match bytes.checked_sub(ELLIPSIS.len_utf8()) {
        Some(room) => format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(room)]).into(),
        None => Cow::Borrowed(""),
    }
}

/// Ends `text` with a full stop, unless its author ended it.
pub fn sentence(mut text: String) -> String {
    text.truncate(text.trim_end().len());
    if !text.ends_with(['.', '!', '?', '。', ELLIPSIS]) {
        text.push('.');
    }
    text
}
