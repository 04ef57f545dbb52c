use tooldef::{Registry, tool, tools};

/// A mistake in what is compiled out is no mistake.
#[tool]
fn page(
    #[cfg(false)] (x, y): Missing,
    #[cfg_attr(false, arg(range(min = 2, max = 1)))] size: u32,
) -> u32 {
    size
}

pub fn registry() -> Registry {
    tools![page]
}
