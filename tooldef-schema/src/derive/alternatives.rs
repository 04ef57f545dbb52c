//! A schema as a list of flat branches, and how serde's `flatten` combines them.

use serde_json::{Value, json};

use super::Keywords;
use crate::walk;

/// How many bytes may be added to a schema by copying an object's fields into each of its variants.
const MAX_COPIED_BYTES: usize = 64 * 1024;

/// The values that match at least one branch.
#[derive(Default)]
pub(super) struct Alternatives {
    /// Annotations of the whole, such as its description.
    pub(super) annotations: Keywords,
    pub(super) branches: Vec<Branch>,
}

/// One form that a value can take. Its subschemas are already in their published form.
#[derive(Clone, Default)]
pub(super) struct Branch {
    pub(super) keywords: Keywords,
    /// Flattened enums with too many combinations to list. A branch of each must match as well.
    pub(super) choices: Vec<Vec<Branch>>,
}

/// Whether a keyword describes a value without constraining it.
pub(super) fn is_annotation(keyword: &str) -> bool {
    let standard = [
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "$comment",
    ];
    standard.contains(&keyword) || keyword.starts_with("x-")
}

/// Puts a paragraph before the description, unless the description already starts with it.
pub(super) fn prepend_description(keywords: &mut Keywords, text: &str) {
    let description = match keywords.get("description").and_then(Value::as_str) {
        Some(own) if own.starts_with(text) => return,
        Some(own) if !text.starts_with(own) => format!("{text}\n\n{own}"),
        _ => text.to_owned(),
    };
    keywords.insert("description".into(), description.into());
}

/// Adds to the array under a keyword whichever items it lacks.
fn extend_list(keywords: &mut Keywords, keyword: &str, items: &[Value]) {
    if let Value::Array(list) = keywords.entry(keyword).or_insert(json!([])) {
        for item in items {
            if !list.contains(item) {
                list.push(item.clone());
            }
        }
    }
}

impl Alternatives {
    pub(super) fn of(branches: Vec<Branch>) -> Self {
        Self {
            annotations: Keywords::new(),
            branches,
        }
    }

    /// The values that match any member.
    pub(super) fn union(members: Vec<Alternatives>) -> Self {
        let is_option = match &members[..] {
            [_, last] => {
                last.annotations.is_empty()
                    && matches!(&last.branches[..], [only] if only.is("null"))
            }
            _ => false,
        };
        let mut union = Self::default();
        for mut member in members {
            if is_option {
                union.annotations.append(&mut member.annotations);
            }
            for branch in &mut member.branches {
                branch.annotate(&member.annotations);
            }
            union.branches.append(&mut member.branches);
        }
        union
    }

    /// Every way to combine one branch of each factor.
    pub(super) fn product(mut factors: Vec<Vec<Branch>>, is_object: bool) -> Vec<Branch> {
        let mut first = Branch::default();
        if is_object && copied_bytes(&factors) > MAX_COPIED_BYTES {
            first.choices = factors.extract_if(.., |factor| factor.len() > 1).collect();
        }
        let mut products = vec![first];
        for factor in &factors {
            products = products
                .iter()
                .flat_map(|left| factor.iter().filter_map(|right| left.clone().join(right)))
                .collect();
        }
        products
    }
}

fn copied_bytes(factors: &[Vec<Branch>]) -> usize {
    let combinations = factors.iter().map(Vec::len).fold(1, usize::saturating_mul);
    let mut copied = 0_usize;
    for factor in factors.iter().filter(|factor| factor.len() < combinations) {
        let bytes: usize = factor.iter().map(Branch::bytes).sum();
        let copies = combinations / factor.len() - 1;
        copied = copied.saturating_add(bytes.saturating_mul(copies));
    }
    copied
}

impl From<Value> for Branch {
    fn from(schema: Value) -> Self {
        let Value::Object(keywords) = schema else {
            return Self::default();
        };
        Self {
            keywords,
            choices: Vec::new(),
        }
    }
}

impl Branch {
    pub(super) fn is(&self, kind: &str) -> bool {
        self.keywords.get("type").is_some_and(|own| own == kind)
    }

    /// Whether this branch names a type, or a list of types, that covers `kind`.
    pub(super) fn allows(&self, kind: &str) -> bool {
        self.keywords
            .get("type")
            .is_some_and(|own| allows(own, kind))
    }

    pub(super) fn has(&self, keyword: &str) -> bool {
        self.keywords.contains_key(keyword)
    }

    /// Whether it lists its values, as a unit variant does.
    pub(super) fn is_literal(&self) -> bool {
        self.has("enum") || self.has("const")
    }

    /// Adds the annotations of whatever holds this branch.
    pub(super) fn annotate(&mut self, annotations: &Keywords) {
        for (keyword, annotation) in annotations {
            match annotation.as_str() {
                Some(text) if keyword == "description" => {
                    prepend_description(&mut self.keywords, text)
                }
                _ => {
                    self.keywords.insert(keyword.clone(), annotation.clone());
                }
            }
        }
    }

    /// Adds a constraint, keeping any that the same keyword already makes.
    pub(super) fn constrain(&mut self, keyword: &str, value: &Value) {
        if self.keywords.entry(keyword).or_insert(value.clone()) != value {
            extend_list(&mut self.keywords, "allOf", &[json!({keyword: value})]);
        }
    }

    /// Makes the null of an `Option` a branch of its own.
    pub(super) fn split_null(mut self) -> Vec<Self> {
        let Some(Value::Array(kinds)) = self.keywords.get_mut("type") else {
            return vec![self];
        };
        if kinds.len() < 2 || kinds.extract_if(.., |kind| kind == "null").count() == 0 {
            return vec![self];
        }
        if let [only] = &kinds[..] {
            self.keywords["type"] = only.clone();
        }
        if let Some(Value::Array(values)) = self.keywords.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        vec![self, json!({"type": "null"}).into()]
    }

    /// The form that serde gives this branch among an object's other fields: a unit adds nothing,
    /// and a unit variant becomes `"Name": null`. schemars knows that in only some places.
    pub(super) fn into_fields(mut self) -> Vec<Self> {
        if self.is("null") {
            return vec![Self::default()];
        }
        let names = match self.keywords.get("enum") {
            Some(list @ Value::Array(values)) if values.iter().all(Value::is_string) => {
                walk::strings(list)
            }
            _ => return vec![self],
        };
        self.keywords.remove("enum");
        self.keywords.insert("type".into(), "object".into());
        let mut variants = Vec::new();
        for name in &names {
            let field = json!({"properties": {name: {"type": "null"}}, "required": [name]});
            variants.extend(self.clone().join(&field.into()));
        }
        variants
    }

    /// Both branches at once, with their fields side by side; `None` if no value can be both.
    pub(super) fn join(mut self, other: &Self) -> Option<Self> {
        self.choices.extend_from_slice(&other.choices);
        for (keyword, theirs) in &other.keywords {
            let ours = self.keywords.entry(keyword).or_insert(theirs.clone());
            match (keyword.as_str(), ours, theirs) {
                (_, ours, _) if ours == theirs => {}
                ("type", ours, _) => *ours = common_type(ours, theirs)?,
                ("description", Value::String(ours), Value::String(theirs)) => {
                    *ours = format!("{ours}\n\n{theirs}");
                }
                ("required" | "allOf", _, Value::Array(items)) => {
                    extend_list(&mut self.keywords, keyword, items);
                }
                (
                    "properties" | "patternProperties",
                    Value::Object(ours),
                    Value::Object(theirs),
                ) => {
                    for (name, schema) in theirs {
                        let own = ours.entry(name).or_insert(schema.clone());
                        if own != schema {
                            *own = json!({"allOf": [own, schema]});
                        }
                    }
                }
                // A flattened map takes the keys that a closed part leaves.
                ("additionalProperties", ours @ Value::Bool(false), _) => *ours = theirs.clone(),
                ("additionalProperties", ..) => {}
                _ if is_annotation(keyword) => {}
                _ => self.constrain(keyword, theirs),
            }
        }
        Some(self)
    }

    fn bytes(&self) -> usize {
        let nested: usize = self.choices.iter().flatten().map(Self::bytes).sum();
        nested + serde_json::to_string(&self.keywords).map_or(0, |text| text.len())
    }
}

pub(super) fn allows(kinds: &Value, kind: &str) -> bool {
    walk::type_names(kinds).any(|own| own == kind || (own == "number" && kind == "integer"))
}

fn common_type(left: &Value, right: &Value) -> Option<Value> {
    let all = [
        "object", "array", "string", "number", "integer", "boolean", "null",
    ];
    let common: Vec<_> = all
        .into_iter()
        .filter(|kind| allows(left, kind) && allows(right, kind))
        .collect();
    match common[..] {
        [] => None,
        [only] | [only @ "number", "integer"] => Some(only.into()),
        _ => Some(common.into()),
    }
}
