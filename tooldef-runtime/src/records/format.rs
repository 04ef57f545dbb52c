//! The JSON in a record's `call` and `result`. Every later release must be able to read it.
//!
//! Releases share a store during an upgrade, and each ignores the fields that it does not know. So
//! a new field is optional, and is left out where it says nothing.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::envelope::{Envelope, Wire};
use crate::store::{Record, StoreError};
use crate::types::Limits;
use crate::util::Version;

/// What a record says of its call until it has a result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredCall<'a> {
    pub(crate) version: Version,
    pub(crate) tool: Cow<'a, str>,
    pub(crate) scope: Cow<'a, str>,
    pub(crate) session_id: Cow<'a, str>,
    pub(crate) call_id: Option<Cow<'a, str>>,
    pub(crate) idempotency_key: Option<Cow<'a, str>>,
    pub(crate) arguments: Cow<'a, Value>,
    pub(crate) started_at_ms: u64,
    /// The row of the call's resend marker, if its key is bare.
    #[serde(rename = "doubt")]
    pub(crate) marker_row: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) actor: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approver: Option<Cow<'a, str>>,
    /// The hashes of its arguments' canonical spelling, where that is not the one it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) canonical: Option<Cow<'a, Hashes>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) key_is_absent: bool,
}

/// What one spelling of a call's arguments hashes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hashes {
    pub(crate) key: String,
    pub(crate) fingerprint: String,
    pub(crate) marker_row: Option<String>,
}

impl StoredCall<'_> {
    pub(crate) fn write(&self) -> Result<String, StoreError> {
        serde_json::to_string(self).map_err(StoreError::new)
    }

    pub(crate) fn read(json: &str) -> Result<Self, StoreError> {
        serde_json::from_str(json).map_err(StoreError::new)
    }

    pub(crate) fn result_context(&self) -> ResultContext {
        let call_id = self.call_id.as_deref().filter(|_| self.key_is_absent);
        ResultContext {
            canonical_fingerprint: self.canonical.as_ref().map(|it| it.fingerprint.clone()),
            call_id: call_id.map(str::to_owned),
        }
    }
}

/// What a repeat is compared with. A store may drop the call once it has a result, so the result
/// carries this on.
#[derive(Clone, Default, Serialize)]
pub(crate) struct ResultContext {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) canonical_fingerprint: Option<String>,
    /// Kept only for a call that left out every argument of its key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) call_id: Option<String>,
}

pub(crate) enum StoredResult {
    /// What the call was answered.
    Envelope(Envelope, ResultContext),
    /// The record stands for the one under this key.
    Alias(String),
}

impl StoredResult {
    /// The result of an open approval or a live marker. Such a record only has to exist.
    pub(super) const PRESENT: &str = r#"{"version":1}"#;

    /// The result of a marker that has ended.
    pub(super) const ENDED: &str = r#"{"version":1,"ended":true}"#;

    pub(crate) fn write_envelope(envelope: &Envelope, context: &ResultContext) -> String {
        #[derive(Serialize)]
        struct Rest<'a> {
            #[serde(flatten)]
            context: &'a ResultContext,
            #[serde(skip_serializing_if = "Option::is_none")]
            shown: Option<&'a Value>,
        }

        // The envelope is JSON text already, and serde would parse it again to embed it.
        let mut json = format!(r#"{{"version":1,"envelope":{envelope}"#);
        let shown = envelope.shown();
        if let Ok(Value::Object(rest)) = serde_json::to_value(Rest { context, shown }) {
            for (name, value) in rest {
                json.push_str(&format!(r#","{name}":{value}"#));
            }
        }
        json + "}"
    }

    /// `key` is hexadecimal, so it needs no escaping.
    pub(crate) fn write_alias(key: &str) -> String {
        format!(r#"{{"version":1,"repeats":"{key}"}}"#)
    }

    /// The key that `record` stands for, if it is an alias.
    pub(crate) fn alias_target(record: &Record) -> Option<String> {
        match Self::read(record.result.as_deref()?, &Limits::default()) {
            Ok(Self::Alias(target)) => Some(target),
            _ => None,
        }
    }

    pub(crate) fn read(json: &str, limits: &Limits) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(rename = "version")]
            _version: Version,
            envelope: Option<Wire<'static, Box<RawValue>>>,
            repeats: Option<String>,
            canonical_fingerprint: Option<String>,
            call_id: Option<String>,
            shown: Option<Box<RawValue>>,
        }

        let stored: Stored = serde_json::from_str(json).map_err(StoreError::new)?;
        let Some(wire) = stored.envelope else {
            let alias = stored.repeats.map(Self::Alias);
            return alias.ok_or_else(|| StoreError::new("a stored result has no envelope"));
        };
        let mut envelope = Envelope::from_wire(wire, limits).map_err(StoreError::new)?;
        if let Some(shown) = stored.shown {
            envelope.set_shown(serde_json::from_str(shown.get()).map_err(StoreError::new)?);
        }
        let context = ResultContext {
            canonical_fingerprint: stored.canonical_fingerprint,
            call_id: stored.call_id,
        };
        Ok(Self::Envelope(envelope, context))
    }
}
