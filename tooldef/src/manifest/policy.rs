//! Grades the changes to a tool's name and policy.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::Severity::{self, Breaking, Compatible, Unsafe};
use super::entry::Key;
use super::{Entry, Report};

pub(super) const RUNS_AGAIN: &str = "so a call that has already run can run again";

const HOUR_MS: u64 = 60 * 60 * 1000;

pub(super) fn removed(report: &mut Report<'_>, old: &Entry) {
    if old.is_keyed() {
        let clause = format!(
            "it was removed or renamed, and no new tool has its named key. Under another key its records \
             are not found, {RUNS_AGAIN}"
        );
        report.add(Unsafe, clause);
    } else {
        report.add(
            Breaking,
            "it was removed or renamed, so its calls are refused",
        );
    }
}

/// Grades a change of the tool's name or of its key.
pub(super) fn compare_identity(
    report: &mut Report<'_>,
    (old_name, old): (&str, &Entry),
    (new_name, new): (&str, &Entry),
) {
    if old_name != new_name {
        let clause = format!(
            "it was renamed from `{old_name}`. Its keys carry on, but its open approvals do not, and a \
             call by that name does not reach it"
        );
        report.add(Breaking, clause);
    }
    let is_upgrade = matches!(old.idempotency_key, Some(Key::Arguments(_)));
    if old_name == new_name && old.prefix != new.prefix && !is_upgrade {
        let clause = format!(
            "its key's prefix went from {:?} to {:?}",
            old.prefix, new.prefix
        );
        report.add(Compatible, clause);
    }
    let (severity, clause) = match (&old.idempotency_key, &new.idempotency_key) {
        _ if old.leaves_keys_to(old_name, (new_name, new)) => return,
        (None, None) | (Some(Key::Bare), Some(Key::Bare)) => match &old.former_name {
            Some(name) if old.is_keyed() && old.former_name != new.former_name => (
                Unsafe,
                format!("its records under the name `{name}` are not found, {RUNS_AGAIN}"),
            ),
            _ => return,
        },
        (Some(old), None) => (Unsafe, format!("{} was removed, {RUNS_AGAIN}", option(old))),
        (Some(old), Some(new)) => (
            Unsafe,
            format!("{} became {}, {RUNS_AGAIN}", option(old), option(new)),
        ),
        (None, Some(Key::Bare)) => {
            let consequence = "so the same call runs only once in a conversation";
            (
                Compatible,
                format!("`idempotency_key` was added, {consequence}"),
            )
        }
        // The named key replaces the host's, so the records under the host's keys are not found.
        (None, Some(key)) if old.is_keyed() => (
            Unsafe,
            format!("{} replaces the host's key, {RUNS_AGAIN}", option(key)),
        ),
        (None, Some(key)) => {
            let consequence = "so a second call with the same key is replayed or refused";
            (
                Breaking,
                format!("{} was added, {consequence}", option(key)),
            )
        }
    };
    report.add(severity, clause);
}

pub(super) fn compare(report: &mut Report<'_>, old: &Entry, new: &Entry) {
    compare_keys(report, old, new);
    compare_repeats(report, old, new);
    compare_guards(report, old, new);
    if old.timeout_ms != new.timeout_ms {
        let is_shorter = new.timeout_ms.unwrap_or(u64::MAX) < old.timeout_ms.unwrap_or(u64::MAX);
        let clause = time_change("its timeout", old.timeout_ms, new.timeout_ms);
        if is_shorter {
            report.add(Breaking, clause + ", so a slow call may now time out");
        } else {
            report.add(Compatible, clause);
        }
    }
    let settings = [
        ("retries", json!(old.retries), json!(new.retries)),
        (
            "retry_on_timeout",
            json!(old.retry_on_timeout),
            json!(new.retry_on_timeout),
        ),
        (
            "concurrency",
            json!(old.concurrency),
            json!(new.concurrency),
        ),
        ("deferred", json!(old.deferred), json!(new.deferred)),
        ("tags", json!(old.tags), json!(new.tags)),
        ("title", json!(old.title), json!(new.title)),
    ];
    for (name, old, new) in settings {
        if old != new {
            report.add(Compatible, format!("`{name}` went from {old} to {new}"));
        }
    }
    if old.description != new.description {
        report.add(
            Compatible,
            "it has another description, so a model may use it differently",
        );
    }
    if old.examples != new.examples {
        report.add(
            Compatible,
            "it has other examples, so a model may call it differently",
        );
    }
}

fn compare_keys(report: &mut Report<'_>, old: &Entry, new: &Entry) {
    let per_actor = if old.is_keyed() {
        (Unsafe, RUNS_AGAIN)
    } else {
        (Breaking, "so a call without an actor is refused")
    };
    let flags = (old.key_per_actor, new.key_per_actor);
    switch(
        report,
        "key_per_actor",
        flags,
        per_actor,
        (Unsafe, RUNS_AGAIN),
    );
    if old.resend_within_ms != new.resend_within_ms {
        let [before, now] = [old, new].map(|entry| entry.resend_within_ms.unwrap_or(HOUR_MS));
        let clause = time_change("`resend_within`", Some(before), Some(now));
        if now > before {
            report.add(
                Unsafe,
                clause + ", so a call may be resent after the service has forgotten its key",
            );
        } else {
            report.add(Compatible, clause);
        }
    }
    let keys_expire = !new.has_named_key();
    if let (Some(old), Some(new)) = (old.retention_ms, new.retention_ms)
        && old != new
    {
        let clause = time_change("its keys' retention", Some(old), Some(new));
        if new < old && keys_expire {
            report.add(Unsafe, clause + ", so a late repeat can run again");
        } else {
            report.add(Compatible, clause);
        }
    }
}

fn compare_repeats(report: &mut Report<'_>, old: &Entry, new: &Entry) {
    let repeatable = if old.read_only || old.idempotent {
        (Compatible, "and it was safe to repeat already")
    } else {
        (Unsafe, "so a write may now be retried, and run twice")
    };
    switch(
        report,
        "read_only",
        (old.read_only, new.read_only),
        (
            Unsafe,
            "so what was a write is now retried, ignores keys and passes for harmless",
        ),
        (
            Breaking,
            "so a session that allows only reading no longer has it",
        ),
    );
    switch(
        report,
        "idempotent",
        (old.idempotent, new.idempotent),
        repeatable,
        (Compatible, "which repeats nothing more"),
    );
    switch(
        report,
        "#[idempotency_key]",
        (old.forwards_key, new.forwards_key),
        repeatable,
        (
            Unsafe,
            "so the service downstream can no longer tell a repeat",
        ),
    );
}

fn compare_guards(report: &mut Report<'_>, old: &Entry, new: &Entry) {
    switch(
        report,
        "approval",
        (old.approval, new.approval),
        (Breaking, "so a call now waits for a person"),
        (Unsafe, "so it now runs unasked"),
    );
    switch(
        report,
        "destructive",
        (old.destructive, new.destructive),
        (Compatible, "so a host may now ask before it runs"),
        (Unsafe, "so a host that asked first may now run it unasked"),
    );
    switch(
        report,
        "#[plan]",
        (old.plan, new.plan),
        (Breaking, "so a call that ran may now be rejected or held"),
        (Unsafe, "so a call that was rejected or held may now run"),
    );
    switch(
        report,
        "#[transaction]",
        (old.transaction, new.transaction),
        (Compatible, "so a call that fails is rolled back"),
        (
            Unsafe,
            "so a call that fails may now leave half of its writes",
        ),
    );
    for cap in BTreeSet::from_iter(old.spends.iter().chain(&new.spends)) {
        switch(
            report,
            &format!("spends({cap})"),
            (old.spends.contains(cap), new.spends.contains(cap)),
            (Breaking, "so a call that ran may now be denied"),
            (Unsafe, "so that cap no longer bounds it"),
        );
    }
    let clause = format!(
        "its authorisers went from {} to {}",
        old.authorisers, new.authorisers
    );
    if new.authorisers < old.authorisers {
        report.add(Unsafe, clause + ", so a call that was denied may now run");
    } else if new.authorisers > old.authorisers {
        report.add(Breaking, clause + ", so a call that ran may now be denied");
    }
}

/// Reports an option that was turned on or off.
fn switch(
    report: &mut Report<'_>,
    option: &str,
    old_and_new: (bool, bool),
    added: (Severity, &str),
    removed: (Severity, &str),
) {
    let (verb, (severity, consequence)) = match old_and_new {
        (false, true) => ("added", added),
        (true, false) => ("removed", removed),
        _ => return,
    };
    report.add(severity, format!("`{option}` was {verb}, {consequence}"));
}

fn option(key: &Key) -> String {
    match key {
        Key::Bare => "`idempotency_key`".into(),
        Key::Named(template) => format!("`idempotency_key = {template:?}`"),
        Key::Arguments(names) => format!("`idempotency_key({})`", names.join(", ")),
    }
}

fn time_change(subject: &str, old_ms: Option<u64>, new_ms: Option<u64>) -> String {
    format!("{subject} went from {} to {}", time(old_ms), time(new_ms))
}

fn time(millis: Option<u64>) -> String {
    match millis {
        Some(millis) => format!("{:?}", Duration::from_millis(millis)),
        None => "none".into(),
    }
}
