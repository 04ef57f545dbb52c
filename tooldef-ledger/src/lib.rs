//! All that [`tooldef`](https://docs.rs/tooldef) must remember: claims on keys, results, approvals
//! and spending. Depend on that crate: this one's own paths are not stable.

mod legacy;
pub mod store;
#[doc(hidden)]
pub mod util;
