//! Requires a flattened `Option` to be whole or absent.
//!
//! schemars publishes the fields of a flattened `Option<Struct>` as unrelated optional properties,
//! and serde reads half of them as `None`, dropping the keys that came. Neither says which fields
//! belong together. But serde builds an error before it swallows it, so decoding a few samples with
//! an error type that keeps a record shows which keys are read only in the company of others.

mod sample;
mod trial;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Keywords, pointer};
use sample::{ANY_KEY, entries, sample};
pub(super) use trial::Trial;
use trial::{Swallowed, poison, run};

/// For each key, the keys without which serde would drop it.
type Needs = BTreeMap<String, Vec<String>>;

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

fn is_nullable(schema: &Value) -> bool {
    let listed = |keyword| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == "null"
        || listed("type").any(|kind| kind == "null")
        || listed("anyOf").any(is_nullable)
}

struct Search<'a> {
    root: &'a Value,
    trial: Trial,
    followed: BTreeSet<&'a str>,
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
        let (needs, whole) = self.examine(schema, least, surround);
        if !needs.is_empty() {
            self.found.push((place.to_owned(), needs));
        }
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

    /// Finds the groups among an object's own keys. Also gives a sample with every group whole.
    fn examine(&self, schema: &Value, least: Keywords, surround: Surround) -> (Needs, Keywords) {
        let fields = || entries(schema, "properties");
        let may_be_needed = |(name, field): (&String, &Value)| {
            !least.contains_key(name) && field.get("default").is_none() && !is_nullable(field)
        };
        if !fields().any(may_be_needed) {
            return (Needs::new(), least);
        }
        let decode = |object: &Keywords| run(self.trial, surround(object.clone().into())?);

        // Supply the fields that serde misses, one by one, until it misses none.
        let (mut stages, mut supplied, mut whole) = (Vec::new(), Vec::new(), least);
        while let Some(errors) = decode(&whole) {
            let missed = |name: &str| errors.contains(&Swallowed::Missing(name.to_owned()));
            let mut next = fields().filter(|(name, _)| missed(name) && !whole.contains_key(*name));
            let next = next.find_map(|(name, field)| Some((name, sample(self.root, field)?)));
            stages.push((whole.clone(), errors));
            let Some((name, value)) = next else { break };
            whole.insert(name.clone(), value);
            supplied.push(name);
        }
        if supplied.is_empty() {
            return (Needs::new(), whole);
        }

        // A key counts if spoiling its value spoils something that was sound.
        let spoilt = |object: &Keywords, key: &str| decode(&with(object, key, poison()));
        let counts = |object: &Keywords, key: &str| {
            decode(object).is_none_or(|sound| {
                spoilt(object, key).is_none_or(|errors| errors.len() > sound.len())
            })
        };
        // The keys of an option inside an option are first read at a later stage, and the outer
        // one does without them.
        let stage = |key: &str| {
            stages
                .iter()
                .position(|(object, errors)| spoilt(object, key).as_ref() != Some(errors))
        };
        let supplied: Vec<_> = supplied
            .into_iter()
            .map(|name| (name, stage(name)))
            .collect();
        let mut needs = Needs::new();
        for (key, _) in fields().filter(|(key, _)| counts(&whole, key)) {
            let own_stage = stage(key);
            for (other, _) in supplied
                .iter()
                .filter(|(other, at)| *other != key && *at <= own_stage)
            {
                let mut partial = whole.clone();
                partial.remove(*other);
                if !counts(&partial, key) {
                    needs.entry(key.clone()).or_default().push((*other).clone());
                }
            }
        }
        (needs, whole)
    }
}

fn with(object: &Keywords, key: &str, value: Value) -> Keywords {
    let mut object = object.clone();
    object.insert(key.to_owned(), value);
    object
}
