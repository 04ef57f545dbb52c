use tooldef::{Context, Registry, tool, tools};

/// Choose the longer text.
#[tool]
async fn longer<'a, 'b: 'a>(a: &'a str, b: &'b str) -> &'a str {
    if a.len() < b.len() { b } else { a }
}

/// Add.
#[tool]
const fn add(a: u8, mut b: u8) -> u8 {
    b += a;
    b
}

const _: () = assert!(add(1, 2) == 3);

/// Ignore what the application lends.
#[tool]
fn ignore(#[state] _: &u8, #[context] _: &Context, #[allow(unused_variables)] unused: bool) {}

pub fn registry() -> Registry<u8> {
    tools![longer, add, ignore]
}
