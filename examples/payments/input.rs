//! Turns each line of input into one call, even if only to say what is wrong with the line.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde_json::value::RawValue;
use tooldef::ToolCall;

pub enum Line {
    Call(ToolCall),
    TooLong,
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    name: String,
    /// Kept as text, so that the dispatcher sees a repeated key.
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

/// Holds no more than `max_bytes` bytes of a line. `None` is the end of the input.
pub fn read_line(input: &mut impl BufRead, max_bytes: usize) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    if input
        .take(max_bytes as u64 + 1)
        .read_until(b'\n', &mut line)?
        == 0
    {
        return Ok(None);
    }
    if line.len() > max_bytes && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Line::TooLong));
    }
    let call = read_call(&line).unwrap_or_else(|reason| {
        ToolCall::unreadable(format!(
            r#"The line is not a call: {reason}. Send {{"id":…,"name":…,"arguments":{{…}}}} on one line."#
        ))
    });
    Ok(Some(Line::Call(call)))
}

fn read_call(line: &[u8]) -> Result<ToolCall, String> {
    let line = str::from_utf8(line).map_err(|_| "it is not UTF-8")?;
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Err("it is blank".to_owned());
    } else if !line.starts_with('{') {
        // Serde would also read a struct from an array.
        return Err("it is not a JSON object".to_owned());
    }
    let request: Request = serde_json::from_str(line).map_err(|error| error.to_string())?;
    let call = ToolCall::new(request.name, text_of(request.arguments)?);
    Ok(call.with_id(text_of(request.id)?))
}

/// What a JSON string says, or any other value as it was written.
fn text_of(value: Option<&RawValue>) -> Result<String, String> {
    let json = value.map_or("", RawValue::get);
    if json.starts_with('"') {
        serde_json::from_str(json).map_err(|error| error.to_string())
    } else {
        Ok(json.to_owned())
    }
}
