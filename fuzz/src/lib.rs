//! What the fuzz targets share.

pub mod catalogue;
pub mod sent;
pub mod turns;

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Runs a future on one runtime, which all inputs share.
pub fn block_on<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.block_on(future)
}

/// Splits an input into one of `choices`, picked by its first byte, and the rest. In a seed that
/// byte is a digit.
pub fn choose<'c, 'i, T>(choices: &'c [T], input: &'i [u8]) -> Option<(&'c T, &'i [u8])> {
    let (first, rest) = input.split_first()?;
    let index = usize::from(first.wrapping_sub(b'0')) % choices.len();
    Some((&choices[index], rest))
}
