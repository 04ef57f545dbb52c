//! A tool's compiled schema, and the steps by which arguments are held against it.

use std::sync::{Arc, OnceLock};

use jsonschema::Draft;
use serde_json::{Map, Value};

use super::build::build;
use super::cost::{self, MAX_SCHEMA_DEPTH};
use super::expected::ExpectedTypes;
use super::graph::{Graph, ROOT, holds};
use super::instance::Validator;
use super::matcher::explain;
use super::normalise::{Pass, edits, with_defaults};
use super::published::Published;
use super::sensitive::Secrecy;
use super::validator::{undecided_match, validator};
use super::{decoded, exact, legacy_pattern, map_keys, untagged};
use crate::derive::{Evaluation, Signature};
use crate::format::{DECIMAL_KEYWORD, decimal_mark};
use crate::json::{self, Document, Fate, Guide, ParseError, Slot, Violation, Violations};
use crate::{InputSchema, Limits, PropertyOrder, walk};

/// A schema that is ready to check arguments.
pub struct CompiledSchema {
    published: Published,
    order: PropertyOrder,
    validator: Validator,
    graph: Arc<Graph>,
    /// How deeply arguments may nest before following this schema could overflow the stack.
    max_depth: usize,
    /// The parameters that have a default. A schema given at run time only describes its defaults.
    defaults: Vec<ArgumentDefault>,
    signature: Option<Signature>,
    /// The graph of the signature's own schema, with the defaults that the tool was declared with.
    reading_graph: OnceLock<Option<Arc<Graph>>>,
    null_clears: bool,
    may_decode_twice: bool,
    may_ignore_errors: bool,
}

/// What an omitted argument stands for.
struct ArgumentDefault {
    name: &'static str,
    declared: Value,
    /// Absent where the default is `None`, which is what an omitted option is anyway.
    document: Option<Document>,
    compute: Option<fn() -> serde_json::Result<Value>>,
}

impl CompiledSchema {
    /// Compiles a schema, or says in a clause what is wrong with it.
    pub fn compile(input: InputSchema) -> Result<Self, String> {
        let json = input.json?;
        if !json::is_within_depth(&json, MAX_SCHEMA_DEPTH) {
            json::discard(json);
            let reason = format!("it is nested more than {MAX_SCHEMA_DEPTH} levels deep");
            return Err(does_not_compile(reason));
        }
        let signature = input.signature.as_ref();
        let is_derived = signature.is_some();
        let mut enforced = json.clone();
        if is_derived {
            walk::for_each_mut(&mut enforced, mark_decimal);
        }
        let (graph, max_depth, validator) = enforce(&enforced, is_derived)
            .or_else(|reason| match legacy_pattern::rewrite_all(&enforced) {
                Some(rewritten) => enforce(&rewritten, is_derived),
                None => Err(reason),
            })
            .map_err(does_not_compile)?;
        // A derived schema has definitions only for its recursive types.
        let is_recursive = is_derived && json.get("$defs").is_some();
        Ok(Self {
            defaults: argument_defaults(signature, &input.defaults).map_err(does_not_compile)?,
            published: Published::new(json, signature),
            may_decode_twice: is_recursive && untagged::may_decode_twice(&graph),
            may_ignore_errors: signature.is_some_and(|own| decoded::may_ignore_errors(own, &graph)),
            order: input.order,
            null_clears: input.null_clears,
            signature: input.signature,
            reading_graph: OnceLock::new(),
            graph: Arc::new(graph),
            validator,
            max_depth,
        })
    }

    #[inline]
    fn is_derived(&self) -> bool {
        self.signature.is_some()
    }

    /// The schema that is published.
    pub fn json(&self) -> &Value {
        self.published.json()
    }

    /// The order in which its properties were declared.
    pub fn order(&self) -> &PropertyOrder {
        &self.order
    }

    /// Stops publishing the defaults that are worked out, if one of them has changed. Nothing else
    /// tells a constant from the number of the day.
    pub fn review_defaults(&self) {
        if let Some(signature) = &self.signature {
            self.published.review_defaults(signature);
        }
    }

    /// The schema with all that a model is spared, such as the format that tells an `IpAddr` from a
    /// `String`.
    pub fn unabridged(&self) -> &Value {
        self.published.unabridged()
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
        let root = &self.graph[ROOT];
        let needs_guide =
            root.holds(holds::SENSITIVE) || (root.holds(holds::FORMAT) && self.is_derived());
        json::parse(text, limits, needs_guide.then(|| self.graph.clone() as _))
    }

    /// As [`parse_text`](Self::parse_text), for arguments that were parsed already.
    pub fn parse_value(&self, value: Value, limits: &Limits) -> Result<Document, ParseError> {
        self.parse_text(json::serialise(value, limits)?, limits)
    }

    /// Normalises and validates what this schema parsed, then adds the parameters' defaults.
    #[inline]
    pub fn validate(&self, document: &mut Document, limits: &Limits) -> Result<(), Violations> {
        self.check(document, limits)?;
        let mut has_new_default = false;
        for default in &self.defaults {
            if document.contains(default.name) {
                continue;
            }
            let now = default.compute.map(|compute| compute().unwrap_or_default());
            match (now, &default.document) {
                (Some(now), _) if now != default.declared => {
                    if !now.is_null() {
                        let now = json::read(now.to_string(), limits, None)
                            .map_err(|_| Violation::missing(document.root(), default.name, None))?;
                        document.insert(default.name, &now);
                        has_new_default = true;
                    }
                }
                (_, Some(declared)) => document.insert(default.name, declared),
                (_, None) => {}
            }
        }
        // Only the declared defaults were held against the schema when the tool was built.
        if has_new_default && !cost::verdict(&self.validator, &self.graph, document)? {
            return Err(explain(&self.graph, document.root(), limits.violations));
        }
        Ok(())
    }

    /// A document of `arguments`, if they are valid. The limits are wide, because the call has met
    /// its own already, and its defaults may have made it larger.
    pub(super) fn accept(&self, arguments: &Value) -> Option<Document> {
        let limits = Limits {
            argument_bytes: i32::MAX as usize,
            depth: 127,
            violations: 1,
            ..Limits::default()
        };
        let mut document = self.parse_text(arguments.to_string(), &limits).ok()?;
        self.check(&mut document, &limits).ok()?;
        Some(document)
    }

    #[inline]
    fn check(&self, document: &mut Document, limits: &Limits) -> Result<(), Violations> {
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
        if self.may_decode_twice {
            untagged::check(&self.graph, document)?;
        }
        if self.is_derived() && self.graph[ROOT].holds(exact::CHECKED) {
            document.respelt = exact::check(&self.graph, document, limits)?.into();
        }
        if let Some(signature) = &self.signature
            && signature.has_typed_keys
            && let Some(graph) = self.reading_graph(&signature.declared)
        {
            map_keys::check(signature, &graph, document)?;
        }
        document.is_watched = self.may_ignore_errors;
        Ok(())
    }

    /// Refuses a document that serde has just decoded past a bound, or with a part left out. It
    /// must follow [`Document::begin_decoding`] on the same thread.
    #[inline]
    pub fn end_decoding(&self, document: &Document) -> Result<(), Violation> {
        if !document.is_watched {
            return Ok(());
        }
        let ignored = json::take_ignored();
        if ignored.is_empty() && !self.graph[ROOT].holds(holds::OVERLAP) {
            return Ok(());
        }
        decoded::check(&self.graph, document.root(), ignored)
    }

    /// Reads `7.0` as `7` and, if the document is invalid, a null as an omitted property. Returns
    /// whether the document is valid afterwards.
    fn normalise(&self, document: &mut Document, was_valid: bool) -> Result<bool, Violation> {
        let may_change = document.has_whole_float
            || document.slots.iter().any(|slot| matches!(slot, Slot::Null));
        if !may_change || undecided_match(document).is_some() {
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

    /// Valid arguments, with the defaults that their fields had when the tool was declared. Earlier
    /// releases made their keys of this, so it must not change.
    pub fn with_defaults(&self, document: &Document) -> Value {
        if !self.is_derived() {
            return document.to_value();
        }
        with_defaults(&self.graph, document, |_| true)
    }

    pub(super) fn signature(&self) -> Option<&Signature> {
        self.signature.as_ref()
    }

    /// The graph that says what omitted fields are, given the defaults of this moment.
    pub(super) fn reading_graph(&self, now: &Evaluation) -> Option<Arc<Graph>> {
        let signature = self.signature.as_ref()?;
        let graph = if signature.is_unchanged(now) {
            self.reading_graph
                .get_or_init(|| current_graph(signature))
                .clone()
        } else {
            current_graph(signature)
        };
        graph.or_else(|| Some(self.graph.clone()))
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

fn current_graph(signature: &Signature) -> Option<Arc<Graph>> {
    let mut schema = signature.current_schema()?;
    walk::for_each_mut(&mut schema, mark_decimal);
    build(&schema, true).ok().map(Arc::new)
}

fn does_not_compile(reason: String) -> String {
    format!("its schema does not compile: {reason}")
}

/// The graph of a schema, the depth of arguments that it can bear, and its validator.
fn enforce(schema: &Value, is_derived: bool) -> Result<(Graph, usize, Validator), String> {
    let graph = build(schema, is_derived)?;
    let max_depth = cost::max_argument_depth(&graph)?;
    match validator(schema, Draft::default(), is_derived) {
        Ok(validator) => Ok((graph, max_depth, validator)),
        Err(error) => match error.instance_path().as_str() {
            "" => Err(error.to_string()),
            path => Err(format!("{error} (at {path})")),
        },
    }
}

fn argument_defaults(
    signature: Option<&Signature>,
    values: &Map<String, Value>,
) -> Result<Vec<ArgumentDefault>, String> {
    let mut defaults = Vec::new();
    for parameter in signature.iter().flat_map(|signature| &signature.parameters) {
        let name = parameter.name;
        let declared = values.get(name);
        if declared.is_none() && parameter.compute.is_none() {
            continue;
        }
        let document = declared
            .map(|value| json::read(value.to_string(), &Limits::default(), None))
            .transpose()
            .map_err(|_| format!("the default of `{name}` would be refused as an argument"))?;
        defaults.push(ArgumentDefault {
            name,
            declared: declared.cloned().unwrap_or_default(),
            document,
            compute: parameter.compute,
        });
    }
    Ok(defaults)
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
