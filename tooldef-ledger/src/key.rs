//! The hashes by which a call's repeats find its record. Stored records and the keys that users
//! have forwarded depend on every byte of them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::legacy::{self, FormerKeys};
use crate::util::{Hasher, random_token, whole};
use crate::{Call, Template};

/// What a key is made of.
#[derive(Clone, Copy, Debug)]
pub enum KeyOrigin<'a> {
    /// An operation within the scope. It is remembered for good.
    Named {
        /// Names the operation.
        template: &'a Template,
        /// What a registry has put before the tool's name, underscore included.
        prefix: &'a str,
    },
    /// The host's own key, for one tool within the scope.
    Host(&'a str),
    /// All the arguments, for one tool within one conversation.
    Bare,
    /// Nothing, so that no call repeats it. It gives a record to a call that spends or commits.
    Unique,
}

/// Whether a call may run again after its outcome has become unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// An operator decides.
    Never,
    /// For this long after it was first sent, while the service still knows its forwarded key.
    Within(Duration),
    /// Running it twice does no harm.
    Always,
}

/// All that goes into a [`Key`].
#[derive(Clone, Copy, Debug)]
pub struct KeyParts<'a> {
    /// What tells this call from others.
    pub origin: KeyOrigin<'a>,
    /// Whether each actor has keys of their own.
    pub is_per_actor: bool,
    /// What may follow an unknown outcome.
    pub repeat: Repeat,
    /// The arguments in their one spelling.
    pub canonical: &'a Value,
    /// The same, with sensitive ones redacted.
    pub redacted: &'a Value,
    /// The arguments as they were spelt, if the store may hold records of format version 1.
    pub spelt: Option<&'a Value>,
}

/// Where a call is recorded, and what its repeats are compared by.
#[derive(Debug)]
pub struct Key {
    pub(crate) row: String,
    pub(crate) lifetime: Lifetime,
    pub(crate) repeat: Repeat,
    pub(crate) host_key: Option<String>,
    /// A hash of the row and the arguments. A tool's only argument may be a secret, so they are
    /// never hashed alone.
    pub(crate) fingerprint: String,
    /// A short hash of each redacted argument, by which a conflict names those that differ.
    pub(crate) digests: BTreeMap<String, String>,
    forwarded: String,
    pub(crate) former: Option<FormerKeys>,
}

/// How long a key is remembered once its call has succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Lifetime {
    Lasting,
    /// For as long as its result.
    Retained,
    /// Only until its owner is sure that the success was recorded.
    Brief,
}

impl Key {
    /// Derives the key of `call`.
    pub fn new(call: &Call, parts: &KeyParts<'_>) -> Self {
        let arguments_hash = fingerprint(parts.canonical);
        let mut host_key = None;
        let (mut row, lifetime) = match parts.origin {
            KeyOrigin::Named { template, .. } => {
                let row = operation(call, template, parts.canonical);
                (row, Lifetime::Lasting)
            }
            KeyOrigin::Host(key) => {
                host_key = Some(key.to_owned());
                (of_tool("delivery", call).text(key), Lifetime::Retained)
            }
            KeyOrigin::Bare => {
                let row = of_tool("conversation", call).text(&call.session_id);
                (row.text(&arguments_hash), Lifetime::Retained)
            }
            KeyOrigin::Unique => (Hasher::new("unique").text(&random_token()), Lifetime::Brief),
        };
        if parts.is_per_actor {
            row = row.optional(call.actor.as_deref());
        }
        let row = row.finish();
        Self {
            fingerprint: Hasher::new("call")
                .text(&row)
                .text(&arguments_hash)
                .finish(),
            digests: match parts.origin {
                KeyOrigin::Named { .. } | KeyOrigin::Host(_) => digests(&row, parts.redacted),
                // A call with other arguments has another row, so these keys never conflict in them.
                KeyOrigin::Bare | KeyOrigin::Unique => BTreeMap::new(),
            },
            forwarded: legacy::forwarded_key(call, parts, &row, &arguments_hash),
            former: parts.spelt.map(|spelt| FormerKeys::new(call, parts, spelt)),
            repeat: parts.repeat,
            row,
            lifetime,
            host_key,
        }
    }

    /// What the body sends downstream, once the key has been forgotten `generation` times.
    pub(crate) fn forwarded(&self, generation: u64) -> String {
        if generation == 0 {
            return self.forwarded.clone();
        }
        Hasher::new("forwarded again")
            .text(&self.forwarded)
            .json(&generation.into())
            .finish()
    }
}

pub(crate) fn fingerprint(arguments: &Value) -> String {
    Hasher::new("arguments").json(arguments).finish()
}

fn of_tool(purpose: &str, call: &Call) -> Hasher {
    Hasher::new(purpose).text(&call.scope).text(&call.tool)
}

/// Neither the tool's name nor an argument's is in it, so renaming them frees no key. Nor does
/// turning an id of 7 into one of "7".
fn operation(call: &Call, template: &Template, arguments: &Value) -> Hasher {
    let mut hash = Hasher::new("operation")
        .text(&call.scope)
        .text(&template.shape());
    for name in template.arguments() {
        hash = match &arguments[name] {
            value @ Value::Number(number) => match whole(number) {
                Some(integer) => hash.text(&integer.to_string()),
                None => hash.json(value),
            },
            value => hash.json(value),
        };
    }
    hash
}

fn digests(row: &str, redacted: &Value) -> BTreeMap<String, String> {
    /// A tool that takes any names could otherwise make a lasting record as long as its call.
    const MAX_ARGUMENTS: usize = 64;
    const MAX_NAME_BYTES: usize = 64;

    let mut digests = BTreeMap::new();
    let Some(arguments) = redacted.as_object() else {
        return digests;
    };
    for (name, value) in arguments {
        if arguments.len() <= MAX_ARGUMENTS && name.len() <= MAX_NAME_BYTES {
            let mut digest = Hasher::new("argument").text(row).json(value).finish();
            digest.truncate(12);
            digests.insert(name.clone(), digest);
        }
    }
    digests
}
