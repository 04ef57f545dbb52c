//! A manifest as text.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Entry, Manifest};

const VERSION: u64 = 2;

/// How many levels are read beyond serde_json's own 128. That is more than a schema may have.
const MAX_DEPTH: usize = 64;

/// Why a text is no manifest that this release can read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestError(String);

impl ManifestError {
    fn foreign(cause: impl fmt::Display) -> Self {
        Self(format!("this is not a tooldef manifest: {cause}"))
    }
}

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for ManifestError {}

impl Manifest {
    /// The version is read first, since the rest of a newer file may look like anything.
    fn from_json(json: &Value) -> Result<Self, ManifestError> {
        match json["version"].as_u64() {
            Some(1..=VERSION) => {}
            Some(version) if version > VERSION => {
                return Err(ManifestError(format!(
                    "the manifest has format version {version}, which is newer than this \
                     release's {VERSION}; upgrade tooldef"
                )));
            }
            _ => return Err(ManifestError::foreign("it has no format version")),
        }
        let Some(entries) = json["tools"].as_object() else {
            return Err(ManifestError::foreign("it has no object `tools`"));
        };
        let mut tools = BTreeMap::new();
        for (name, entry) in entries {
            let mut entry = Entry::deserialize(entry).map_err(|cause| {
                ManifestError::foreign(format!("in the tool {name:?}, {cause}"))
            })?;
            entry.normalise();
            tools.insert(name.clone(), entry);
        }
        Ok(Self { tools })
    }
}

impl FromStr for Manifest {
    type Err = ManifestError;

    fn from_str(text: &str) -> Result<Self, ManifestError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        match read(text, MAX_DEPTH) {
            Ok(json) => Self::from_json(&json),
            Err(cause) if cause.is_eof() => {
                Err(ManifestError(format!("the manifest is cut off: {cause}")))
            }
            Err(_) if text.lines().any(|line| line.starts_with("<<<<<<<")) => Err(ManifestError(
                "the manifest has an unresolved merge conflict".into(),
            )),
            Err(cause) => Err(ManifestError::foreign(cause)),
        }
    }
}

/// Reads JSON that may be deeper than serde_json reads, by taking off up to `levels` outer levels.
fn read(text: &str, levels: usize) -> serde_json::Result<Value> {
    let whole = serde_json::from_str(text);
    if whole.is_ok() || levels == 0 {
        return whole;
    }
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        items
            .iter()
            .map(|item| read(item.get(), levels - 1))
            .collect()
    } else if let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        members
            .into_iter()
            .map(|(key, member)| Ok((key, read(member.get(), levels - 1)?)))
            .collect()
    } else {
        whole
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = serde_json::to_string_pretty(self).map_err(|_| fmt::Error)?;
        writeln!(f, "{text}")
    }
}

impl Serialize for Manifest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct File<'a> {
            version: u64,
            tools: &'a BTreeMap<String, Entry>,
        }

        let file = File {
            version: VERSION,
            tools: &self.tools,
        };
        file.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
