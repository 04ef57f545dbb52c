//! Where a keyed call stands in the store.
//!
//! Stored records depend on every part of these hashes, and releases share a store during an
//! upgrade. So a call always takes the key of its arguments as they were spelt. Where their
//! canonical spelling has another key, it takes that one too.

use std::borrow::Cow;
use std::time::SystemTime;

use serde_json::Value;

use crate::envelope::KeyInUse;
use crate::execute::ValidatedCall;
use crate::records::{Hashes, ResultContext, StoredCall};
use crate::tool::KeySource;
use crate::types::IdempotencyKey;
use crate::util::{Hasher, Version, random_token, unix_millis};

pub(super) struct Key {
    /// The hashes of the arguments as they were spelt.
    pub(super) sent: Hashes,
    /// The hashes of their canonical spelling, where that is another.
    canonical: Option<Hashes>,
    /// Whether the call leaves out every argument that its key is made of.
    pub(super) is_absent: bool,
}

impl Key {
    pub(super) fn derive(call: &ValidatedCall<'_>) -> Self {
        let arguments = call.arguments_with_defaults();
        let sent = hashes(call, arguments);
        let canonical = call.arguments.canonical(&call.tool.definition);
        let mut canonical = Some(hashes(call, canonical));
        canonical.take_if(|canonical| canonical.fingerprint == sent.fingerprint);
        // A bare key without a call id is random, so no other spelling could come to it.
        let is_random = sent.marker_row.is_some() && call.options.id.is_none();
        if let Some(canonical) = canonical.as_mut().filter(|_| is_random) {
            canonical.key.clone_from(&sent.key);
        }
        let is_absent = match &call.tool.options.key {
            KeySource::Arguments(names) => {
                !names.is_empty() && names.iter().all(|name| arguments[name].is_null())
            }
            _ => false,
        };
        Self {
            sent,
            canonical,
            is_absent,
        }
    }

    pub(super) fn canonical(&self) -> &Hashes {
        self.canonical.as_ref().unwrap_or(&self.sent)
    }

    /// Whether the key is made of the call's id, so that a resend would have another.
    pub(super) fn is_bare(&self) -> bool {
        self.sent.marker_row.is_some()
    }

    pub(super) fn marker_rows(&self) -> impl Iterator<Item = &String> {
        let spellings = [&self.sent].into_iter().chain(&self.canonical);
        spellings.filter_map(|hashes| hashes.marker_row.as_ref())
    }

    /// How many markers and aliases the call's record can come to have.
    pub(super) fn companions(&self) -> usize {
        self.marker_rows().count() + usize::from(self.canonical().key != self.sent.key)
    }

    pub(super) fn stored_call<'a>(&'a self, call: &'a ValidatedCall<'_>) -> StoredCall<'a> {
        let schema = call.tool.schema();
        let mut arguments = Cow::Borrowed(call.arguments_with_defaults());
        if schema.has_sensitive() {
            arguments = Cow::Owned(schema.redact(&arguments));
        }
        StoredCall {
            version: Version,
            tool: call.name().into(),
            scope: call.session.scope().into(),
            session_id: Cow::from(&call.session.id),
            call_id: call.options.id.as_ref().map(Cow::from),
            idempotency_key: call.options.key.as_ref().map(Cow::from),
            arguments,
            started_at_ms: unix_millis(SystemTime::now()),
            marker_row: self.sent.marker_row.as_ref().map(Cow::from),
            actor: call.session.actor.as_ref().map(Cow::from),
            approver: call.options.approver().map(Cow::from),
            canonical: self.canonical.as_ref().map(Cow::Borrowed),
            key_is_absent: self.is_absent,
        }
    }

    /// What goes with the result of a record that has `fingerprint`.
    pub(super) fn result_context(
        &self,
        call: &ValidatedCall<'_>,
        fingerprint: &str,
    ) -> ResultContext {
        let canonical = &self.canonical().fingerprint;
        ResultContext {
            canonical_fingerprint: (canonical != fingerprint).then(|| canonical.clone()),
            call_id: call.options.id.clone().filter(|_| self.is_absent),
        }
    }
}

/// The forwarded key is the record's, so a repeat in another spelling forwards the first one's.
pub(super) fn key_in_use(key: &str, fingerprint: &str) -> KeyInUse {
    let forwarded = Hasher::new("forwarded key")
        .text(key)
        .text(fingerprint)
        .finish();
    KeyInUse {
        id: key.to_owned(),
        forwarded: IdempotencyKey::new(&forwarded),
    }
}

pub(super) fn fingerprint(arguments: &Value) -> String {
    Hasher::new("arguments").json(arguments).finish()
}

fn hashes(call: &ValidatedCall<'_>, arguments: &Value) -> Hashes {
    let fingerprint = fingerprint(arguments);
    let start = |purpose| {
        Hasher::new(purpose)
            .text(call.session.scope())
            .text(call.tool.key_name())
    };
    let finish = |hasher: Hasher| {
        if call.tool.options.key_per_actor {
            hasher.optional(call.session.actor.as_deref()).finish()
        } else {
            hasher.finish()
        }
    };
    let mut marker_row = None;
    let key = match (&call.tool.options.key, &call.options.key) {
        (KeySource::Arguments(names), _) => {
            let named = |name: &String| (name.clone(), arguments[name].clone());
            start("named key").json(&names.iter().map(named).collect())
        }
        (_, Some(key)) => start("host key").text(key),
        _ => {
            // The scope stays in, or two tenants who chose one session id would share results.
            let bare = |purpose| start(purpose).text(&call.session.id).text(&fingerprint);
            marker_row = Some(finish(bare("doubt")));
            bare("call key").text(&call.options.id.clone().unwrap_or_else(random_token))
        }
    };
    Hashes {
        key: finish(key),
        fingerprint,
        marker_row,
    }
}
