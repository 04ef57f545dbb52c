use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Doubt, Hasher};
use crate::call::Details;
use crate::declaration::KeySource;
use crate::session::ErasedSession;
use crate::support::random_token;
use crate::tool::Tool;

/// The key for a tool to send downstream: `#[idempotency_key] key: &IdempotencyKey`.
///
/// It is 64 hexadecimal digits, a hash of the scope, the tool, the key and the arguments. Every
/// attempt and every repeat of a call gets the same one, in this release and in later ones.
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

/// Where a keyed call stands in the store.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) record: String,
    pub(crate) fingerprint: String,
    /// For a bare key: where a call with these arguments is noted if it is left in doubt.
    pub(crate) doubts: Option<String>,
}

impl Key {
    #[inline]
    pub(crate) fn applies(tool: &Tool, details: &Details) -> bool {
        !tool.options.read_only && (tool.options.key != KeySource::None || details.key.is_some())
    }

    pub(crate) fn derive(
        tool: &Tool,
        session: &ErasedSession,
        details: &Details,
        arguments: &Value,
    ) -> Self {
        let fingerprint = Hasher::new("arguments").json(arguments).finish();
        let within = |scope: &str, purpose| Hasher::new(purpose).text(scope).text(tool.name());
        let mut doubts = None;
        let record = match (&tool.options.key, &details.key) {
            (KeySource::Arguments(names), _) => {
                let named = |name: &String| (name.clone(), arguments[name].clone());
                within(session.scope(), "named key").json(&names.iter().map(named).collect())
            }
            (_, Some(key)) => within(session.scope(), "host key").text(key),
            _ => {
                // Without the scope, two tenants who chose one session id would share results.
                let bare = |purpose| {
                    let within = within(session.scope(), purpose);
                    within.text(&session.id).text(&fingerprint)
                };
                doubts = Some(bare("doubt").finish());
                bare("call key").text(&details.id.clone().unwrap_or_else(random_token))
            }
        };
        Self {
            record: record.finish(),
            fingerprint,
            doubts,
        }
    }

    pub(crate) fn doubt(&self) -> Option<Doubt> {
        let (row, call) = (self.doubts.clone()?, self.record.clone());
        Some(Doubt { row, call })
    }

    pub(crate) fn forwarded(&self) -> IdempotencyKey {
        let hash = Hasher::new("forwarded key").text(&self.record);
        IdempotencyKey::new(&hash.text(&self.fingerprint).finish())
    }
}
