//! All that is known of format version 1.
//!
//! Its keys were hashes of the tool's name and of the arguments as they were spelt, and a finished
//! row had lost its arguments. So the rows cannot be rehashed. Instead, a call in a migrated store
//! also looks where version 1 would have put it, and moves what it finds to its own row.
//!
//! | Version 1's row | Its result | Its owner |
//! |---|---|---|
//! | a call | none, or an `envelope` | the run |
//! | an alias, for another spelling or a resend | `repeats`, the row that it stands for | |
//! | a resend marker, for a bare key left in doubt | nothing but the version, or `ended` | the call's row |
//! | an open approval | nothing but the version | its token |

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::approval::Approval;
use crate::claim::{Actor, Claim, Run, State};
use crate::entry::ApprovalKey;
use crate::key::{Lifetime, fingerprint};
use crate::store::{Kind, Record, Rows, StoreError, Timestamp, scope_hash};
use crate::util::{FOREVER, Hasher};
use crate::version::{Version, from_json, to_json};
use crate::{Call, Conflict, Holds, Key, KeyOrigin, KeyParts, Ledger, Refusal, Template};

/// Version 1 kept up to 256 markers for one call, and followed up to 16 aliases from each.
const MAX_READS: usize = 256 + 16;

/// The columns that version 2 no longer has, as a migrated record's data.
#[derive(Serialize, Deserialize)]
struct Columns {
    version: u64,
    owner: String,
    fingerprint: String,
    call: Option<Box<RawValue>>,
    /// Copied from the result, which does not last.
    canonical_fingerprint: Option<String>,
}

/// What version 1's `call` has beside the fields of a [`Call`].
#[derive(Default, Deserialize)]
#[serde(default)]
struct CallDetails {
    version: u64,
    scope: String,
    started_at_ms: u64,
    approver: Option<String>,
    canonical: Option<CanonicalHashes>,
}

#[derive(Deserialize)]
struct CanonicalHashes {
    fingerprint: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredResult {
    envelope: Option<Verdict>,
    repeats: Option<String>,
    canonical_fingerprint: Option<String>,
}

#[derive(Deserialize)]
struct Verdict {
    ok: bool,
}

/// What an unknown outcome leaves in its old row when it moves. That row is part of its id, and an
/// operator may have listed it before a repeat came.
#[derive(Serialize, Deserialize)]
struct Trail {
    version: Version,
    moved_to: String,
}

/// The row to which the unknown outcome in `row` has moved, if it has.
pub(crate) fn moved_to(rows: &Rows, row: &str) -> Option<String> {
    let trail: Trail = from_json(&rows.get(row)?.data).ok()?;
    Some(trail.moved_to)
}

fn unmoved<'a>(rows: &'a Rows, row: &str) -> Option<&'a Record> {
    match moved_to(rows, row) {
        Some(_) => None,
        None => rows.get(row),
    }
}

impl Record {
    /// Converts a row of format version 1, for a store's migration. The row keeps its key.
    pub fn from_version_1(
        owner: &str,
        fingerprint: &str,
        call: &str,
        result: Option<String>,
        until: Timestamp,
    ) -> Self {
        let details: CallDetails = from_json(call).unwrap_or_default();
        let stored = result
            .as_deref()
            .map(|json| from_json::<StoredResult>(json).unwrap_or_default());
        let mut record = match &stored {
            None => Self::new(Kind::Unfinished, until),
            Some(stored) => match (&stored.envelope, &stored.repeats) {
                (Some(Verdict { ok: true }), _) => Self::new(Kind::Lasting, until),
                (None, None) => Self::new(Kind::Expiring, until),
                // Without its result, an alias would lead nowhere and a failure would read as done.
                _ => Self::new(Kind::Lasting, until + FOREVER),
            },
        };
        let canonical = details.canonical.map(|hashes| hashes.fingerprint);
        record.data = to_json(&Columns {
            version: 1,
            owner: owner.to_owned(),
            fingerprint: fingerprint.to_owned(),
            call: from_json(call).ok(),
            canonical_fingerprint: stored
                .and_then(|stored| stored.canonical_fingerprint)
                .or(canonical),
        });
        record.scope = scope_hash(&details.scope);
        record.since = Timestamp::default() + Duration::from_millis(details.started_at_ms);
        record.result = result;
        record
    }
}

pub(crate) fn is_version_1(record: &Record) -> bool {
    record.data.starts_with(r#"{"version":1,"#)
}

/// A migrated call as a claim. Its fingerprint is still that of version 1.
pub(crate) fn read_claim(row: &str, record: &Record) -> Result<Claim, StoreError> {
    let columns: Columns = from_json(&record.data)?;
    let mut claim = Claim {
        version: Version::CURRENT,
        owner: columns.owner,
        state: State::Done,
        lifetime: Lifetime::Lasting,
        generation: 0,
        tool: String::new(),
        actor: Actor::Unrecorded,
        fingerprint: columns.fingerprint,
        digests: BTreeMap::new(),
        run: None,
    };
    if record.kind != Kind::Unfinished {
        return Ok(claim);
    }
    let json = columns.call.as_deref().map_or("", RawValue::get);
    let details: CallDetails = from_json(json)?;
    if details.version != 1 {
        return Err(StoreError::new("a call is of an unknown format version"));
    }
    let call: Call = from_json(json)?;
    if call.actor.is_some() {
        claim.actor = Actor::Is(call.actor.clone());
    }
    claim.state = State::Running;
    claim.run = Some(Run {
        call,
        forwarded: forwarded(row, &claim.fingerprint),
        plan: None,
        approver: details.approver,
        error: None,
        spent: Vec::new(),
    });
    // An operator's resolution keeps only one fingerprint, and every spelling has this one.
    if let Some(canonical) = columns.canonical_fingerprint {
        claim.fingerprint = canonical;
    }
    Ok(claim)
}

/// Where version 1 would have recorded a call, and with which fingerprints.
#[derive(Debug)]
pub(crate) struct FormerKeys {
    rows: Vec<String>,
    /// The first slots of resend markers.
    markers: Vec<String>,
    fingerprints: Vec<String>,
}

impl FormerKeys {
    pub(crate) fn new(call: &Call, parts: &KeyParts<'_>, spelt: &Value) -> Self {
        let mut keys = Self {
            rows: Vec::new(),
            markers: Vec::new(),
            fingerprints: Vec::new(),
        };
        for arguments in [spelt, parts.canonical] {
            let fingerprint = fingerprint(arguments);
            if keys.fingerprints.contains(&fingerprint) {
                continue;
            }
            let names = Names {
                call,
                parts,
                name: &call.tool,
            };
            match parts.origin {
                KeyOrigin::Named { template, prefix } => {
                    for name in former_names(&call.tool, Some((template, prefix))) {
                        keys.rows.push(
                            Names {
                                name: &name,
                                ..names
                            }
                            .named(template, arguments),
                        );
                    }
                }
                KeyOrigin::Host(key) => keys.rows.push(names.host(key)),
                KeyOrigin::Bare => {
                    keys.rows.extend(names.bare(&fingerprint));
                    let marker = names
                        .start("doubt")
                        .text(&call.session_id)
                        .text(&fingerprint);
                    keys.markers.push(names.finish(marker));
                }
                KeyOrigin::Unique => {}
            }
            keys.fingerprints.push(fingerprint);
        }
        keys
    }
}

/// The names under which version 1 may have known a tool: its own, and its template's. `key` is
/// that template and the tool's prefix.
pub fn former_names(tool: &str, key: Option<(&Template, &str)>) -> Vec<String> {
    let mut names = vec![tool.to_owned()];
    if let Some((template, prefix)) = key {
        for name in [
            format!("{prefix}{}", template.name()),
            template.name().to_owned(),
        ] {
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

/// Version 1's hashes for a tool of this `name`.
#[derive(Clone, Copy)]
struct Names<'a> {
    call: &'a Call,
    parts: &'a KeyParts<'a>,
    name: &'a str,
}

impl Names<'_> {
    fn start(&self, purpose: &str) -> Hasher {
        Hasher::new(purpose).text(&self.call.scope).text(self.name)
    }

    fn finish(&self, hash: Hasher) -> String {
        if self.parts.is_per_actor {
            hash.optional(self.call.actor.as_deref()).finish()
        } else {
            hash.finish()
        }
    }

    fn named(&self, template: &Template, arguments: &Value) -> String {
        let names = template.arguments().iter();
        let values = names.map(|name| (name.clone(), arguments[name].clone()));
        self.finish(self.start("named key").json(&values.collect()))
    }

    fn host(&self, key: &str) -> String {
        self.finish(self.start("host key").text(key))
    }

    fn bare(&self, fingerprint: &str) -> Option<String> {
        let hash = self
            .start("call key")
            .text(&self.call.session_id)
            .text(fingerprint);
        Some(self.finish(hash.text(self.call.call_id.as_deref()?)))
    }
}

fn forwarded(row: &str, fingerprint: &str) -> String {
    Hasher::new("forwarded key")
        .text(row)
        .text(fingerprint)
        .finish()
}

/// The key to send downstream. Users keep these in their own tables, so a call that version 1 could
/// make forwards what it did then. That is why a registry's prefix is in it.
pub(crate) fn forwarded_key(
    call: &Call,
    parts: &KeyParts<'_>,
    row: &str,
    fingerprint: &str,
) -> String {
    let names = Names {
        call,
        parts,
        name: &call.tool,
    };
    let former_row = match parts.origin {
        KeyOrigin::Named { template, prefix } if template.is_plain() => {
            let mut name = format!("{prefix}{}", template.name());
            // A former name that was given to the builder had its prefix in it.
            if name != call.tool && template.name().starts_with(prefix) {
                name = template.name().to_owned();
            }
            Names {
                name: &name,
                ..names
            }
            .named(template, parts.canonical)
        }
        KeyOrigin::Host(key) => names.host(key),
        _ => row.to_owned(),
    };
    forwarded(&former_row, fingerprint)
}

/// The row in which version 1 recorded the call that has `key`, if it did.
pub(crate) async fn find_claim(ledger: &Ledger, key: &Key) -> Result<Option<String>, StoreError> {
    let Some(former) = &key.former else {
        return Ok(None);
    };
    let mut candidates = former.rows.clone();
    let mut markers: Vec<_> = former
        .markers
        .iter()
        .map(|first| (first, first.clone()))
        .collect();
    for slot in 1..=MAX_READS {
        let mut keys = candidates.clone();
        keys.extend(markers.iter().map(|(_, row)| row.clone()));
        if keys.is_empty() {
            break;
        }
        let rows = ledger.read(&keys).await?;
        let mut next = Vec::new();
        for row in candidates {
            let Some(record) = unmoved(&rows, &row) else {
                continue;
            };
            let result = record
                .result
                .as_deref()
                .map(from_json::<StoredResult>)
                .transpose()?;
            let has_expired = record.kind == Kind::Lasting && record.until <= rows.now();
            match result.and_then(|result| result.repeats) {
                Some(target) => next.push(target),
                None if has_expired && key.lifetime != Lifetime::Lasting => {}
                None => return Ok(Some(row)),
            }
        }
        for (first, row) in std::mem::take(&mut markers) {
            if let Some(marker) = rows.get(&row) {
                next.push(from_json::<Columns>(&marker.data)?.owner);
                let slot = Hasher::new("doubt slot").text(first).json(&slot.into());
                markers.push((first, slot.finish()));
            }
        }
        candidates = next;
    }
    Ok(None)
}

/// Moves the claim in `former_row` to the row of `key`, where no renaming can lose it.
pub(crate) fn adopt_claim(
    rows: &mut Rows,
    former_row: &str,
    call: &Call,
    key: &Key,
) -> Result<(), Refusal> {
    let (Some(record), None, Some(former)) =
        (unmoved(rows, former_row), rows.get(&key.row), &key.former)
    else {
        return Ok(());
    };
    let mut record = record.clone();
    let mut claim = Claim::read(former_row, &record)?;
    let mut fingerprints = vec![claim.fingerprint.clone()];
    if is_version_1(&record) {
        let columns: Columns = from_json(&record.data)?;
        fingerprints.push(columns.fingerprint);
        fingerprints.extend(columns.canonical_fingerprint);
    }
    if !fingerprints
        .iter()
        .any(|stored| former.fingerprints.contains(stored))
    {
        return Err(Refusal::Conflict(Conflict::UnrecordedArguments));
    }
    claim.lifetime = key.lifetime;
    claim.tool.clone_from(&call.tool);
    claim.fingerprint.clone_from(&key.fingerprint);
    claim.digests.clone_from(&key.digests);
    if record.kind == Kind::Lasting && key.lifetime != Lifetime::Lasting {
        record.kind = Kind::Expiring;
    }
    record.scope = scope_hash(&call.scope);
    record.data = to_json(&claim);
    rows.set(&key.row, Some(record));
    let mut trail = None;
    if claim.is_open() {
        let mut record = Record::new(Kind::Expiring, rows.now() + FOREVER);
        record.data = to_json(&Trail {
            version: Version::CURRENT,
            moved_to: key.row.clone(),
        });
        trail = Some(record);
    }
    rows.set(former_row, trail);
    Ok(())
}

/// An approval that version 1 opened. Its record says only that it is open.
#[derive(Clone, Debug)]
pub struct FormerApproval {
    /// The binding in its pending call, which is also its row.
    pub row: String,
    /// The reasons that its pending call showed.
    pub reasons: Vec<String>,
}

impl FormerApproval {
    /// Moves it to the row of `key`, if it is still open under `ticket`.
    pub(crate) fn adopt(
        &self,
        rows: &mut Rows,
        key: &ApprovalKey,
        call: &Call,
        ticket: &str,
    ) -> Result<(), StoreError> {
        // The call may since have been held anew, and then the desk's answer to it stands.
        let is_answered = Approval::read(rows, &key.row)?.is_some_and(|newer| newer.is_answered());
        if let Some(record) = rows.get(&self.row)
            && !is_answered
            && is_version_1(record)
            && from_json::<Columns>(&record.data)?.owner == ticket
        {
            let mut holds = Holds::default();
            holds.reasons.clone_from(&self.reasons);
            let mut approval = Approval::new(call, key, ticket.to_owned(), holds, record.until);
            approval.since = rows.now();
            approval.write(rows, &key.row);
            rows.set(&self.row, None);
        }
        Ok(())
    }
}

/// Whether version 1 gave `binding` to `call`, with these `arguments` as they were spelt. `key` is
/// the tool's template and prefix.
pub fn is_former_binding(
    binding: &str,
    ticket: &str,
    call: &Call,
    key: Option<(&Template, &str)>,
    arguments: &Value,
) -> bool {
    let id = call.call_id.as_deref();
    former_names(&call.tool, key).iter().any(|name| {
        let hash = Hasher::new("approval")
            .text(&call.scope)
            .text(&call.session_id)
            .text(name)
            .optional(id)
            .optional(id.is_none().then_some(ticket))
            .optional(call.idempotency_key.as_deref());
        hash.json(arguments).finish() == binding
    })
}
