//! A kit for testing tools, and the code around them, with no model and no network.
//!
//! | To test | Use |
//! |---|---|
//! | that no tool has changed unnoticed | [`assert_manifest`] |
//! | that a provider takes every tool, and that the examples decode | [`assert_sendable`] |
//! | a tool's function, called directly | [`TestContext`], [`ErrorView`] |
//! | an agent | [`ScriptedModel`] |
//! | what happens when the store is away | [`FaultyStore`] |
//!
//! The kit fails a test as `assert!` does, by panicking.

mod assertions;
mod context;
mod error;
mod model;
mod wire;

use tooldef_ledger::util::lock;

pub use assertions::{assert_manifest, assert_sendable};
pub use context::TestContext;
pub use error::ErrorView;
pub use model::{ScriptedModel, Step};
pub use tooldef_ledger::store::{Fault, FaultyStore};
