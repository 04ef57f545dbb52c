//! Lenient mode: repairs for the slips of weak models, where the schema leaves one meaning.
//!
//! ```
//! use tooldef::{Dispatcher, Session, ToolCall, tool, tools};
//!
//! /// Double a number.
//! #[tool(read_only)]
//! async fn double(n: u16) -> u32 {
//!     u32::from(n) * 2
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), tooldef::BuildError> {
//! let dispatcher = Dispatcher::builder(tools![double]).repair(tooldef::lenient::repair).build()?;
//! let call = ToolCall::new("double", r#"{"n":"21"}"#);
//! let envelope = dispatcher.dispatch(&Session::new(()), call).await;
//! assert!(envelope.is_ok());
//! assert_eq!(envelope.repairs()[0].path(), "/n");
//! # Ok(())
//! # }
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;
use tooldef_runtime::__private::compiled_schema;
use tooldef_schema::{ExpectedTypes, JsonType, REDACTED, Secrecy, Sent, walk};

use crate::{Arguments, Limits, Repair, Repaired, ToolDefinition};

/// The repairer to pass to [`DispatcherBuilder::repair`](crate::DispatcherBuilder::repair).
///
/// It removes a code fence or a byte order mark around the arguments. Where the schema takes no
/// such string, it reads a string that holds a number, a boolean, an array or an object as that
/// value. It never completes cut-off text, and never guesses a name. Nor does it repair a
/// number where a string is wanted, one item where a list is wanted, or a value whose type only
/// `if` or `not` sets. A repairer of your own can call it for some tools only.
pub fn repair(tool: &ToolDefinition, arguments: &Arguments, limits: &Limits) -> Option<Repaired> {
    let text = match arguments {
        Arguments::Text(text) => Cow::Borrowed(text.as_str()),
        Arguments::Value(value) => Cow::Owned(value.to_string()),
        _ => return None,
    };
    let mut coercer = Coercer {
        text: String::with_capacity(text.len()),
        path: String::new(),
        repairs: Vec::new(),
        path_bytes_left: limits.argument_bytes(),
    };
    let mut json = &*text;
    if let Some(rest) = json.strip_prefix('\u{feff}') {
        json = rest;
        coercer.record("removed a byte order mark")?;
    }
    if let Some(inner) = unfenced(json) {
        json = inner;
        coercer.record("removed a code fence")?;
    }
    let schema = compiled_schema(tool);
    let root = Place {
        expected: schema.expected_types(),
        secrecy: schema.secrecy(),
        levels_left: limits.depth(),
    };
    match serde_json::from_str::<&RawValue>(json) {
        Ok(value) => coercer.copy_if_shallow(value.get(), root)?,
        // The dispatcher names what else is wrong with it.
        Err(_) => coercer.text.push_str(json),
    }
    (!coercer.repairs.is_empty()).then(|| Repaired::new(coercer.text, coercer.repairs))
}

/// What a Markdown fence holds. One that is not closed may have been cut off.
fn unfenced(text: &str) -> Option<&str> {
    let text = text.trim();
    let mark = text
        .chars()
        .next()
        .filter(|mark| matches!(mark, '`' | '~'))?;
    let (fence, rest) = text.split_at(text.len() - text.trim_start_matches(mark).len());
    if fence.len() < 3 {
        return None;
    }
    let inner = rest.strip_suffix(fence)?;
    let json = inner
        .trim_start_matches(' ')
        .trim_start_matches(char::is_alphanumeric)
        .trim();
    (!json.is_empty()).then_some(json)
}

/// What the schema says about one place in the arguments.
struct Place<'s> {
    expected: ExpectedTypes<'s>,
    secrecy: Secrecy<'s>,
    levels_left: usize,
}

/// Copies JSON text, replacing only the strings that it repairs. Since nothing else is rewritten,
/// the dispatcher still finds every repeated key and huge integer, in embedded JSON too.
struct Coercer {
    text: String,
    path: String,
    repairs: Vec<Repair>,
    /// Many repairs below one long key would otherwise take far more memory than the call.
    path_bytes_left: usize,
}

impl Coercer {
    fn record(&mut self, description: &str) -> Option<()> {
        self.path_bytes_left = self.path_bytes_left.checked_sub(self.path.len())?;
        self.repairs.push(Repair::new(&self.path, description));
        Some(())
    }

    /// Each level of a copy reads all that is below it, so a value that the dispatcher will refuse
    /// as too deep is passed on as it is.
    fn copy_if_shallow(&mut self, json: &str, place: Place<'_>) -> Option<()> {
        if depth(json) > place.levels_left {
            self.text.push_str(json);
            return Some(());
        }
        self.copy(json, place)
    }

    /// `json` is exactly one JSON value. `None` gives up on the whole call.
    fn copy(&mut self, json: &str, place: Place<'_>) -> Option<()> {
        let descends = place.levels_left > 0 && !place.expected.is_unconstrained();
        match json.as_bytes().first() {
            Some(b'"') => self.copy_string(json, place),
            Some(b'[') if descends => self.copy_array(json, place),
            Some(b'{') if descends => self.copy_object(json, place),
            _ => {
                self.text.push_str(json);
                Some(())
            }
        }
    }

    fn copy_string(&mut self, json: &str, place: Place<'_>) -> Option<()> {
        if let Ok(string) = serde_json::from_str::<String>(json)
            && !place.expected.takes_string(&string)
            && let Ok(inner) = serde_json::from_str::<&RawValue>(&string)
            && let Some((json_type, noun)) = type_of(inner.get())
            && place.expected.takes(json_type)
        {
            self.record(&format!("read a string as {noun}"))?;
            return self.copy_if_shallow(inner.get(), place);
        }
        self.text.push_str(json);
        Some(())
    }

    fn copy_array(&mut self, json: &str, place: Place<'_>) -> Option<()> {
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        let children = items
            .into_iter()
            .enumerate()
            .filter(|(_, item)| may_change(item))
            .map(|(position, item)| {
                let inner = Place {
                    expected: place.expected.item(position),
                    secrecy: place.secrecy.item(position),
                    levels_left: place.levels_left - 1,
                };
                (format!("/{position}"), item, inner)
            });
        self.copy_children(json, children)
    }

    fn copy_object(&mut self, json: &str, place: Place<'_>) -> Option<()> {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
        let keys: Vec<&str> = members.keys().map(String::as_str).collect();
        let expected = place
            .expected
            .narrowed_to(|name| sent(&members, name), &keys);
        let mut members: Vec<_> = members
            .iter()
            .filter(|(_, value)| may_change(value))
            .collect();
        // The map has sorted the members by key, and the copy needs the order of the text.
        members.sort_by_key(|(_, value)| value.get().as_ptr());
        let members = members.into_iter().map(|(key, &value)| {
            let inner = Place {
                expected: expected.member(key),
                secrecy: place.secrecy.member(key),
                levels_left: place.levels_left - 1,
            };
            let shown = if place.secrecy.hides_keys() {
                REDACTED
            } else {
                key
            };
            (walk::pointer("", shown), value, inner)
        });
        self.copy_children(json, members)
    }

    /// `children` are parts of `json`, in order, each with its segment of the path.
    fn copy_children<'j, 's>(
        &mut self,
        json: &'j str,
        children: impl Iterator<Item = (String, &'j RawValue, Place<'s>)>,
    ) -> Option<()> {
        let parent = self.path.len();
        let mut copied = 0;
        for (segment, child, place) in children {
            let child = child.get();
            let start = child.as_ptr().addr().checked_sub(json.as_ptr().addr())?;
            self.text.push_str(json.get(copied..start)?);
            self.path.push_str(&segment);
            self.copy(child, place)?;
            self.path.truncate(parent);
            copied = start + child.len();
        }
        self.text.push_str(json.get(copied..)?);
        Some(())
    }
}

/// How deeply valid JSON nests.
fn depth(json: &str) -> usize {
    let mut bytes = json.bytes();
    let mut is_in_string = false;
    let mut open = 0_usize;
    let mut deepest = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => open += 1,
            b']' | b'}' if !is_in_string => open = open.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}

fn sent<'j>(members: &BTreeMap<String, &'j RawValue>, name: &str) -> Sent<'j> {
    match members.get(name) {
        Some(value) => serde_json::from_str(value.get()).map_or(Sent::Other, Sent::String),
        None => Sent::Nothing,
    }
}

fn may_change(value: &RawValue) -> bool {
    value.get().starts_with(['"', '[', '{'])
}

/// The type of a value that a string may stand for, and its name in a sentence.
fn type_of(json: &str) -> Option<(JsonType, &'static str)> {
    match json.as_bytes().first()? {
        b'{' => Some((JsonType::Object, "an object")),
        b'[' => Some((JsonType::Array, "an array")),
        b't' | b'f' => Some((JsonType::Boolean, "a boolean")),
        b'-' | b'0'..=b'9' => Some((JsonType::Number, "a number")),
        _ => None,
    }
}
