//! Requires a flattened `Option` to be whole or absent.
//!
//! schemars publishes the fields of a flattened `Option<Struct>` as unrelated optional properties,
//! and serde reads half of them as `None`, dropping the keys that came. Neither says which fields
//! belong together. But serde builds an error before it swallows it, so decoding a few samples with
//! an error type that keeps a record shows which keys are read only in the company of others.

mod examine;
mod sample;
mod trial;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Keywords, pointer};
use examine::{Needs, examine, is_nullable, with};
use sample::{ANY_KEY, entries, sample};
pub(super) use trial::Trial;

/// Builds a whole argument around a value for the place being searched.
type Surround<'a> = &'a dyn Fn(Value) -> Option<Value>;

pub(super) fn require_whole(root: &mut Value, argument: &str, trial: Trial) {
    let mut search = Search {
        root,
        trial,
        followed: BTreeSet::new(),
        found: Vec::new(),
    };
    search.visit(&pointer("/properties", argument), &Some);
    for (place, needs) in search.found {
        if let Some(object) = root.pointer_mut(&place) {
            record(object, needs);
        }
    }
}

fn record(object: &mut Value, needs: Needs) {
    for (key, needed) in needs {
        let field = &mut object["properties"][&key];
        // The default holds only when the group is there.
        if let Value::Object(field) = field {
            field.remove("default");
        }
        if is_nullable(field) {
            // A null says no more than leaving the key out, so it does not ask for the rest.
            let is_null = json!({"properties": {&key: {"type": "null"}}});
            object["dependentSchemas"][&key] = json!({"if": is_null, "else": {"required": needed}});
        } else {
            object["dependentRequired"][&key] = needed.into();
        }
    }
}

struct Search<'a> {
    root: &'a Value,
    trial: Trial,
    followed: BTreeSet<&'a str>,
    /// With the place of each object.
    found: Vec<(String, Needs)>,
}

impl Search<'_> {
    fn visit(&mut self, place: &str, surround: Surround) {
        let root = self.root;
        let Some(schema) = root.pointer(place).filter(|schema| schema.is_object()) else {
            return;
        };
        if let Some(target) = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'))
            && self.followed.insert(target)
        {
            self.visit(target, surround);
        }
        for index in 0..schema["anyOf"].as_array().map_or(0, Vec::len) {
            self.visit(&format!("{place}/anyOf/{index}"), surround);
        }
        self.visit_items(schema, place, surround);
        if schema["additionalProperties"].is_null() {
            return;
        }
        let Some(Value::Object(least)) = sample(root, schema) else {
            return;
        };
        // A flattened map is offered the keys that a spoilt option left, and may refuse them.
        let has_map = schema["additionalProperties"].is_object();
        let decode = |object: Keywords| {
            let (decoded, errors) = trial::run(self.trial, surround(object.into())?);
            (decoded || has_map).then_some(errors)
        };
        let (needs, whole) = examine(root, schema, least, &decode);
        self.found
            .extend(needs.map(|needs| (place.to_owned(), needs)));
        let named = entries(schema, "properties")
            .map(|(name, _)| (pointer("/properties", name), name.as_str()));
        let patterned = entries(schema, "patternProperties")
            .map(|(pattern, _)| (pointer("/patternProperties", pattern), ANY_KEY));
        let rest = ("/additionalProperties".to_owned(), ANY_KEY);
        for (inner, key) in named.chain(patterned).chain([rest]) {
            self.visit(&format!("{place}{inner}"), &|value| {
                surround(with(&whole, key, value).into())
            });
        }
    }

    fn visit_items(&mut self, schema: &Value, place: &str, surround: Surround) {
        let root = self.root;
        let fixed = schema["prefixItems"].as_array().map_or(0, Vec::len);
        let places = (0..fixed).map(|index| format!("{place}/prefixItems/{index}"));
        for (index, inner) in places.chain([format!("{place}/items")]).enumerate() {
            self.visit(&inner, &|value| {
                let mut items = sample(root, schema)?.as_array()?.clone();
                items.splice(index.min(items.len())..items.len().min(index + 1), [value]);
                surround(items.into())
            });
        }
    }
}
