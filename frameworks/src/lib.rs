//! Programs to copy: tooldef's tools inside rig and async-openai. `docs/adopting.md` quotes them.

pub mod shop;
pub mod with_async_openai;
pub mod with_rig;
