//! A record of a dispatcher's tools, and what it would do to change from one record to another.
//!
//! ```
//! use std::sync::Arc;
//! use tooldef::manifest::{Manifest, Severity};
//! use tooldef::store::MemoryStore;
//! use tooldef::{Dispatcher, tool, tools};
//!
//! /// Refund an order.
//! #[tool(name = "refund", idempotency_key = "refund:{order}")]
//! async fn keyed(order: u32) {}
//!
//! /// Refund an order.
//! #[tool(name = "refund")]
//! async fn unkeyed(order: u32) {}
//!
//! let store = Arc::new(MemoryStore::new());
//! let old = Manifest::of(&Dispatcher::<()>::builder(tools![keyed]).store(store).build()?);
//! let new = Manifest::of(&Dispatcher::<()>::builder(tools![unkeyed]).build()?);
//! assert_eq!(old.compare(&new)[0].severity(), Severity::Unsafe);
//! # Ok::<(), tooldef::BuildError>(())
//! ```
//!
//! `testing::assert_manifest` does this with a file in your repository.

mod annotations;
mod branches;
mod cases;
mod change;
mod demand;
mod entry;
mod file;
mod inclusion;
mod pin;
mod policy;
mod scalars;
mod schema;
mod signature;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tooldef_runtime::__private::policies;

pub use change::{Change, Severity};
pub use file::ManifestError;

use crate::Dispatcher;
use change::Report;
use entry::Entry;

/// Every tool of a dispatcher, with its schemas and its policy.
///
/// It displays as the text of a manifest file, and [parses](str::parse) from one. That is JSON
/// with a format version, in which the same tools always give the same text.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    tools: BTreeMap<String, Entry>,
}

impl Manifest {
    /// The tools of `dispatcher`, those that are deferred or that a session hides included.
    #[must_use]
    pub fn of<S>(dispatcher: &Dispatcher<S>) -> Self {
        let mut tools = BTreeMap::new();
        for policy in policies(dispatcher) {
            tools.insert(policy.definition.name().into(), Entry::of(&policy));
        }
        Self { tools }
    }

    /// What changes if `new` replaces this one, the gravest first. Only equal manifests have no
    /// changes.
    #[must_use]
    pub fn compare(&self, new: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut added = BTreeMap::from_iter(&new.tools);
        let mut orphans = Vec::new();
        let mut pairs = Vec::new();
        for old @ (name, _) in &self.tools {
            match added.remove_entry(name) {
                Some(namesake) => pairs.push((old, namesake)),
                None => orphans.push(old),
            }
        }
        // A tool that has gone was renamed if a new one has its keys.
        let mut heirs: Vec<_> = added.clone().into_iter().collect();
        heirs.retain(|(_, entry)| entry.has_named_key());
        for old @ (name, entry) in orphans {
            let position = heirs
                .iter()
                .position(|&(new_name, new)| entry.leaves_keys_to(name, (new_name, new)));
            match position {
                Some(position) => {
                    let heir = heirs.swap_remove(position);
                    added.remove(heir.0);
                    pairs.push((old, heir));
                }
                None => policy::removed(&mut Report::new(name, &mut changes), entry),
            }
        }
        for ((old_name, old), (new_name, new)) in pairs {
            let report = &mut Report::new(new_name, &mut changes);
            policy::compare_identity(report, (old_name, old), (new_name, new));
            policy::compare(report, old, new);
            signature::compare(report, old, new);
        }
        for name in added.into_keys() {
            Report::new(name, &mut changes).add(Severity::Compatible, "it is new");
        }
        changes.sort_by_cached_key(|change| (Reverse(change.severity()), change.tool().to_owned()));
        changes
    }
}
