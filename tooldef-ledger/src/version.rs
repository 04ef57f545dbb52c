use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::store::StoreError;

/// The `version` field of a record's data. Reading refuses any other version.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Version;

impl Version {
    const CURRENT: u64 = 2;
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
                "this is format version {other}, but this release of tooldef reads up to version {}",
                Self::CURRENT
            ))),
        }
    }
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, StoreError> {
    serde_json::from_str(json).map_err(StoreError::new)
}

/// Nothing in a record can fail to serialise: it is strings, integers and finished JSON.
pub(crate) fn to_json(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data);
    debug_assert!(json.is_ok(), "a record did not serialise: {json:?}");
    json.unwrap_or_default()
}
