//! The loop, with a scripted model.

mod approval;
mod endings;
mod script;
#[path = "../providers/wire.rs"]
mod wire;
