//! Decides whether a call repeats the one whose record it has found.

use super::Key;
use super::key::fingerprint;
use crate::envelope::{ErrorKind, Failure};
use crate::execute::ValidatedCall;
use crate::records::{ResultContext, StoredCall};
use crate::store::Record;
use crate::tool::KeySource;

/// What a record says of the call that made it.
pub(super) struct FirstCall<'a> {
    fingerprint: &'a str,
    /// A store may drop this once the call has a result.
    stored: Option<StoredCall<'a>>,
    context: ResultContext,
}

impl<'a> FirstCall<'a> {
    /// `context` is that of the record's result, if it has one.
    pub(super) fn read(record: &'a Record, context: Option<ResultContext>) -> Self {
        let stored = StoredCall::read(&record.call).ok();
        let context = context.or_else(|| stored.as_ref().map(StoredCall::result_context));
        Self {
            fingerprint: &record.fingerprint,
            stored,
            context: context.unwrap_or_default(),
        }
    }

    /// Whether its writer knew of canonical keys, and so took this call's if it had another.
    pub(super) fn has_canonical_hashes(&self) -> bool {
        self.context.canonical_fingerprint.is_some()
    }

    pub(super) fn has_id_of(&self, call: &ValidatedCall<'_>) -> bool {
        let stored_id = self
            .stored
            .as_ref()
            .and_then(|stored| stored.call_id.as_deref());
        let id = self.context.call_id.as_deref().or(stored_id);
        id.is_some() && id == call.options.id.as_deref()
    }

    pub(super) fn has_arguments_of(&self, call: &ValidatedCall<'_>, key: &Key) -> bool {
        let canonical = &key.canonical().fingerprint;
        if self.fingerprint == key.sent.fingerprint || self.fingerprint == canonical {
            return true;
        }
        if let Some(stored) = &self.context.canonical_fingerprint {
            return stored == canonical;
        }
        // The first release stored no canonical hashes, so we work them out from its arguments.
        // Redacted arguments all look alike, and cannot serve.
        let schema = call.tool.schema();
        let stored = self.stored.as_ref().filter(|_| !schema.has_sensitive());
        let arguments =
            stored.and_then(|stored| schema.canonical_value(stored.arguments.clone().into_owned()));
        arguments.is_some_and(|arguments| fingerprint(&arguments) == *canonical)
    }
}

pub(super) fn other_arguments(call: &ValidatedCall<'_>) -> Failure {
    let text = format!(
        "`{}` was already called under this key, with other arguments",
        call.name()
    );
    Failure::new(ErrorKind::Conflict, text)
}

/// Every call that leaves out its key's arguments has the same key. A replay would tell the model
/// that a second, deliberate payment was made.
pub(super) fn absent_key(call: &ValidatedCall<'_>) -> Failure {
    let names = match &call.tool.options.key {
        KeySource::Arguments(names) => names.join("` or `"),
        KeySource::Call | KeySource::None => String::new(),
    };
    let text = format!(
        "`{}` was not run, because it was already called without `{names}`. If this call is a new \
         one, send it with a `{names}` that no other call has had",
        call.name()
    );
    Failure::new(ErrorKind::Conflict, text)
}
