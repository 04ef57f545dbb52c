use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// The key for a tool to send downstream: `#[idempotency_key] key: &IdempotencyKey`.
///
/// It is 64 hexadecimal digits, a hash of the scope, the key, a registry's prefix and all the
/// arguments. Every attempt and every repeat of a call gets the same one, in this release and in
/// later ones, until the key is forgotten (`Desk::forget`).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdempotencyKey(Arc<str>);

impl IdempotencyKey {
    /// A key of your choice, for calling a tool's function directly, as in a test.
    pub fn new(key: &str) -> Self {
        Self(key.into())
    }

    /// The key's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for IdempotencyKey {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Serialize for IdempotencyKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
