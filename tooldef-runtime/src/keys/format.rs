//! The JSON in a record's `call` and `result`. Every later release must be able to read it.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::envelope::Wire;
use crate::store::StoreError;
use crate::{Envelope, Limits};

/// The `version` field of everything that is stored. Reading refuses any but this release's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Version;

impl Version {
    const CURRENT: u64 = 1;
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(Self::CURRENT)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u64::deserialize(deserializer)? {
            Self::CURRENT => Ok(Self),
            other => Err(D::Error::custom(format_args!(
                "this is format version {other}, but this release of tooldef reads only version {}",
                Self::CURRENT
            ))),
        }
    }
}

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
    pub(crate) doubt: Option<Cow<'a, str>>,
}

impl StoredCall<'_> {
    pub(crate) fn write(&self) -> Result<String, StoreError> {
        serde_json::to_string(self).map_err(StoreError::new)
    }

    pub(crate) fn read(json: &str) -> Result<Self, StoreError> {
        serde_json::from_str(json).map_err(StoreError::new)
    }
}

pub(crate) enum StoredResult {
    /// What the call was answered.
    Envelope(Envelope),
    /// The call was taken as a repeat of the one under this key.
    Repeats(String),
}

impl StoredResult {
    /// The result of a record that says all by being there: an open approval, or a doubt.
    pub(crate) const MARK: &str = r#"{"version":1}"#;

    pub(crate) fn write_envelope(envelope: &Envelope) -> String {
        format!(
            r#"{{"version":{},"envelope":{envelope}}}"#,
            Version::CURRENT
        )
    }

    /// `key` is hexadecimal, so it needs no escaping.
    pub(crate) fn write_repeats(key: &str) -> String {
        format!(r#"{{"version":{},"repeats":"{key}"}}"#, Version::CURRENT)
    }

    pub(crate) fn read(json: &str, limits: &Limits) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(rename = "version")]
            _version: Version,
            envelope: Option<Wire<'static, Box<RawValue>>>,
            repeats: Option<String>,
        }

        let stored: Stored = serde_json::from_str(json).map_err(StoreError::new)?;
        let result = match (stored.envelope, stored.repeats) {
            (Some(wire), _) => Envelope::from_wire(wire, limits).map(Self::Envelope),
            (None, Some(key)) => Ok(Self::Repeats(key)),
            (None, None) => Err("a stored result has no envelope"),
        };
        result.map_err(StoreError::new)
    }
}
