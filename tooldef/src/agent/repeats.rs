//! Notices a model that keeps sending a call that keeps failing.

use std::collections::{HashMap, HashSet};

use crate::Envelope;
use crate::provider::{Call, reader};

/// In how many rounds each call has failed.
#[derive(Default)]
pub(super) struct Repeats(HashMap<(String, String), u32>);

impl Repeats {
    /// Counts one round, and returns the call that has failed most often, with its count.
    ///
    /// After a write, an earlier call may fare differently, so `has_written` forgets every call
    /// that did not fail again.
    pub(super) fn count<'a>(
        &mut self,
        answered: impl Iterator<Item = (&'a Call, &'a Envelope)>,
        has_written: bool,
    ) -> Option<(u32, &'a Call, &'a Envelope)> {
        let mut failed = HashSet::new();
        let mut worst = None;
        for (call, envelope) in answered {
            let key = key(call);
            if envelope.is_ok() {
                self.0.remove(&key);
            } else if failed.insert(key.clone()) {
                let count = self.0.entry(key).or_default();
                *count += 1;
                if worst.is_none_or(|(most, _, _)| *count > most) {
                    worst = Some((*count, call, envelope));
                }
            }
        }
        if has_written {
            self.0.retain(|key, _| failed.contains(key));
        }
        worst
    }
}

/// Spacing and the order of keys do not make another call.
fn key(call: &Call) -> (String, String) {
    let arguments = match reader::object(call.arguments()) {
        Some(mut arguments) => {
            arguments.sort_all_objects();
            arguments.to_string()
        }
        None => call.arguments().trim().to_owned(),
    };
    (call.name().to_owned(), arguments)
}
