//! The loop, with a scripted model.

mod approval;
mod endings;
mod events;
mod faults;
mod old_runs;
mod script;
mod secrets;
mod steering;
mod typed;
#[path = "../providers/wire.rs"]
mod wire;
