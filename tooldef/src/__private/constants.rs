//! Checks on values that the macros cannot see but the compiler can evaluate.
//!
//! They run only in `const` items, where a panic is a compile error.

/// Fails with `message` unless `condition` holds.
#[track_caller]
pub const fn require(condition: bool, message: &str) {
    assert!(condition, "{}", message);
}

/// Fails with `message` if `text` is blank.
#[track_caller]
pub const fn require_text(text: &str, message: &str) {
    require(!text.trim_ascii_start().is_empty(), message);
}

/// The names in one `tools![...]`, as a hash set: comparing every pair would be slow to compile.
///
/// `SLOTS` must exceed the number of names.
pub struct Names<const SLOTS: usize>([&'static str; SLOTS]);

impl<const SLOTS: usize> Names<SLOTS> {
    /// No names yet.
    pub const EMPTY: Self = Self([""; SLOTS]);

    /// Adds a name, and fails if it is there already. A tool whose name was refused has an empty
    /// one, which clashes with nothing.
    #[track_caller]
    pub const fn add(&mut self, name: &'static str) {
        let mut slot = hash(name) % SLOTS;
        while !self.0[slot].is_empty() {
            if same(self.0[slot], name) {
                report_repeated(name);
            }
            slot = (slot + 1) % SLOTS;
        }
        self.0[slot] = name;
    }
}

const fn hash(name: &str) -> usize {
    let mut hash = 0_usize;
    let mut bytes = name.as_bytes();
    while let [byte, rest @ ..] = bytes {
        hash = hash.wrapping_mul(31).wrapping_add(*byte as usize);
        bytes = rest;
    }
    hash
}

const fn same(left: &str, right: &str) -> bool {
    let mut left = left.as_bytes();
    let mut right = right.as_bytes();
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right)
        && *a == *b
    {
        left = left_rest;
        right = right_rest;
    }
    left.is_empty() && right.is_empty()
}

/// A panic in a constant can print one `&str` and nothing else, so the message is joined by hand.
#[track_caller]
const fn report_repeated(name: &str) {
    let parts = [
        "two tools in this list are named `",
        name,
        "`; remove one, or rename it with `#[tool(name = \"...\")]`",
    ];
    let mut buffer = [0; 256];
    let mut part = 0;
    let mut filled = 0;
    while part < parts.len() {
        let bytes = parts[part].as_bytes();
        let free = buffer.split_at_mut(filled).1;
        free.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
        filled += bytes.len();
        part += 1;
    }
    match str::from_utf8(buffer.split_at(filled).0) {
        Ok(message) => require(false, message),
        Err(_) => require(false, name),
    }
}
