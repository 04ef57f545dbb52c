use tooldef::{Registry, tool, tools};

/// Ping.
#[tool()]
fn none() {}

/// Ping.
#[tool(read_only, timeout = "0.5s", backoff = "none", concurrency = 1, crate = ::tooldef)]
fn several() {}

/// List a page.
#[tool]
fn page(
    #[arg(default = 1)]
    #[arg(range(min = 1))]
    size: u32,
) -> u32 {
    size
}

pub fn registry() -> Registry {
    tools![none, several, page]
}
