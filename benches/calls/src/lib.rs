//! What the benchmarks share: tooldef as a contender, and a way to time calls on a busy machine.

mod subject;
pub mod timing;

pub use subject::{Tooldef, add, place_order};
