//! The loop, with a scripted model.

mod approval;
mod desk;
mod endings;
mod events;
mod faults;
mod keys;
mod old_runs;
mod order;
mod script;
mod secrets;
mod shop;
mod steering;
mod typed;
#[path = "../providers/wire.rs"]
mod wire;
