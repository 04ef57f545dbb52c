//! The envelope's JSON.

use std::borrow::Cow;
use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tooldef_ledger::to_json;
use tooldef_schema::Violation;

use super::{Effect, Encoded, Envelope, ErrorKind, Failure};
use crate::types::Limits;

#[derive(Serialize, Deserialize)]
pub(crate) struct Wire<'a, V, D = Cow<'a, Detail>> {
    pub(super) ok: bool,
    pub(super) value: Option<V>,
    pub(super) error: Option<Cow<'a, str>>,
    pub(super) detail: Option<D>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Detail {
    pub(crate) kind: ErrorKind,
    pub(crate) effect: Effect,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) violations: Vec<Violation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) available: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retry_after_ms: Option<u64>,
}

impl Detail {
    pub(crate) fn new(kind: ErrorKind, effect: Effect) -> Self {
        Self {
            kind,
            effect,
            violations: Vec::new(),
            available: None,
            reference: None,
            retry_after_ms: None,
        }
    }
}

impl Envelope {
    /// The whole envelope as JSON.
    #[inline]
    pub(super) fn json(&self) -> String {
        match self.value_json() {
            Some(value) => success_json(value),
            None => to_json(self),
        }
    }

    fn to_wire(&self) -> Wire<'_, &Encoded> {
        let failure = self.failure();
        Wire {
            ok: failure.is_none(),
            value: self.outcome.as_ref().ok(),
            error: failure.map(|failure| Cow::from(&failure.sentence)),
            detail: failure.map(|failure| Cow::Borrowed(&failure.detail)),
        }
    }

    pub(crate) fn from_wire(
        wire: Wire<'_, Box<RawValue>>,
        limits: &Limits,
    ) -> Result<Self, &'static str> {
        let outcome = match (wire.ok, wire.value, wire.error, wire.detail) {
            (true, value, None, _) => Ok(value.unwrap_or_default().into()),
            (false, None, Some(error), Some(detail)) => {
                Err(Failure::from_parts(error.into_owned(), detail.into_owned()))
            }
            _ => return Err("an envelope has either a value, or an error and its detail"),
        };
        Ok(Self::as_written(outcome, limits))
    }
}

/// The result is kept as JSON text, so this is meant for serde_json's serialisers.
impl Serialize for Envelope {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_wire().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Envelope {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // By way of `Value`, since `RawValue` cannot be read inside `flatten` or a tagged enum.
        let wire = Wire::<Value, Value>::deserialize(deserializer)?;
        // A success's detail can only be a note for the model.
        let detail = if wire.ok { None } else { wire.detail };
        let detail = detail.map(serde_json::from_value);
        let value = wire.value.as_ref().map(to_raw_value);
        let wire = Wire {
            ok: wire.ok,
            value: value.transpose().map_err(D::Error::custom)?,
            error: wire.error,
            detail: detail.transpose().map_err(D::Error::custom)?,
        };
        Self::from_wire(wire, &Limits::default()).map_err(D::Error::custom)
    }
}

impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.json())
    }
}

#[inline]
pub(super) fn success_json(value: &str) -> String {
    let (head, tail) = (r#"{"ok":true,"value":"#, r#","error":null,"detail":null}"#);
    let mut json = String::with_capacity(head.len() + value.len() + tail.len());
    json.push_str(head);
    json.push_str(value);
    json.push_str(tail);
    json
}
