//! Reads format version 1.

use serde_json::{Value, json};

use crate::store::{Kind, Record, Timestamp, scope_hash};
use crate::util::FOREVER;

impl Record {
    /// Converts a row of format version 1, for a store's migration. The row keeps its key.
    pub fn from_version_1(
        owner: &str,
        fingerprint: &str,
        call: &str,
        result: Option<String>,
        until: Timestamp,
    ) -> Self {
        let call: Value = serde_json::from_str(call).unwrap_or_default();
        let mut record = Self::new(Kind::Unfinished, until);
        record.scope = scope_hash(call["scope"].as_str().unwrap_or_default());
        record.data =
            json!({"version": 1, "owner": owner, "fingerprint": fingerprint, "call": call})
                .to_string();
        if let Some(result) = &result {
            record.kind = Kind::Lasting;
            if !result.starts_with(r#"{"version":1,"envelope":{"ok":true"#) {
                record.until = until + FOREVER;
            }
        }
        record.result = result;
        record
    }
}
