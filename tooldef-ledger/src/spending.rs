//! What has been spent from each cap.
//!
//! An account is one record, which adds amounts up in a hundred slots across the window. So its size
//! and cost do not grow with the calls. An amount counts until the end of its slot: up to a
//! hundredth of the window longer than it must, and never shorter.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::store::{Kind, Record, Rows, StoreError, Timestamp, scope_hash};
use crate::util::{FOREVER, Hasher, utc};
use crate::version::{Version, from_json, to_json};

const SLOTS: u32 = 100;

/// The row that holds what a scope, or one `actor` in it, has spent from `cap`.
pub fn account(cap: &str, scope: &str, actor: Option<&str>) -> String {
    Hasher::new("account")
        .text(scope)
        .text(cap)
        .optional(actor)
        .finish()
}

/// An amount that a call would take from a cap.
#[derive(Clone, Debug)]
pub struct Charge {
    /// The cap's name.
    pub cap: String,
    /// Its [`account`] for this call.
    pub account: String,
    /// What the call spends.
    pub amount: u64,
    /// The most that may be spent within any `window`.
    pub limit: u64,
    /// For how long an amount counts.
    pub window: Duration,
    /// Whether a call past the limit goes to a reviewer, and is not denied.
    pub holds: bool,
}

/// A charge that does not fit its cap.
#[derive(Clone, Debug)]
pub struct Shortfall {
    /// The charge.
    pub charge: Charge,
    /// What is left of the limit.
    pub left: u64,
    /// How soon the amount will fit, unless it is more than the limit.
    pub wait: Option<Duration>,
}

impl Shortfall {
    /// How soon the amount will fit, unless it never will.
    pub fn retry_after(&self) -> Option<Duration> {
        if self.charge.window < FOREVER {
            self.wait
        } else {
            None
        }
    }

    /// Why the call is denied, for the model.
    pub fn reason(&self) -> String {
        let Self { charge, left, .. } = self;
        let outlook = match self.retry_after() {
            Some(wait) => {
                let seconds = Duration::from_secs(wait.as_secs() + 1);
                let time = utc(SystemTime::now() + seconds);
                let seconds = humantime::format_duration(seconds);
                format!("There will be enough in {seconds}, at {time}")
            }
            None if charge.amount > charge.limit => {
                format!("That is more than the whole limit of {}", charge.limit)
            }
            None => "There will be no more".to_owned(),
        };
        format!(
            "it needs {} from the cap `{}`, which has {left} left. {outlook}",
            charge.amount, charge.cap
        )
    }
}

/// What is left of one `Cap`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowance {
    name: String,
    limit: u64,
    spent: u64,
}

impl Allowance {
    #[doc(hidden)]
    pub fn new(name: String, limit: u64, spent: u64) -> Self {
        Self { name, limit, spent }
    }

    /// The cap's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The most that may be spent within its window.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// What counts against that now, unknown outcomes included.
    pub fn spent(&self) -> u64 {
        self.spent
    }

    /// What a call may still spend.
    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent)
    }
}

/// An amount that a call has taken, and can give back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Spent {
    pub(crate) account: String,
    /// When it stops counting.
    slot: Timestamp,
    amount: u64,
}

impl Spent {
    /// Whether this still holds the room that `charge` needs.
    pub(crate) fn covers(&self, charge: &Charge, now: Timestamp) -> bool {
        self.account == charge.account && self.amount >= charge.amount && counts(self.slot, now)
    }
}

/// Whether the amounts in the slot that ends at `end` are still within their window.
fn counts(end: Timestamp, now: Timestamp) -> bool {
    end > now
}

#[derive(Default, Serialize, Deserialize)]
struct Account {
    version: Version,
    /// When each sum stops counting, the earliest first.
    slots: Vec<(Timestamp, u64)>,
}

impl Account {
    fn read(rows: &Rows, row: &str) -> Result<Self, StoreError> {
        let Some(record) = rows.get(row) else {
            return Ok(Self::default());
        };
        let mut account: Self = from_json(&record.data)?;
        account.slots.retain(|&(end, _)| counts(end, rows.now()));
        Ok(account)
    }

    fn write(mut self, rows: &mut Rows, row: &str, scope: String) {
        self.slots.retain(|&(_, amount)| amount > 0);
        let Some(&(until, _)) = self.slots.last() else {
            return rows.set(row, None);
        };
        let mut record = Record::new(Kind::Expiring, until);
        record.scope = scope;
        record.data = to_json(&self);
        rows.set(row, Some(record));
    }

    fn total(&self) -> u128 {
        self.slots
            .iter()
            .map(|&(_, amount)| u128::from(amount))
            .sum()
    }
}

/// What counts against the account in `row`.
pub(crate) fn total(rows: &Rows, row: &str) -> Result<u64, StoreError> {
    Ok(u64::try_from(Account::read(rows, row)?.total()).unwrap_or(u64::MAX))
}

/// How `charge` falls short of its cap, if it does.
pub(crate) fn shortfall(rows: &Rows, charge: &Charge) -> Result<Option<Shortfall>, StoreError> {
    let account = Account::read(rows, &charge.account)?;
    let mut total = account.total();
    let left = charge
        .limit
        .saturating_sub(u64::try_from(total).unwrap_or(u64::MAX));
    if charge.amount <= left {
        return Ok(None);
    }
    let mut wait = None;
    for &(end, amount) in &account.slots {
        total -= u128::from(amount);
        if total + u128::from(charge.amount) <= u128::from(charge.limit) {
            wait = Some(end.since(rows.now()));
            break;
        }
    }
    let charge = charge.clone();
    Ok(Some(Shortfall { charge, left, wait }))
}

/// Adds `charge` to its account, whether or not it fits.
pub(crate) fn take(rows: &mut Rows, scope: &str, charge: &Charge) -> Result<Spent, StoreError> {
    let width = (Timestamp::default() + charge.window / SLOTS)
        .as_micros()
        .max(1);
    let end = (rows.now() + charge.window).as_micros();
    let slot = Timestamp::from_micros((end / width).saturating_add(1).saturating_mul(width));
    let mut account = Account::read(rows, &charge.account)?;
    match account.slots.binary_search_by_key(&slot, |&(end, _)| end) {
        Ok(index) => {
            let sum = &mut account.slots[index].1;
            *sum = sum.saturating_add(charge.amount);
        }
        Err(index) => account.slots.insert(index, (slot, charge.amount)),
    }
    account.write(rows, &charge.account, scope_hash(scope));
    Ok(Spent {
        account: charge.account.clone(),
        slot,
        amount: charge.amount,
    })
}

pub(crate) fn give_back(rows: &mut Rows, spent: &Spent) -> Result<(), StoreError> {
    let Some(scope) = rows.get(&spent.account).map(|record| record.scope.clone()) else {
        return Ok(());
    };
    let mut account = Account::read(rows, &spent.account)?;
    for (end, sum) in &mut account.slots {
        if *end == spent.slot {
            *sum = sum.saturating_sub(spent.amount);
        }
    }
    account.write(rows, &spent.account, scope);
    Ok(())
}
