use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::store::StoreError;

const CURRENT: u64 = 2;

/// The `version` field of stored JSON. Reading refuses a newer one, and one older than `OLDEST`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct Version<const OLDEST: u64 = CURRENT>(u64);

impl Version<1> {
    /// What the earlier releases wrote.
    pub const FIRST: Self = Self(1);
}

impl<const OLDEST: u64> Version<OLDEST> {
    /// What this release writes.
    pub const CURRENT: Self = Self(CURRENT);
}

impl Default for Version {
    fn default() -> Self {
        Self::CURRENT
    }
}

impl<const OLDEST: u64> TryFrom<u64> for Version<OLDEST> {
    type Error = String;

    fn try_from(version: u64) -> Result<Self, String> {
        if (OLDEST..=CURRENT).contains(&version) {
            return Ok(Self(version));
        }
        Err(format!(
            "this is format version {version}, but this release of tooldef reads up to version {CURRENT}"
        ))
    }
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, StoreError> {
    serde_json::from_str(json).map_err(StoreError::new)
}

/// Nothing in a record or an envelope can fail to serialise: it is strings, integers and finished JSON.
pub fn to_json(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data);
    debug_assert!(json.is_ok(), "the data did not serialise: {json:?}");
    json.unwrap_or_default()
}

/// What is stored was a `Value` before, so it is not too deep to be one again.
pub fn to_value(json: &RawValue) -> Value {
    serde_json::from_str(json.get()).unwrap_or_default()
}
