use tooldef::{Registry, tool, tools};

/// Listing a deprecated tool is not a use of it.
#[tool]
#[deprecated]
fn old() {}

/// A lint's expectation is met by the function, and is not copied to anything else.
#[tool]
#[expect(unused_variables)]
fn careless(unused: u8) {}

/// Keep the result.
#[tool]
#[must_use]
fn kept() -> u8 {
    1
}

pub fn registry() -> Registry {
    tools![old, careless, kept]
}
