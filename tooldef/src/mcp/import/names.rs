//! Gives a server's tools names that every provider takes. MCP allows dots, and 128 characters.

use std::collections::HashMap;

use super::ImportError;

const MAX_NAME_BYTES: usize = 64;
const MAX_PREFIX_BYTES: usize = 32;

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '-'
}

pub(super) fn check_prefix(prefix: &str) -> Result<(), ImportError> {
    if prefix.len() <= MAX_PREFIX_BYTES && tooldef_schema::check_name(prefix).is_ok() {
        return Ok(());
    }
    Err(ImportError::new(format!(
        "a prefix is up to {MAX_PREFIX_BYTES} ASCII letters, digits, `_` and `-`, \
         starting with a letter or `_`"
    )))
}

/// The local name for each of `remote`. None depends on the order in which they were listed.
pub(super) fn assign(prefix: &str, remote: &[&str]) -> Vec<String> {
    let mut uses = HashMap::<String, usize>::new();
    for name in remote {
        *uses.entry(prefixed(prefix, name)).or_default() += 1;
    }
    let mut assigned = Vec::new();
    for name in remote {
        let mut local = prefixed(prefix, name);
        // Of `a.b` and `a_b`, the one that needed no change keeps the plain name.
        let clashes = uses.get(&local) != Some(&1) && !name.chars().all(is_allowed);
        if clashes || local.len() > MAX_NAME_BYTES {
            let suffix = format!("_{:08x}", fnv1a(name));
            local.truncate(MAX_NAME_BYTES - suffix.len());
            local.push_str(&suffix);
        }
        assigned.push(local);
    }
    assigned
}

fn prefixed(prefix: &str, name: &str) -> String {
    format!("{prefix}_{}", name.replace(|c| !is_allowed(c), "_"))
}

/// Names end up in stored keys and conversations, so the hash is one that will never change.
fn fnv1a(text: &str) -> u32 {
    let mut hash: u32 = 0x811c_9dc5;
    for byte in text.bytes() {
        hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    }
    hash
}
