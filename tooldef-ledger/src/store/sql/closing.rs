//! Records results in PostgreSQL without reading their rows first. An owner knows the claim that
//! it wrote, and any change by somebody else shows in the claim's text.

use super::{Statement, Tables};
use crate::store::{Record, Update};

/// The record that replaces a claim, provided that nobody has changed the claim.
pub(in crate::store) struct Closing<'a> {
    key: &'a str,
    open: &'a Record,
    closed: Record,
}

impl<'a> Closing<'a> {
    pub(super) fn new(update: &'a Update) -> Option<Self> {
        let claim = update.open_claim.as_deref()?;
        let (key, open) = claim.iter().next()?;
        let mut rows = claim.clone();
        update.apply(&mut rows);
        let (_, closed) = rows.into_changes().next()?;
        Some(Self {
            key,
            open,
            closed: closed?,
        })
    }
}

impl Tables {
    /// Closes those claims that are still as their owners wrote them, and gives a row for each.
    /// The records were decided without a look at the clock, so the server dates them.
    pub(in crate::store) fn close<'a>(&self, closings: &'a [Closing<'a>]) -> Statement<'a> {
        let mut parameters = Vec::new();
        let mut values = Vec::new();
        for Closing { key, open, closed } in closings {
            let open = self.text(&open.data, &mut parameters);
            let data = self.text(&closed.data, &mut parameters);
            let result = self.optional_text(closed.result.as_deref(), &mut parameters);
            let retention = closed.until.since(closed.since).as_micros();
            values.push(format!(
                "({}, {open}, '{}', {data}, {result}, {retention})",
                self.literal(key),
                closed.kind.as_str(),
            ));
        }
        let now = self.now();
        let sql = format!(
            "UPDATE {} AS claim SET kind = closed.kind, data = closed.data, result = closed.result, \
             since_us = {now}, until_us = {now} + closed.retention \
             FROM (VALUES {}) AS closed (key, open_data, kind, data, result, retention) \
             WHERE claim.key = closed.key AND claim.data = closed.open_data RETURNING 1",
            self.records,
            values.join(", ")
        );
        Statement { sql, parameters }
    }
}
