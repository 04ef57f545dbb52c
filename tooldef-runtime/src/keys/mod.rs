//! Idempotency keys: how they are derived, what is stored under them, and the operator's side.
//! The stage that uses them is `dispatch::claim`.

mod access;
mod derive;
mod doubts;
mod format;
mod hash;
mod operator;

pub(crate) use access::warn;
pub use derive::IdempotencyKey;
pub(crate) use derive::Key;
pub(crate) use doubts::Doubt;
pub(crate) use format::{StoredCall, StoredResult, Version};
pub(crate) use hash::Hasher;
pub use operator::{Resolution, ResolveError, UnknownCall};
pub(crate) use operator::{list_unknown, resolve};
