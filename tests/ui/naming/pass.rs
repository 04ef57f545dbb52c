use tooldef::{Registry, tool, tools};

/// Report the status.
#[tool(name = "get-status_2")]
fn status() {}

/// Ping.
#[tool]
fn a_name_that_is_exactly_as_long_as_every_provider_will_still_take() {}

/// Resize a picture.
#[tool]
fn resize(#[arg(rename = "size")] größe: u32) -> u32 {
    größe
}

/// Swap two names.
#[tool]
fn swap(#[arg(rename = "b")] a: u8, #[arg(rename = "a")] b: u8) -> [u8; 2] {
    [a, b]
}

pub fn registry() -> Registry {
    tools![
        status,
        a_name_that_is_exactly_as_long_as_every_provider_will_still_take,
        resize,
        swap
    ]
}
