use tooldef::{Provides, Registry, tool, tools};

/// Count rows.
#[tool]
fn count(#[state] rows: &u32) -> u32 {
    *rows
}

fn for_any<S: Provides<u32> + Send + Sync + 'static>() -> Registry<S> {
    tools![
        #[cfg(unix)]
        count,
        #[cfg(not(unix))]
        self::count,
    ]
}

pub fn registry() -> Registry<u32> {
    for_any().with(tools![])
}
