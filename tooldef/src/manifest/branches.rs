//! Finds the branches of a union that a case could meet, without trying each of them.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::cases::{Case, listed_values};
use super::scalars::spelling;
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
                Some((sign, text)) => signed.entry(sign).or_default().entry(text).or_default(),
                None => &mut unsigned,
            }
            .push(position);
        }
        Self {
            all,
            signed,
            unsigned,
        }
    }

    /// The branches, in order, but for those that no value of `case` can meet.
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
    let mut properties = members(&branch["properties"]);
    let tag = properties.find_map(|(name, schema)| Some((Sign::Tag(name), only_value(schema)?)));
    match (tag, list(&branch["required"])) {
        (None, [Value::String(name)]) => Some((Sign::Member, name.clone())),
        (tag, _) => tag,
    }
}

/// The texts that a value of `case` can have for a sign. `None` if it can have any.
fn possible_texts(case: &Case<'_>, sign: Sign<'_>) -> Option<Vec<String>> {
    let is_closed = |part: &&&Value| {
        part["additionalProperties"] == false && part.get("patternProperties").is_none()
    };
    match sign {
        Sign::Value => Some(vec![scalar(case.value?)?]),
        _ if case.type_name != "object" => None,
        Sign::Tag(name) if case.requires(name) => {
            Some(vec![case.member(name).into_iter().find_map(only_value)?])
        }
        Sign::Tag(_) => None,
        Sign::Member => {
            let closed = case.parts.iter().find(is_closed)?;
            Some(
                members(&closed["properties"])
                    .map(|(name, _)| name.clone())
                    .collect(),
            )
        }
    }
}

fn only_value(schema: &Value) -> Option<String> {
    match listed_values(schema)? {
        [only] => scalar(only),
        _ => None,
    }
}

/// Two arrays or objects can differ as JSON and still be equal, as `[1]` and `[1.0]` are.
fn scalar(value: &Value) -> Option<String> {
    (!value.is_array() && !value.is_object()).then(|| spelling(value))
}
