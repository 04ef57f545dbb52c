//! Writes alternatives in the form that most clients accept.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::alternatives::{Alternatives, Branch, is_annotation, prepend_description};
use super::{Keywords, bounds, sensitive};
use crate::format::private_format_meaning;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// What a model may send: objects are closed and numbers fit their Rust types.
    Input,
    /// What a tool returns. Objects stay open, since serde can write keys that schemars cannot see.
    Output,
    /// A test such as `not` or `if`, whose meaning closing would change.
    Condition,
}

/// schemars' patterns for integer keys, and ours, under which no two keys are the same number.
const INTEGER_KEYS: [(&str, &str); 2] = [
    (r"^\d+$", "^(0|[1-9][0-9]*)$"),
    (r"^-?\d+$", "^(0|-?[1-9][0-9]*)$"),
];

pub(super) fn publish(mut alternatives: Alternatives, purpose: Purpose) -> Value {
    if let Some(default) = alternatives.annotations.get_mut("default") {
        bounds::shorten_for(&alternatives.branches, default);
    }
    let mut forms: Vec<Keywords> = Vec::new();
    for branch in gather_literals(alternatives.branches) {
        let form = finish(branch, purpose);
        if !forms.contains(&form) {
            forms.push(form);
        }
    }
    let mut whole = Branch::from(match &mut forms[..] {
        [] => json!({"not": {}}),
        [only] => std::mem::take(only).into(),
        [some, none] if json!(none) == json!({"type": "null"}) && takes_null(some) => {
            nullable(some)
        }
        _ => json!({"anyOf": forms}),
    });
    whole.annotate(&alternatives.annotations);
    whole.keywords.into()
}

/// Whether adding to `type` and `enum` is enough to let null through.
fn takes_null(form: &Keywords) -> bool {
    let obstacles = ["const", "allOf", "anyOf", "oneOf", "if", "$ref"];
    form.get("type")
        .is_some_and(|kind| kind.is_string() && kind != "null")
        && form.get("not").is_none_or(|not| not["const"].is_number())
        && !obstacles.iter().any(|keyword| form.contains_key(*keyword))
}

fn nullable(form: &mut Keywords) -> Value {
    let mut form = Value::Object(std::mem::take(form));
    form["type"] = json!([form["type"], "null"]);
    if let Some(Value::Array(values)) = form.get_mut("enum") {
        values.push(Value::Null);
    }
    form
}

/// Makes one `enum` of the unit variants, with their docs as a list in its description.
fn gather_literals(mut branches: Vec<Branch>) -> Vec<Branch> {
    let Some(place) = branches.iter().position(Branch::is_literal) else {
        return branches;
    };
    let mut gathered = constraints(&branches[place]);
    let belongs = |branch: &Branch| branch.is_literal() && constraints(branch) == gathered;
    if branches.iter().filter(|branch| belongs(branch)).count() < 2 {
        return branches;
    }
    let mut values = Vec::new();
    let mut docs = Vec::new();
    let mut is_sensitive = false;
    for branch in branches.extract_if(.., |branch| belongs(branch)) {
        let literal = Value::Object(branch.keywords);
        let own = literal["enum"]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![literal["const"].clone()]);
        docs.extend(variant_doc(&own, &literal));
        is_sensitive |= literal[sensitive::KEYWORD] == true;
        for value in own {
            if !values.contains(&value) {
                values.push(value);
            }
        }
    }
    gathered.insert("enum".into(), values.into());
    if is_sensitive {
        gathered.insert(sensitive::KEYWORD.into(), true.into());
    }
    if !docs.is_empty() {
        prepend_description(&mut gathered, &docs.join("\n"));
    }
    branches.insert(place, Value::Object(gathered).into());
    branches
}

/// What a literal asks of a value, apart from being one of those that it lists.
fn constraints(literal: &Branch) -> Keywords {
    let mut rest = literal.keywords.clone();
    rest.retain(|keyword, _| !is_annotation(keyword) && keyword != "enum" && keyword != "const");
    rest
}

fn variant_doc(values: &[Value], literal: &Value) -> Option<String> {
    let deprecated = (literal["deprecated"] == true).then_some("Deprecated.");
    let texts = [
        deprecated,
        literal["title"].as_str(),
        literal["description"].as_str(),
    ];
    let words: Vec<_> = texts
        .into_iter()
        .flatten()
        .flat_map(str::split_whitespace)
        .collect();
    let names: Vec<_> = values.iter().map(Value::to_string).collect();
    (!words.is_empty()).then(|| format!("- {}: {}", names.join(", "), words.join(" ")))
}

fn finish(mut branch: Branch, purpose: Purpose) -> Keywords {
    if purpose == Purpose::Input {
        bounds::fit_rust_type(&mut branch.keywords);
        close(&mut branch);
    }
    // Some providers refuse an array with no `items`, even a tuple.
    if branch.is("array") && purpose != Purpose::Condition {
        branch.keywords.entry("items").or_insert(json!({}));
    }
    let format = bounds::format_of(&branch.keywords);
    let meaning = private_format_meaning(format);
    // Keys and refusals need an argument's private format. Compiling takes it out of what is published.
    if bounds::is_rust_format(format) || (meaning.is_some() && purpose == Purpose::Output) {
        branch.keywords.remove("format");
    }
    if let Some(meaning) = meaning {
        prepend_description(&mut branch.keywords, meaning);
    }
    if !branch.choices.is_empty() {
        write_choices(&mut branch);
    }
    branch.keywords
}

fn close(branch: &mut Branch) {
    let is_object = branch.is("object") || branch.has("properties");
    if !is_object || branch.is_literal() {
        return;
    }
    let keywords = &mut branch.keywords;
    if let Some(Value::Object(patterns)) = keywords.get_mut("patternProperties") {
        for (loose, exact) in INTEGER_KEYS {
            if let Some(schema) = patterns.remove(loose) {
                patterns.insert(exact.into(), schema);
            }
        }
    } else if keywords
        .get("additionalProperties")
        .is_none_or(|rest| rest == false)
    {
        keywords.entry("properties").or_insert(json!({}));
    }
    keywords
        .entry("additionalProperties")
        .or_insert(false.into());
}

/// Lists each flattened enum once. Only `unevaluatedProperties` can close such an object.
fn write_choices(branch: &mut Branch) {
    let choices = std::mem::take(&mut branch.choices);
    let mut rest = branch.keywords.remove("additionalProperties");
    let declared: Vec<_> = choices.iter().map(|choice| field_names(choice)).collect();
    let common = field_names(std::slice::from_ref(branch));
    for (mut choice, names) in choices.into_iter().zip(&declared) {
        // The fields that no other part of the object has.
        let mut private = names - &common;
        private.retain(|name| declared.iter().filter(|names| names.contains(name)).count() == 1);
        for variant in &mut choice {
            match variant.keywords.remove("additionalProperties") {
                Some(values @ Value::Object(_)) => rest = Some(values),
                // Without this, two variants could match at once and serde would drop one's keys.
                _ if rest == Some(false.into()) => {
                    let own = field_names(std::slice::from_ref(variant));
                    let foreign: Vec<_> = private.difference(&own).collect();
                    if !foreign.is_empty() {
                        variant.constrain("propertyNames", &json!({"not": {"enum": foreign}}));
                    }
                }
                _ => {}
            }
        }
        let union = publish(Alternatives::of(choice), Purpose::Condition);
        if let Value::Array(all) = branch.keywords.entry("allOf").or_insert(json!([])) {
            all.push(union);
        }
    }
    if let Some(rest) = rest {
        branch.keywords.insert("unevaluatedProperties".into(), rest);
    }
}

fn field_names(branches: &[Branch]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for branch in branches {
        let properties = branch.keywords.get("properties").and_then(Value::as_object);
        names.extend(properties.into_iter().flat_map(Keywords::keys).cloned());
        names.extend(branch.choices.iter().flat_map(|choice| field_names(choice)));
    }
    names
}
