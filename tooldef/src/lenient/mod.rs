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

mod wanted;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use self::wanted::Wanted;
use crate::{Arguments, Limits, Repair, Repaired, ToolDefinition};

/// The repairer to pass to [`DispatcherBuilder::repair`](crate::DispatcherBuilder::repair).
///
/// It removes a code fence or a byte order mark around the arguments. Where the schema takes no
/// such string, it reads a string that holds a number, a boolean, an array or an object as that
/// value. It never completes cut-off text, and never guesses a name.
pub fn repair(tool: &ToolDefinition, arguments: &Arguments, limits: &Limits) -> Option<Repaired> {
    let text = match arguments {
        Arguments::Text(text) => Cow::Borrowed(text.as_str()),
        Arguments::Value(value) => Cow::Owned(value.to_string()),
        _ => return None,
    };
    let mut mender = Mender {
        text: String::with_capacity(text.len()),
        path: String::new(),
        repairs: Vec::new(),
        path_bytes_left: limits.argument_bytes(),
    };
    let mut json = &*text;
    if let Some(rest) = json.strip_prefix('\u{feff}') {
        json = rest;
        mender.record("removed a byte order mark")?;
    }
    if let Some(inner) = unfenced(json) {
        json = inner;
        mender.record("removed a code fence")?;
    }
    match serde_json::from_str::<&RawValue>(json) {
        Ok(value) => mender.mend(
            value.get(),
            &Wanted::by(tool.input_schema()),
            limits.depth(),
        )?,
        // The dispatcher names what else is wrong with it.
        Err(_) => mender.text.push_str(json),
    }
    (!mender.repairs.is_empty()).then(|| Repaired::new(mender.text, mender.repairs))
}

/// What a Markdown fence holds. One that is not closed may have been cut off.
fn unfenced(text: &str) -> Option<&str> {
    let text = text.trim();
    let mark = text
        .chars()
        .next()
        .filter(|mark| matches!(mark, '`' | '~'))?;
    let (fence, rest) = text.split_at(text.len() - text.trim_start_matches(mark).len());
    let inner = rest.strip_suffix(fence).filter(|_| fence.len() >= 3)?;
    let json = inner
        .trim_start_matches(' ')
        .trim_start_matches(char::is_alphanumeric)
        .trim();
    (!json.is_empty()).then_some(json)
}

/// Copies JSON text, replacing only the strings that it repairs. Since nothing else is rewritten,
/// the dispatcher still finds every repeated key and huge integer, in embedded JSON too.
struct Mender {
    text: String,
    path: String,
    repairs: Vec<Repair>,
    /// Many repairs below one long key would otherwise take far more memory than the call.
    path_bytes_left: usize,
}

impl Mender {
    fn record(&mut self, description: &str) -> Option<()> {
        self.path_bytes_left = self.path_bytes_left.checked_sub(self.path.len())?;
        self.repairs.push(Repair::new(&self.path, description));
        Some(())
    }

    /// `json` is exactly one JSON value. `None` gives up on the whole call.
    fn mend(&mut self, json: &str, wanted: &Wanted<'_>, levels: usize) -> Option<()> {
        let descends = levels > 0 && !wanted.is_unconstrained();
        match json.as_bytes().first() {
            Some(b'"') => self.mend_string(json, wanted, levels),
            Some(b'[') if descends => {
                let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
                let items = items
                    .into_iter()
                    .enumerate()
                    .filter(|(_, item)| may_change(item));
                let items =
                    items.map(|(index, item)| (index.to_string(), item, wanted.item(index)));
                self.mend_children(json, items, levels)
            }
            Some(b'{') if descends => {
                let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
                let wanted = wanted.narrowed_to(&members);
                let mut members: Vec<_> = members
                    .into_iter()
                    .filter(|(_, value)| may_change(value))
                    .collect();
                members.sort_by_key(|(_, value)| value.get().as_ptr());
                let members = members.into_iter().map(|(key, value)| {
                    (
                        key.replace('~', "~0").replace('/', "~1"),
                        value,
                        wanted.member(&key),
                    )
                });
                self.mend_children(json, members, levels)
            }
            _ => {
                self.text.push_str(json);
                Some(())
            }
        }
    }

    fn mend_string(&mut self, json: &str, wanted: &Wanted<'_>, levels: usize) -> Option<()> {
        if let Ok(string) = serde_json::from_str::<String>(json)
            && !wanted.takes_string(&string)
            && let Ok(inner) = serde_json::from_str::<&RawValue>(&string)
            && let Some((kind, noun)) = kind_of(inner.get())
            && wanted.takes(kind)
        {
            self.record(&format!("read a string as {noun}"))?;
            return self.mend(inner.get(), wanted, levels);
        }
        self.text.push_str(json);
        Some(())
    }

    /// `children` are parts of `json`, in order, each with its segment of the path.
    fn mend_children<'j, 's>(
        &mut self,
        json: &'j str,
        children: impl Iterator<Item = (String, &'j RawValue, Wanted<'s>)>,
        levels: usize,
    ) -> Option<()> {
        let (mut copied, parent) = (0, self.path.len());
        for (segment, child, wanted) in children {
            let child = child.get();
            let start = child.as_ptr().addr().checked_sub(json.as_ptr().addr())?;
            self.text.push_str(json.get(copied..start)?);
            self.path.extend(["/", &segment]);
            self.mend(child, &wanted, levels - 1)?;
            self.path.truncate(parent);
            copied = start + child.len();
        }
        self.text.push_str(json.get(copied..)?);
        Some(())
    }
}

fn may_change(value: &RawValue) -> bool {
    value.get().starts_with(['"', '[', '{'])
}

/// The schema type of a value that a string may stand for, and its name in a sentence.
fn kind_of(json: &str) -> Option<(&'static str, &'static str)> {
    match json.as_bytes().first()? {
        b'{' => Some(("object", "an object")),
        b'[' => Some(("array", "an array")),
        b't' | b'f' => Some(("boolean", "a boolean")),
        b'-' | b'0'..=b'9' => Some(("number", "a number")),
        _ => None,
    }
}
