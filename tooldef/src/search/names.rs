//! Finds the tools that a query names.
//!
//! By words alone, `add_berth get_boat` would fit `add_boat` just as well. And a server's own texts
//! name its tools without the prefix that they have here.

use std::collections::HashMap;

use crate::ToolDefinition;

/// A longer text, such as a pasted prompt, mentions names without asking for those tools.
const MAX_SENTENCE_BYTES: usize = 512;

/// For each name and each end of a name, the tools' positions and how many parts come before it.
#[derive(Clone)]
pub(super) struct Names(HashMap<String, Vec<(usize, u8)>>);

impl Names {
    pub(super) fn new(tools: &[ToolDefinition]) -> Self {
        let mut names = HashMap::<String, Vec<_>>::new();
        for (position, tool) in tools.iter().enumerate() {
            let mut name = tool.name();
            for skipped in 0..u8::MAX {
                names
                    .entry(name.to_owned())
                    .or_default()
                    .push((position, skipped));
                match name.split_once('_') {
                    Some((_, rest)) if is_identifier(rest) => name = rest,
                    _ => break,
                }
            }
        }
        Self(names)
    }

    /// Each named tool's position, with 1 for its whole name and less for an end of it.
    pub(super) fn in_query(&self, query: &str) -> HashMap<usize, f32> {
        let mut tokens = Vec::new();
        for token in query.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c)) {
            // An imported name has `_` where its server's has a dot or a slash.
            let token = token.trim_matches(['.', '/']).replace(['.', '/'], "_");
            if !token.is_empty() {
                tokens.push(token);
            }
        }
        // In a sentence, a plain word such as "add" does not name the tool `add`.
        let is_a_list = tokens.iter().all(|token| self.0.contains_key(token));
        let mut named = HashMap::new();
        for token in &tokens {
            let Some(tools) = self.0.get(token) else {
                continue;
            };
            if is_a_list || (is_identifier(token) && query.len() <= MAX_SENTENCE_BYTES) {
                for &(position, skipped) in tools {
                    let closeness: &mut f32 = named.entry(position).or_default();
                    *closeness = closeness.max(1.0 / (1.0 + f32::from(skipped)));
                }
            }
        }
        named
    }
}

/// Whether `word` joins several words, as `get_user`, `get-user` and `getUser` do.
fn is_identifier(word: &str) -> bool {
    let mut pairs = word.as_bytes().windows(2);
    word.contains(['_', '-'])
        || pairs.any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
}
