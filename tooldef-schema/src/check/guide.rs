//! Answers what a refusal asks of the schema while a document is parsed or decoded.

use std::fmt;

use serde_json::Value;

use super::expected::ExpectedTypes;
use super::graph::{Graph, ROOT, holds, types};
use super::sensitive::Secrecy;
use crate::format::Format;
use crate::json::{Advice, Guide, Node, Segment, Step, list};

/// How likely it is that a string was refused for its form. The likeliest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Suspicion {
    Unrecognised,
    UnusualSpelling,
    Unknown,
}

impl Guide for Graph {
    fn has_sensitive(&self) -> bool {
        self[ROOT].holds(holds::SENSITIVE)
    }

    fn public_steps(&self, path: &[Step<'_>]) -> usize {
        let mut secrecy = Secrecy::root(self);
        for (number, step) in path.iter().enumerate() {
            if matches!(step.segment, Segment::Key(_)) && secrecy.hides_keys() {
                return number;
            }
            secrecy = secrecy.child(step.segment);
        }
        path.len()
    }

    fn redacted(&self, node: Node<'_>) -> Option<Value> {
        if !self.has_sensitive() {
            return None;
        }
        let mut secrecy = Secrecy::root(self);
        for step in node.path() {
            secrecy = secrecy.child(step.segment);
        }
        let value = node.to_value();
        let redacted = secrecy.redact(&value);
        (redacted != value).then_some(redacted)
    }

    fn takes_decimal(&self, node: Node<'_>) -> bool {
        let variants = ExpectedTypes::at(self, node).variants(types::STRING);
        variants
            .iter()
            .any(|&id| self[id].format == Some(Format::Decimal))
    }

    /// serde copies a tagged, untagged or flattened value before it decodes it, and an error in the
    /// copy has no place. So the refused value may be a container, in which the string is sought.
    fn advise<'a>(&self, node: Node<'a>) -> Option<Advice<'a>> {
        let mut likeliest = None;
        self.find_suspect(ExpectedTypes::at(self, node), node, &mut likeliest);
        let (suspicion, advice) = likeliest?;
        (node.is_string() || suspicion != Suspicion::Unknown).then_some(advice)
    }
}

impl Graph {
    fn find_suspect<'a>(
        &self,
        expected: ExpectedTypes<'_>,
        node: Node<'a>,
        likeliest: &mut Option<(Suspicion, Advice<'a>)>,
    ) {
        if !expected.holds(holds::FORMAT) {
            return;
        }
        if let Some(found) = self.suspect(&expected, node)
            && likeliest.as_ref().is_none_or(|(best, _)| found.0 < *best)
        {
            *likeliest = Some(found);
        }
        let expected = expected.narrowed_to_node(node);
        for (segment, child) in node.entries() {
            self.find_suspect(expected.child(segment), child, likeliest);
        }
    }

    /// `None` unless the value is a string that only formats take, and in the usual form of none.
    fn suspect<'a>(
        &self,
        expected: &ExpectedTypes<'_>,
        node: Node<'a>,
    ) -> Option<(Suspicion, Advice<'a>)> {
        if !node.is_string() {
            return None;
        }
        let text = node.text();
        let mut suspicion = Suspicion::Unrecognised;
        let mut forms = Vec::new();
        for id in expected.variants(types::STRING) {
            match self.listed_values(id) {
                Some(values) if values.iter().any(|value| value == text) => return None,
                Some(_) => continue,
                None => {}
            }
            let format = self[id].format?;
            let mut form = format.description();
            suspicion = suspicion.max(match (format, format.read(text)) {
                (_, Some(reading)) if reading.is_standard => return None,
                (Format::Described(_), _) | (Format::Uri | Format::ZonedDateTime, Some(_)) => {
                    Suspicion::Unknown
                }
                (Format::Decimal, Some(_)) => {
                    form = "a decimal number of at most 28 digits";
                    Suspicion::UnusualSpelling
                }
                (_, Some(_)) => Suspicion::UnusualSpelling,
                (_, None) => Suspicion::Unrecognised,
            });
            if !forms.iter().any(|known| known == form) {
                forms.push(form.to_owned());
            }
        }
        let advice = Advice {
            node,
            form: list(&forms, "or"),
            is_certain: suspicion == Suspicion::Unrecognised,
        };
        (!forms.is_empty()).then_some((suspicion, advice))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").finish_non_exhaustive()
    }
}
