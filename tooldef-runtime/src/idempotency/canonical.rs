//! Makes a call's canonical key an alias of its record, so that every spelling comes to that record.

use super::Key;
use crate::envelope::Failure;
use crate::execute::ValidatedCall;
use crate::records::{Alias, Lease, StoredResult};
use crate::store::{Record, StoreError};
use crate::util::FOREVER;

/// An alias can expire between the two steps that take it over, but not time after time.
const MAX_TRIES: u32 = 4;

/// Returns `false` if another call has the canonical key, and so this one must not run. `passed`
/// are the aliases that led the call to its lease.
pub(super) async fn take(
    call: &ValidatedCall<'_>,
    key: &Key,
    lease: &mut Lease,
    passed: &[String],
) -> Result<bool, Failure> {
    let records = &call.engine.records;
    let canonical = key.canonical();
    let is_resend = key.is_bare() && lease.key != key.sent.key;
    if canonical.key == lease.key || is_resend {
        return Ok(true);
    }
    for _ in 0..MAX_TRIES {
        // The lease has it before it is written, so that it is removed if the answer is lost.
        let alias = lease.alias.insert(Alias {
            key: canonical.key.clone(),
            owner: lease.owner.clone(),
        });
        let insert = records.insert_alias(alias, &canonical.fingerprint, &lease.key, FOREVER);
        let Some(other) = call.ask_store(insert).await? else {
            return Ok(true);
        };
        let target = StoredResult::alias_target(&other);
        if target.as_ref() != Some(&lease.key) {
            lease.alias = None;
            let leads_here = target.is_some_and(|target| passed.contains(&target));
            return Ok(leads_here);
        }
        // An earlier holder of our key left it. It must now last as long as our record may.
        alias.owner = other.owner;
        let keep = records.keep_alias(alias, &lease.key, FOREVER);
        if call.ask_store(keep).await? {
            return Ok(true);
        }
    }
    let cause = StoreError::new("the canonical key's record kept changing");
    Err(call.store_failure(cause))
}

/// Leads other spellings to a record of the first release, which took no canonical key. The repeat
/// that found it has its answer whether or not this succeeds.
pub(super) async fn add_missing(call: &ValidatedCall<'_>, key: &Key, record: &Record) {
    let canonical = key.canonical();
    if record.key != key.sent.key || record.key == canonical.key {
        return;
    }
    let alias = Alias {
        key: canonical.key.clone(),
        owner: record.owner.clone(),
    };
    let keep = if record.result.is_some() {
        record.time_left
    } else {
        FOREVER
    };
    let records = &call.engine.records;
    let insert = records.insert_alias(&alias, &canonical.fingerprint, &record.key, keep);
    let _ = call.ask_store(insert).await;
}
