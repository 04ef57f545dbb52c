//! Search among many tools.

mod index;
mod terms;

pub use index::Index;
