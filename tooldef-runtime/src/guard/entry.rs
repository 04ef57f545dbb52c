//! Describes a call to the ledger.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;
use serde_json::value::to_raw_value;
use tooldef_ledger::{Call, Entry, Key, KeyOrigin, KeyParts, Repeat};
use tooldef_schema::Secrets;

use crate::engine::Settings;
use crate::execute::ValidatedCall;
use crate::tool::{KeySource, Tool};
use crate::types::{CallOptions, ErasedSession, IdOrigin};

/// Services forget keys after as little as a few hours, and then take a resend for a new payment.
const RESEND_WITHIN: Duration = Duration::from_secs(60 * 60);

/// Which key a call has. It is the first that applies: the tool's named key, the host's, the tool's
/// bare key, and a unique one for a call that only spends or commits.
pub(crate) fn key_origin<'a>(tool: &'a Tool, options: &'a CallOptions) -> Option<KeyOrigin<'a>> {
    let declared = &tool.options;
    let prefix = &declared.prefix;
    match (declared.key.template(), &options.key) {
        (Some(template), _) => Some(KeyOrigin::Named { template, prefix }),
        (None, Some(key)) if !declared.read_only => Some(KeyOrigin::Host(key)),
        _ if declared.key == KeySource::Bare => Some(KeyOrigin::Bare),
        _ if declared.transaction.is_some() || !tool.amounts.is_empty() => Some(KeyOrigin::Unique),
        _ => None,
    }
}

/// What the host must change before a call with `key` can run safely, if anything.
pub(crate) fn missing_setup(
    settings: &Settings,
    tool: &Tool,
    key: Option<KeyOrigin<'_>>,
    session: &ErasedSession,
) -> Option<String> {
    const SCOPE: &str = "name the tenant with `Session::with_scope`";
    let (has, advice) = match key? {
        KeyOrigin::Host(_) if !settings.has_chosen_store => (
            "a key from the host",
            "give the dispatcher a store with `DispatcherBuilder::store`",
        ),
        KeyOrigin::Host(_) if session.scope.is_none() => ("a key from the host", SCOPE),
        KeyOrigin::Named { .. } if session.scope.is_none() => ("a named key", SCOPE),
        KeyOrigin::Bare if session.id_origin == IdOrigin::Random => (
            "a bare key",
            "name the conversation with `Session::with_id`",
        ),
        _ if !tool.amounts.is_empty() && session.scope.is_none() => ("a cap", SCOPE),
        _ => return None,
    };
    Some(format!(
        "a call of `{}` has {has}, which needs to know where it holds: {advice}",
        tool.name()
    ))
}

/// `arguments` as people may see them.
pub(super) fn redacted<'a>(call: &ValidatedCall<'_>, arguments: &'a Value) -> Cow<'a, Value> {
    let schema = call.tool.schema();
    if schema.has_sensitive() {
        Cow::Owned(schema.redact(arguments))
    } else {
        Cow::Borrowed(arguments)
    }
}

/// The call's sensitive values, if its tool has any.
pub(super) fn secrets(call: &ValidatedCall<'_>) -> Option<Secrets> {
    if !call.tool.schema().has_sensitive() {
        return None;
    }
    Some(Secrets::new(call.values(), &redacted(call, call.values())))
}

/// Who makes `call`, without its arguments.
pub(super) fn caller(session: &ErasedSession, tool: &str, options: &CallOptions) -> Call {
    Call {
        tool: tool.to_owned(),
        scope: session.scope().to_owned(),
        session_id: session.id.clone(),
        call_id: options.id.clone(),
        idempotency_key: options.key.clone(),
        actor: session.actor.clone(),
        arguments: Box::default(),
        is_redacted: false,
    }
}

/// The entry of `call`, with a row for an approval if it `may_be_held`.
pub(crate) fn entry(call: &ValidatedCall<'_>, may_be_held: bool) -> Entry {
    let definition = &call.tool.definition;
    let options = &call.tool.options;
    let canonical = call.arguments.canonical(definition);
    let mut recorded = caller(&call.session, call.name(), &call.options);
    let schema = call.tool.schema();
    if schema.is_literal() && !schema.has_sensitive() {
        recorded.arguments = call.arguments.document.to_json();
    } else {
        let shown = redacted(call, call.values());
        recorded.arguments = to_raw_value(&shown).unwrap_or_default();
        recorded.is_redacted = matches!(&shown, Cow::Owned(shown) if shown != call.values());
    }
    let key = key_origin(&call.tool, &call.options).map(|origin| {
        let repeat = if options.idempotent {
            Repeat::Always
        } else if options.forwards_key {
            Repeat::Within(options.resend_within.unwrap_or(RESEND_WITHIN))
        } else {
            Repeat::Never
        };
        let has_old_records = call.engine.ledger.store().has_version_1_records();
        let spelt = has_old_records.then(|| schema.with_defaults(&call.arguments.document));
        let parts = KeyParts {
            origin,
            is_per_actor: options.key_per_actor,
            repeat,
            canonical,
            redacted: &redacted(call, canonical),
            spelt: spelt.as_ref(),
        };
        Key::new(&recorded, &parts)
    });
    let entry = Entry::new(recorded, key);
    if !may_be_held {
        return entry;
    }
    entry.with_approval(
        canonical,
        call.values(),
        call.options.approval_row.as_deref(),
    )
}
