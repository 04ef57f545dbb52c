use tooldef::{Registry, tool, tools};

const FREEZING: f32 = 0.0;

/// Take bounds that are only just met.
#[tool]
fn edges(
    #[arg(default = 7, range(min = 7, max = 7))] only: u32,
    #[arg(range(min = -5.5, max = FREEZING))] celsius: f32,
    #[arg(default = "éé", length(min = 2, max = 2))] language: &str,
    #[arg(default = 255)] byte: u8,
    #[arg(range(min = 18446744073709551614, max = 18446744073709551615))] huge: u64,
) -> String {
    format!("{only} {celsius} {language} {byte} {huge}")
}

pub fn registry() -> Registry {
    tools![edges]
}
