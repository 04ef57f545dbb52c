//! Hides the copies of a call's sensitive values in something that was made from them.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::{Map, Value};

use crate::REDACTED;

/// A shorter secret, such as a card's check digits, would be found in every amount and date.
const MIN_EMBEDDED_BYTES: usize = 5;

/// The sensitive strings and numbers of one call.
pub struct Secrets {
    texts: HashSet<String>,
    /// Kept apart, or a model could hide an amount from its reviewer by sending it as a password.
    numbers: HashSet<String>,
    /// It reads a text once. One pass for each secret would find `[reda` in its own replacements.
    embedded: Option<AhoCorasick>,
}

impl Secrets {
    /// Finds what is in `arguments`, and not in their `redacted` form.
    pub fn new(arguments: &Value, redacted: &Value) -> Self {
        let mut secrets = Self {
            texts: HashSet::new(),
            numbers: HashSet::new(),
            embedded: None,
        };
        secrets.collect(arguments, redacted);
        let long = secrets
            .texts
            .iter()
            .filter(|text| text.len() >= MIN_EMBEDDED_BYTES);
        secrets.embedded = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .dense_depth(0)
            .build(long)
            .ok();
        secrets
    }

    fn collect(&mut self, value: &Value, shown: &Value) {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    self.collect(member, &shown[name]);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.collect(item, &shown[index]);
                }
            }
            _ if value == shown => {}
            Value::String(text) if !text.is_empty() => {
                self.texts.insert(text.clone());
            }
            Value::Number(number) => {
                self.texts.insert(number.to_string());
                self.numbers.insert(number.to_string());
            }
            _ => {}
        }
    }

    /// `text` without the secrets.
    pub fn hide_in_text(&self, text: &str) -> String {
        let Some(embedded) = &self.embedded else {
            return REDACTED.to_owned();
        };
        if self.texts.contains(text) {
            return REDACTED.to_owned();
        }
        let mut hidden = String::new();
        embedded.replace_all_with(text, &mut hidden, |_, _, hidden| {
            hidden.push_str(REDACTED);
            true
        });
        hidden
    }

    /// `value` without the secrets.
    pub fn hide(&self, value: &Value) -> Value {
        match value {
            Value::Object(members) => {
                let mut hidden = Map::new();
                for (position, (name, member)) in members.iter().enumerate() {
                    let mut shown = self.hide_in_text(name);
                    // Two payments to two hidden accounts must not show as one.
                    if shown != *name {
                        shown = format!("{shown} {position}");
                    }
                    hidden.insert(shown, self.hide(member));
                }
                Value::Object(hidden)
            }
            Value::Array(items) => items.iter().map(|item| self.hide(item)).collect(),
            Value::String(text) => self.hide_in_text(text).into(),
            Value::Number(number) if self.numbers.contains(&number.to_string()) => REDACTED.into(),
            other => other.clone(),
        }
    }
}
