//! Search among many tools, and calls of those that are found.
#![cfg(feature = "search")]

mod index;
