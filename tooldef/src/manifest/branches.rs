//! Finds the branches of a union that a case could meet, without trying each of them.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::cases::{Case, listed_values};
use super::scalars::{is_scalar, spelling};
use super::schema::{dereference, list, members};

/// What tells a branch from the others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sign<'a> {
    /// It takes one value only.
    Value,
    /// Its member of this name takes one value only.
    Tag(&'a str),
    /// It requires a member, whose name is the sign.
    Member,
}

pub(super) struct Branches<'a> {
    all: &'a [Value],
    /// The positions of the branches, by the kind of their sign and then by its text.
    signed: HashMap<Sign<'a>, HashMap<String, Vec<usize>>>,
    unsigned: Vec<usize>,
}

impl<'a> Branches<'a> {
    pub(super) fn new(root: &'a Value, all: &'a [Value]) -> Self {
        let mut signed = HashMap::<_, HashMap<_, Vec<_>>>::new();
        let mut unsigned = Vec::new();
        for (position, branch) in all.iter().enumerate() {
            match sign_of(dereference(root, branch)) {
                Some((sign, text)) => {
                    let by_text = signed.entry(sign).or_default();
                    by_text.entry(text).or_default().push(position);
                }
                None => unsigned.push(position),
            }
        }
        Self {
            all,
            signed,
            unsigned,
        }
    }

    /// The branches that a value of `case` may meet, in order.
    pub(super) fn candidates(&self, case: &Case<'a>) -> Vec<&'a Value> {
        let mut positions = BTreeSet::from_iter(&self.unsigned);
        for (&sign, by_text) in &self.signed {
            match possible_texts(case, sign) {
                Some(texts) => {
                    positions.extend(texts.iter().filter_map(|text| by_text.get(text)).flatten())
                }
                None => positions.extend(by_text.values().flatten()),
            }
        }
        positions
            .into_iter()
            .map(|&position| &self.all[position])
            .collect()
    }
}

fn sign_of(branch: &Value) -> Option<(Sign<'_>, String)> {
    if let Some(text) = only_value(branch) {
        return Some((Sign::Value, text));
    }
    for (name, schema) in members(&branch["properties"]) {
        if let Some(text) = only_value(schema) {
            return Some((Sign::Tag(name), text));
        }
    }
    match list(&branch["required"]) {
        [Value::String(name)] => Some((Sign::Member, name.clone())),
        _ => None,
    }
}

/// The texts that a value of `case` can have for a sign. `None` if it can have any.
fn possible_texts(case: &Case<'_>, sign: Sign<'_>) -> Option<Vec<String>> {
    match sign {
        Sign::Value => Some(vec![scalar(case.value?)?]),
        _ if case.type_name != "object" => None,
        Sign::Tag(name) if case.requires(name) => {
            Some(vec![case.member(name).into_iter().find_map(only_value)?])
        }
        Sign::Tag(_) => None,
        Sign::Member => {
            let closed = case.parts.iter().find(|part| {
                part["additionalProperties"] == false && part.get("patternProperties").is_none()
            })?;
            let names = members(&closed["properties"]).map(|(name, _)| name.clone());
            Some(names.collect())
        }
    }
}

fn only_value(schema: &Value) -> Option<String> {
    match listed_values(schema)? {
        [only] => scalar(only),
        _ => None,
    }
}

fn scalar(value: &Value) -> Option<String> {
    is_scalar(value).then(|| spelling(value))
}
