//! What valid arguments mean to a tool's body: their values, and their one spelling.
//!
//! The schema knows the formats, the sets and most defaults. A type that can be serialised and
//! compared knows more, such as that it lowers its text. So what it writes is used, but only if that
//! decodes to an equal value: two cards that are both written as `"****1111"` must stay two.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde_json::Value;

use super::CompiledSchema;
use super::canonical::{Change, Edit, canonicalise, canonicalise_keys, edit, unordered};
use super::expected::ExpectedTypes;
use super::graph::{Graph, holds};
use super::normalise::with_defaults;
use crate::derive::{Evaluation, Omitted, Parameter, Signature};
use crate::json::Node;
use crate::{Document, Violation};

/// One call's arguments, with serde's defaults as they were at one moment.
///
/// Every method must be given the same schema, and the same document, which that schema validated.
pub struct Reading {
    evaluation: Evaluation,
    /// Absent for a schema that was given, whose body gets the JSON as it is.
    graph: Option<Arc<Graph>>,
    /// The values, and a document of them unless they are those that were sent.
    values: OnceLock<(Value, Option<Document>)>,
    canonical: OnceLock<Value>,
}

impl CompiledSchema {
    /// Whether the body gets all arguments just as they are sent, so that they need no [`Reading`].
    pub fn is_literal(&self) -> bool {
        self.signature()
            .is_none_or(|signature| signature.is_literal)
    }

    /// The same for the argument `name` alone.
    pub fn is_literal_argument(&self, sent: &Document, name: &str) -> bool {
        let Some(signature) = self.signature().filter(|own| !own.is_literal) else {
            return true;
        };
        signature
            .parameters
            .iter()
            .find(|parameter| parameter.name == name)
            .is_some_and(|parameter| !parameter.is_flattened && !parameter.may_tidy())
            && sent.root().get(name).is_some_and(Node::is_scalar)
    }
}

impl Reading {
    /// Fixes the defaults. The rest is worked out when it is asked for.
    pub fn new(schema: &CompiledSchema) -> Self {
        let evaluation = schema
            .signature()
            .map(Signature::evaluate)
            .unwrap_or_default();
        Self {
            graph: schema.reading_graph(&evaluation),
            evaluation,
            values: OnceLock::new(),
            canonical: OnceLock::new(),
        }
    }

    /// The arguments as the body gets them. They are valid, and decode to the same values again.
    pub fn values(&self, schema: &CompiledSchema, sent: &Document) -> &Value {
        &self.settled(schema, sent).0
    }

    /// Decodes one of the [`values`](Self::values).
    pub fn argument<'a, T: Deserialize<'a>>(
        &'a self,
        schema: &CompiledSchema,
        sent: &'a Document,
        name: &str,
    ) -> Result<T, Violation> {
        let document = self.settled(schema, sent).1.as_ref().unwrap_or(sent);
        if let Some(graph) = &self.graph
            && !document.contains(name)
            && let Some(field) = ExpectedTypes::root(graph)
                .narrowed_to_node(document.root())
                .member(name)
                .place()
        {
            if let Some(default) = &graph[field].default {
                return T::deserialize(default)
                    .map_err(|_| Violation::missing(document.root(), name, None));
            } else if graph[field].has_unknown_default() {
                // The body gets a default that nobody can see, so `None` would be a wrong answer.
                return Err(Violation::missing(document.root(), name, None));
            }
        }
        document.argument(name)
    }

    /// What the body is to be decoded from. That is what was sent, unless a default has changed
    /// since it was shown, as today's date does while an authoriser is thinking.
    pub fn document<'a>(&'a self, schema: &CompiledSchema, sent: &'a Document) -> &'a Document {
        match schema.signature() {
            Some(signature) if signature.evaluate() != self.evaluation => {
                self.settled(schema, sent).1.as_ref().unwrap_or(sent)
            }
            _ => sent,
        }
    }

    /// The one spelling of the arguments. Different values never get the same one.
    ///
    /// A default that is new each time is left out, or no repeat would be recognised.
    pub fn canonical(&self, schema: &CompiledSchema, sent: &Document) -> &Value {
        self.canonical.get_or_init(|| {
            let (Some(graph), Some(signature)) = (&self.graph, schema.signature()) else {
                return sent.to_value();
            };
            let root = ExpectedTypes::root(graph);
            let mut arguments = if signature.is_literal {
                sent.to_value()
            } else {
                with_defaults(graph, sent, |field| {
                    !matches!(field.omitted, Some(Omitted::Withheld | Omitted::Drawn))
                })
            };
            // A type must be given a decimal as text, or it would read the nearest float.
            canonicalise(root.clone(), &mut arguments);
            for parameter in &signature.parameters {
                if let Some((part, echo)) = signature.rewritten(parameter, &arguments)
                    && parameter.are_equal(&part, &echo) == Some(true)
                {
                    signature.replace(parameter, &mut arguments, echo);
                    canonicalise(root.clone(), &mut arguments);
                }
            }
            canonicalise_keys(root.clone(), &mut arguments);
            make_harmless_edits(signature, &root, &mut arguments, |change| {
                !matches!(change, Change::Fill(_))
            });
            arguments
        })
    }

    fn settled(&self, schema: &CompiledSchema, sent: &Document) -> &(Value, Option<Document>) {
        self.values.get_or_init(|| {
            let plain = sent.to_value();
            let (Some(graph), Some(signature)) = (&self.graph, schema.signature()) else {
                return (plain, None);
            };
            if signature.is_literal {
                return (plain, None);
            }
            let mut filled = with_defaults(graph, sent, |field| {
                field.omitted != Some(Omitted::Withheld)
            });
            // With `deserialize_with`, a default that is sent may not mean what it does unsent.
            for parameter in &signature.parameters {
                if let Some((before, after)) = signature.changed(parameter, &plain, &filled)
                    && parameter.are_equal(&before, &after) == Some(false)
                {
                    signature.replace(parameter, &mut filled, before);
                }
            }
            let tidied = tidied(signature, graph, filled.clone());
            // A type may write what its schema refuses.
            for values in [tidied, filled] {
                if values == plain {
                    break;
                } else if let Some(document) = schema.accept(&values) {
                    return (values, Some(document));
                }
            }
            (plain, None)
        })
    }
}

/// Adds what only the types know: the defaults that schemars does not give, and tidied text.
fn tidied(signature: &Signature, graph: &Graph, mut arguments: Value) -> Value {
    for parameter in &signature.parameters {
        if let Some((part, echo)) = signature.rewritten(parameter, &arguments) {
            let mut tidy = part.clone();
            overlay(&mut tidy, echo);
            if unordered(tidy.clone()) != unordered(part.clone())
                && parameter.are_equal(&part, &tidy) == Some(true)
            {
                signature.replace(parameter, &mut arguments, tidy);
            }
        }
    }
    let root = ExpectedTypes::root(graph);
    make_harmless_edits(signature, &root, &mut arguments, |change| {
        matches!(change, Change::Fill(_))
    });
    arguments
}

/// Takes the values of `echo`, but keeps the keys and the JSON types that were sent.
fn overlay(sent: &mut Value, echo: Value) {
    match (sent, echo) {
        (Value::Array(items), Value::Array(echoes)) if items.len() == echoes.len() => {
            for (item, echo) in items.iter_mut().zip(echoes) {
                overlay(item, echo);
            }
        }
        (Value::Object(members), Value::Object(echoes)) => {
            for (key, echo) in echoes {
                if let Some(member) = members.get_mut(&key) {
                    overlay(member, echo);
                }
            }
        }
        (sent @ Value::String(_), echo @ Value::String(_))
        | (sent @ Value::Array(_), echo @ Value::Array(_)) => *sent = echo,
        (sent @ Value::Number(_), echo @ Value::Number(_)) if sent.as_f64() != echo.as_f64() => {
            *sent = echo;
        }
        _ => {}
    }
}

/// Tries each edit of the wanted kinds alone, then makes all that left the values as they were.
fn make_harmless_edits(
    signature: &Signature,
    root: &ExpectedTypes<'_>,
    arguments: &mut Value,
    is_wanted: fn(&Change) -> bool,
) {
    if !signature.has_choices || !root.holds(holds::CHOICE) {
        return;
    }
    let mut edits = Vec::new();
    edit(root.clone(), arguments, &mut |offered| {
        if is_wanted(&offered.change) && !edits.contains(&offered) {
            edits.push(offered);
        }
        false
    });
    let can_compare = signature
        .parameters
        .iter()
        .any(Parameter::may_compare_lists);
    edits.retain(|tried| {
        if tried.change == Change::Sort && !can_compare {
            return tried.is_declared;
        }
        let mut after = arguments.clone();
        edit(root.clone(), &mut after, &mut |offered| offered == *tried);
        signature.parameters.iter().all(|parameter| {
            signature
                .changed(parameter, arguments, &after)
                .is_none_or(|(before, after)| is_harmless(tried, parameter, &before, &after))
        })
    });
    if !edits.is_empty() {
        edit(root.clone(), arguments, &mut |offered| {
            edits.contains(&offered)
        });
    }
}

fn is_harmless(edit: &Edit, parameter: &Parameter, before: &Value, after: &Value) -> bool {
    if let Some(are_equal) = parameter.are_equal(before, after) {
        return are_equal;
    }
    match &edit.change {
        _ if edit.is_declared => true,
        // A patch may serialise "clear" and "leave" alike, so what it writes proves nothing here.
        Change::Sort | Change::Omit(Value::Null) | Change::Fill(Value::Null) => false,
        Change::Omit(_) | Change::Fill(_) => {
            let [before, after] = [before, after].map(|part| parameter.echoed(part).map(unordered));
            before.is_some() && before == after
        }
    }
}
