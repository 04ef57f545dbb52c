//! Keeps count of the errors that serde makes and then ignores.
//!
//! It does so for each variant of an untagged enum that it passes over, and for a flattened
//! `Option` that it reads as `None`. Nothing else shows that either has happened.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::document::{Document, Node};
use super::mismatch::Mismatch;

thread_local! {
    /// serde makes errors through functions with no receiver, so they can report nowhere else.
    static IGNORED: RefCell<Option<Ignored>> = const { RefCell::new(None) };
    /// The value that was read last. serde copies a whole value before it tries a variant on it,
    /// so an error that it then ignores is about this value or something inside it.
    static PLACE: Cell<usize> = const { Cell::new(0) };
}

/// The errors, by the index of their value.
pub(crate) type Ignored = BTreeMap<usize, Errors>;

#[derive(Default)]
pub(crate) struct Errors {
    pub all: usize,
    /// Those for a name that a type does not know.
    pub names: usize,
    /// Those for a value of the right shape, such as a date that does not exist.
    pub values: usize,
    pub first_value: Option<Mismatch>,
}

/// What an error finds fault with.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    Shape,
    Name,
    Value,
}

impl Document {
    /// Starts to count, on this thread, if the document's schema needs that.
    #[inline]
    pub fn begin_decoding(&self) {
        if self.is_watched {
            IGNORED.set(Some(Ignored::new()));
        }
    }
}

impl Node<'_> {
    #[inline]
    pub(super) fn note_as_read(self) {
        if self.document.is_watched {
            PLACE.set(self.index());
        }
    }
}

pub(super) fn note(error: &Mismatch, fault: Fault) {
    IGNORED.with_borrow_mut(|ignored| {
        let Some(ignored) = ignored else { return };
        let errors = ignored.entry(PLACE.get()).or_default();
        errors.all += 1;
        match fault {
            Fault::Shape => {}
            Fault::Name => errors.names += 1,
            Fault::Value => {
                errors.values += 1;
                errors.first_value.get_or_insert_with(|| error.clone());
            }
        }
    });
}

/// Stops counting.
pub(crate) fn take_ignored() -> Ignored {
    IGNORED.take().unwrap_or_default()
}
