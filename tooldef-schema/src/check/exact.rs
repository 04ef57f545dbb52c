//! Sees to it that valid arguments mean to a derived tool's types what they meant to its schema.
//!
//! Left alone, `BigDecimal` reads the number `0.1` as the nearest float, 0.1000000000000000055…,
//! and `rust_decimal` rounds a string after 28 places, perhaps past a bound. A set of UUIDs would
//! lose one of two spellings of an id, and so be shorter than its schema allows. chrono reads
//! `15-03-24` as a day in the year 15.

use std::collections::HashSet;

use super::canonical::canonicalise;
use super::describe::WITHOUT_REPEATS;
use super::expected::ExpectedTypes;
use super::graph::{Graph, holds, types};
use crate::Limits;
use crate::format::{Decimal, Format, has_short_year};
use crate::json::{Document, Node, QUOTE_IT, Slot, Violation, Violations, literals, numbers};

/// A float tells apart all decimals of this many digits. A longer number may have been rounded on
/// its way here, and a key or a stored approval would round it again.
const MAX_FLOAT_DIGITS: usize = 15;

/// Reading a `BigDecimal` takes quadratic time, and adding 1 to `1e999999999` takes a gigabyte.
const MAX_DECIMAL_DIGITS: usize = 10_000;

/// What [`check`] looks at.
pub(super) const CHECKED: u8 = holds::EXACT | holds::DATE;

/// The text that each decimal is to be decoded from, unless something cannot arrive exactly.
pub(super) fn check(
    graph: &Graph,
    document: &Document,
    limits: &Limits,
) -> Result<Vec<(usize, String)>, Violations> {
    let mut walk = Walk {
        numbers: numbers(document)
            .map(|(index, _)| index)
            .zip(literals(&document.text)),
        respelt: Vec::new(),
        violations: Vec::new(),
        limit: limits.violations,
    };
    walk.visit(ExpectedTypes::root(graph), document.root());
    if !walk.violations.is_empty() {
        return Err(Violations::within(walk.violations, limits));
    }
    Ok(walk.respelt)
}

struct Walk<N> {
    /// The index and the text of each number that the walk has not passed.
    numbers: N,
    respelt: Vec<(usize, String)>,
    violations: Vec<Violation>,
    limit: usize,
}

impl<'a, N: Iterator<Item = (usize, &'a str)>> Walk<N> {
    fn visit(&mut self, expected: ExpectedTypes<'a>, node: Node<'a>) {
        if !expected.holds(CHECKED) || self.violations.len() > self.limit {
            return;
        }
        if node.is_string() || node.slot.is_number() {
            let checked =
                check_year(&expected, node).and_then(|()| self.check_decimal(&expected, node));
            self.violations.extend(checked.err());
            return;
        }
        let expected = expected.narrowed_to_node(node);
        let before = self.violations.len();
        for (segment, child) in node.entries() {
            self.visit(expected.child(segment), child);
        }
        if self.violations.len() == before && has_repeats(&expected, node) {
            self.violations
                .push(Violation::of_value(node, WITHOUT_REPEATS.into()));
        }
    }

    fn check_decimal(
        &mut self,
        expected: &ExpectedTypes<'a>,
        node: Node<'a>,
    ) -> Result<(), Violation> {
        if !expected.holds(holds::EXACT) {
            return Ok(());
        }
        let (text, own) = match node.slot {
            Slot::String { .. } => (node.text(), types::STRING),
            Slot::Float(_) => (self.literal(node), types::FRACTION),
            _ => (self.literal(node), types::INTEGER),
        };
        let format = expected.formatted(text, own).map(|found| found.format);
        let (Some(Format::Decimal), Some(decimal)) = (format, Decimal::parse(text)) else {
            return Ok(());
        };
        let magnitude = decimal.magnitude().unsigned_abs();
        if text.len() > MAX_DECIMAL_DIGITS || magnitude > MAX_DECIMAL_DIGITS as u64 {
            let expected = format!("a decimal number of at most {MAX_DECIMAL_DIGITS} digits");
            return Err(Violation::of_value(node, expected));
        }
        if let Slot::Float(float) = node.slot
            && (decimal.significant_digits() > MAX_FLOAT_DIGITS
                || Decimal::parse(&format!("{float:e}")).as_ref() != Some(&decimal))
        {
            return Err(Violation::of_number(node, text, QUOTE_IT.into()));
        }
        let would_be_rounded = !decimal.is_fixed_precision() && !decimal.is_integer();
        if would_be_rounded || text.contains(['e', 'E']) {
            self.respelt.push((node.index(), decimal.to_string()));
        } else if own == types::FRACTION {
            self.respelt.push((node.index(), text.to_owned()));
        }
        Ok(())
    }

    /// A number as it was written. Normalising keeps the numbers in the order of the text.
    fn literal(&mut self, node: Node<'a>) -> &'a str {
        let found = self.numbers.find(|&(index, _)| index == node.index());
        debug_assert!(found.is_some());
        found.map_or("", |(_, literal)| literal)
    }
}

/// Whether a set holds one value in two spellings.
fn has_repeats(expected: &ExpectedTypes<'_>, node: Node<'_>) -> bool {
    if node.items().left < 2 || !expected.is_set() {
        return false;
    }
    let mut seen = HashSet::new();
    node.items().enumerate().any(|(position, item)| {
        let mut item = item.to_value();
        canonicalise(expected.item(position), &mut item);
        !seen.insert(item)
    })
}

fn check_year(expected: &ExpectedTypes<'_>, node: Node<'_>) -> Result<(), Violation> {
    if node.is_string()
        && has_short_year(node.text())
        && let Some(found) = expected.formatted(node.text(), types::STRING)
        && found.format.has_date()
    {
        return Err(Violation::of_value(node, found.format.description().into()));
    }
    Ok(())
}
