//! A tool's compiled schema, and the steps by which arguments are held against it.

use std::sync::Arc;

use jsonschema::Draft;
use serde_json::Value;

use super::build::build;
use super::canonical::canonicalise;
use super::cost::{self, MAX_SCHEMA_DEPTH};
use super::expected::ExpectedTypes;
use super::graph::{Graph, ROOT};
use super::instance::Validator;
use super::matcher::{dodged_bounds, explain};
use super::normalise::{Pass, edits};
use super::sensitive::Secrecy;
use super::validator::{undecided_match, validator};
use super::{exact, legacy_pattern, untagged};
use crate::format::{DECIMAL_KEYWORD, Format, decimal_mark};
use crate::json::{self, Document, Fate, Guide, ParseError, Slot, Violation, Violations};
use crate::{InputSchema, Limits, walk};

/// A schema that is ready to check arguments.
pub struct CompiledSchema {
    json: Value,
    /// The schema with its private formats, if it has any.
    unabridged: Option<Value>,
    validator: Validator,
    graph: Arc<Graph>,
    /// How deeply arguments may nest before following this schema could overflow the stack.
    max_depth: usize,
    /// The parameters that have a default. A schema given at run time only describes its defaults.
    defaults: Vec<(String, Document)>,
    is_derived: bool,
    null_clears: bool,
    may_decode_twice: bool,
    may_dodge_bounds: bool,
}

impl CompiledSchema {
    /// Compiles a schema, or says in a clause what is wrong with it.
    pub fn compile(input: InputSchema) -> Result<Self, String> {
        let compiled = Self::compile_json(input.json?, input.is_derived);
        let mut compiled =
            compiled.map_err(|reason| format!("its schema does not compile: {reason}"))?;
        compiled.null_clears = input.null_clears;
        for (name, default) in input.defaults {
            let Ok(default) = json::read(default.to_string(), &Limits::default(), None) else {
                return Err(format!(
                    "its schema does not compile: the default of `{name}` would be refused as an argument"
                ));
            };
            compiled.defaults.push((name, default));
        }
        Ok(compiled)
    }

    fn compile_json(json: Value, is_derived: bool) -> Result<Self, String> {
        if !json::is_within_depth(&json, MAX_SCHEMA_DEPTH) {
            json::discard(json);
            return Err(format!(
                "it is nested more than {MAX_SCHEMA_DEPTH} levels deep"
            ));
        }
        let mut enforced = json.clone();
        let mut published = json.clone();
        if is_derived {
            walk::for_each_mut(&mut enforced, mark_decimal);
            walk::for_each_mut(&mut published, remove_private_format);
        }
        let mut compiled = Self::enforcing(&enforced, is_derived).or_else(|reason| {
            Self::enforcing(
                &legacy_pattern::rewrite_all(&enforced).ok_or(reason)?,
                is_derived,
            )
        })?;
        compiled.unabridged = (json != published).then_some(json);
        compiled.json = published;
        Ok(compiled)
    }

    fn enforcing(schema: &Value, is_derived: bool) -> Result<Self, String> {
        let graph = build(schema, is_derived)?;
        let max_depth = cost::max_argument_depth(&graph)?;
        let validator =
            validator(schema, Draft::default(), is_derived).map_err(|error| {
                match error.instance_path().as_str() {
                    "" => error.to_string(),
                    path => format!("{error} (at {path})"),
                }
            })?;
        // A derived schema has definitions only for its recursive types.
        let is_recursive = is_derived && schema.get("$defs").is_some();
        Ok(Self {
            json: Value::Null,
            unabridged: None,
            validator,
            max_depth,
            defaults: Vec::new(),
            is_derived,
            null_clears: false,
            may_decode_twice: is_recursive && untagged::may_decode_twice(&graph),
            may_dodge_bounds: is_derived && exact::may_dodge_bounds(&graph),
            graph: Arc::new(graph),
        })
    }

    /// The schema that is published.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The same with the formats that providers do not know, which tell an `IpAddr` from a `String`.
    pub fn unabridged(&self) -> &Value {
        self.unabridged.as_ref().unwrap_or(&self.json)
    }

    /// Whether a derived schema has a place where null means "clear", and so must not be sent for
    /// an omitted value.
    pub fn null_clears(&self) -> bool {
        self.null_clears
    }

    /// Reads the text that a model wrote. No text, or `null`, stands for no arguments. No refusal
    /// of the document, here or later, quotes anything sensitive.
    #[inline]
    pub fn parse_text(&self, text: String, limits: &Limits) -> Result<Document, ParseError> {
        // Most schemas need no guide, and their calls then share no reference count.
        let holds = self.graph[ROOT].holds;
        let needs_guide = holds.sensitive || (holds.format && self.is_derived);
        json::parse(text, limits, needs_guide.then(|| self.graph.clone() as _))
    }

    /// As [`parse_text`](Self::parse_text), for arguments that were parsed already.
    pub fn parse_value(&self, value: Value, limits: &Limits) -> Result<Document, ParseError> {
        self.parse_text(json::serialise(value, limits)?, limits)
    }

    /// Normalises and validates what this schema parsed, then adds the parameters' defaults.
    #[inline]
    pub fn validate(&self, document: &mut Document, limits: &Limits) -> Result<(), Violations> {
        if self.max_depth < limits.depth {
            cost::check_depth(document.root(), self.max_depth)?;
        }
        let mut is_valid = cost::verdict(&self.validator, &self.graph, document)?;
        if !is_valid || document.has_whole_float {
            is_valid = self.normalise(document, is_valid)?;
        }
        if let Some(violation) = undecided_match(document) {
            return Err(violation.into());
        } else if !is_valid {
            return Err(explain(&self.graph, document.root(), limits.violations));
        }
        if self.may_dodge_bounds {
            dodged_bounds(&self.graph, document.root(), limits.violations).map_or(Ok(()), Err)?;
        }
        if self.may_decode_twice {
            untagged::check(&self.graph, document)?;
        }
        if self.is_derived && exact::applies(self.graph[ROOT].holds) {
            exact::check(&self.graph, document, limits.violations)?;
        }
        for (name, default) in &self.defaults {
            if document.root().get(name).is_none() {
                document.insert(name, default);
            }
        }
        Ok(())
    }

    /// Returns whether the document is valid afterwards. Only an invalid one loses its nulls.
    fn normalise(&self, document: &mut Document, was_valid: bool) -> Result<bool, Violation> {
        let has_null = || document.slots.iter().any(|slot| matches!(slot, Slot::Null));
        if undecided_match(document).is_some() || !(document.has_whole_float || has_null()) {
            return Ok(was_valid);
        }
        let pass = if was_valid {
            Pass::Integers
        } else {
            Pass::DropNulls
        };
        let edits = edits(&self.graph, document.root(), pass);
        for &(index, integer) in &edits.integers {
            document.slots[index] = integer;
        }
        // An undecided match is remembered by its index, which omitting a null would change.
        if undecided_match(document).is_none() {
            document.rearrange(&edits.omissions, Fate::IsOmitted);
        }
        // Omitting a null can make arguments valid, and in draft 4 so can an integer's spelling.
        let may_be_mended = !edits.integers.is_empty() || !edits.omissions.is_empty();
        if edits.is_inexact || was_valid || !may_be_mended {
            return Ok(was_valid && !edits.is_inexact);
        }
        cost::verdict(&self.validator, &self.graph, document)
    }

    /// Valid arguments as the handler will see them, with the defaults of nested fields too.
    pub fn with_defaults(&self, document: &Document) -> Value {
        if !self.is_derived {
            return document.to_value();
        }
        let mut defaults = edits(&self.graph, document.root(), Pass::FillDefaults).defaults;
        defaults.sort_by_key(|&(object, ..)| object);
        document.root().to_value_with(&|node, map| {
            let first = defaults.partition_point(|&(object, ..)| object < node.index());
            let own = defaults[first..]
                .iter()
                .take_while(|&&(object, ..)| object == node.index());
            map.extend(own.map(|&(_, name, default)| (name.to_owned(), default.clone())));
        })
    }

    /// What [`with_defaults`](Self::with_defaults) gives, with each UUID, date, time, URL, IP
    /// address and decimal in one spelling. Unequal values never get the same spelling. `None` if
    /// the schema was not derived, or has no place for a formatted value.
    ///
    /// Stored keys depend on these spellings, so a spelling must not change between releases.
    pub fn canonical(&self, document: &Document) -> Option<Value> {
        if !self.has_canonical_spellings() {
            return None;
        }
        self.canonical_value(self.with_defaults(document))
    }

    /// As [`canonical`](Self::canonical), for valid arguments that have their defaults already.
    pub fn canonical_value(&self, mut arguments: Value) -> Option<Value> {
        self.has_canonical_spellings().then(|| {
            canonicalise(self.expected_types(), &mut arguments);
            arguments
        })
    }

    fn has_canonical_spellings(&self) -> bool {
        self.is_derived && self.graph[ROOT].holds.format
    }

    /// Whether any subschema has `"x-sensitive": true`.
    pub fn has_sensitive(&self) -> bool {
        self.graph.has_sensitive()
    }

    /// A copy of the arguments, valid or not, with `"[redacted]"` for each value that is sensitive
    /// or may be a secret gone astray.
    pub fn redact(&self, arguments: &Value) -> Value {
        self.secrecy().redact(arguments)
    }

    /// How much of the arguments may be quoted, for a walk that starts at their root.
    pub fn secrecy(&self) -> Secrecy<'_> {
        Secrecy::root(&self.graph)
    }

    /// What the schema wants, for a walk that starts at the root of the arguments.
    pub fn expected_types(&self) -> ExpectedTypes<'_> {
        ExpectedTypes::root(&self.graph)
    }
}

/// Makes the bounds of a decimal apply to its strings. Where a type and its field both set a
/// bound, the second stands in an `allOf`.
fn mark_decimal(schema: &mut Value) {
    let Some(mark) = decimal_mark(schema) else {
        return;
    };
    walk::for_each_mut(schema, |part| {
        if let Value::Object(part) = part {
            part.insert(DECIMAL_KEYWORD.into(), mark.into());
        }
    });
}

fn remove_private_format(schema: &mut Value) {
    let format = schema["format"].as_str().and_then(Format::named);
    if let Some(schema) = schema
        .as_object_mut()
        .filter(|_| format.is_some_and(Format::is_private))
    {
        schema.retain(|keyword, _| keyword != "format");
    }
}
