//! Proves that an outer schema takes every value that an inner one does, or says where it may not.
//!
//! The proof is sound and not complete: what it cannot follow is a finding, never a pass.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ptr;

use serde_json::Value;
use tooldef_schema::walk;

use super::branches::Branches;
use super::cases::{Case, cases, item};
use super::demand::{Demand, Finding};
use super::scalars::{self, ValueLists};
use super::schema::{CONTEXTUAL, OPAQUE, Roots};
use super::schema::{dereference, first_of, has_any, is_plain, list, members, target};

/// Past these limits on the work and on the stack, a change counts as unproven.
const MAX_STEPS: usize = 1_000_000;
const MAX_DEPTH: usize = 100;

/// A type that is used in many places would repeat its findings at each.
const MAX_FINDINGS: usize = 100;

/// What `outer` asks for and `inner` does not make sure of, in their subschemas at `pointer`.
pub(super) fn unmet_demands(inner: &Value, outer: &Value, pointer: &str) -> Vec<Finding> {
    let can_follow = inner["$schema"] == outer["$schema"] && is_plain(inner) && is_plain(outer);
    let verdict = match inner.pointer(pointer).zip(outer.pointer(pointer)) {
        Some((inner_part, outer_part)) if can_follow => {
            Prover::new(Roots { inner, outer }).compare(&[inner_part], outer_part)
        }
        _ if without_descriptions(inner) == without_descriptions(outer) => Verdict::default(),
        _ => Verdict::unproven("its draft, or to a schema with unusual references,"),
    };
    verdict.findings
}

fn without_descriptions(schema: &Value) -> Value {
    let mut schema = schema.clone();
    walk::for_each_mut(&mut schema, |part| {
        if let Value::Object(keywords) = part {
            keywords.remove("description");
        }
    });
    schema
}

#[derive(Clone, Default)]
struct Verdict {
    /// It is empty if every inner value passes.
    findings: Vec<Finding>,
    /// Whether it is proved that no inner value passes, which `oneOf` needs of its other branches.
    is_disjoint: bool,
}

impl Verdict {
    fn unmet(demand: Demand) -> Self {
        let mut verdict = Self::default();
        verdict.add("", demand);
        verdict
    }

    fn disjoint(demand: Demand) -> Self {
        Self {
            is_disjoint: true,
            ..Self::unmet(demand)
        }
    }

    fn unproven(part: &str) -> Self {
        Self::unmet(Demand::Unproven(part.into()))
    }

    fn add(&mut self, place: &str, demand: Demand) {
        let place = place.to_owned();
        let finding = Finding { place, demand };
        if self.findings.len() < MAX_FINDINGS && !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    /// Adds the findings of another schema that the same value must meet.
    fn and(&mut self, other: Self) {
        self.is_disjoint |= other.is_disjoint;
        self.nest("", other);
    }

    /// Adds the findings about a part of the value.
    fn nest(&mut self, place: &str, part: Self) {
        for finding in part.findings {
            self.add(&format!("{place}{}", finding.place), finding.demand);
        }
    }
}

/// The addresses of some inner subschemas, and of an outer one.
type Question = (Vec<*const Value>, *const Value);

struct Prover<'a> {
    roots: Roots<'a>,
    /// What is proved or being proved, in order. A recursive type is taken to pass where it meets
    /// itself: values are finite, so one that fails also fails at some other place.
    assumed: Vec<Question>,
    is_assumed: HashSet<Question>,
    refuted: HashMap<Question, Verdict>,
    /// Without these three caches, each variant of an enum would be compared with every other.
    alike: HashMap<(*const Value, *const Value), bool>,
    lists: ValueLists,
    unions: HashMap<*const Value, Branches<'a>>,
    steps: usize,
    depth: usize,
}

impl<'a> Prover<'a> {
    fn new(roots: Roots<'a>) -> Self {
        Self {
            roots,
            assumed: Vec::new(),
            is_assumed: HashSet::new(),
            refuted: HashMap::new(),
            alike: HashMap::new(),
            lists: ValueLists::default(),
            unions: HashMap::new(),
            steps: 0,
            depth: 0,
        }
    }

    /// Holds the values that meet all of `inner` against `outer`.
    fn compare(&mut self, inner: &[&'a Value], outer: &'a Value) -> Verdict {
        let roots = self.roots;
        let inner: Vec<_> = inner
            .iter()
            .map(|part| dereference(roots.inner, part))
            .collect();
        let outer = dereference(roots.outer, outer);
        let addresses = inner.iter().map(|&part| ptr::from_ref(part)).collect();
        let question: Question = (addresses, ptr::from_ref(outer));
        if let Some(verdict) = self.refuted.get(&question) {
            return verdict.clone();
        }
        if inner.iter().any(|part| roots.are_alike(part, outer))
            || !self.is_assumed.insert(question.clone())
        {
            return Verdict::default();
        }
        let start = self.assumed.len();
        self.assumed.push(question.clone());
        let verdict = self.compare_cases(&inner, outer);
        if !verdict.findings.is_empty() {
            // What was proved meanwhile may have rested on this.
            for withdrawn in self.assumed.drain(start..) {
                self.is_assumed.remove(&withdrawn);
            }
            self.refuted.insert(question, verdict.clone());
        }
        verdict
    }

    fn compare_cases(&mut self, inner: &[&'a Value], outer: &'a Value) -> Verdict {
        let Some(cases) = cases(self.roots.inner, inner) else {
            return Verdict::unproven("its many variants");
        };
        let mut verdict = Verdict {
            is_disjoint: !cases.is_empty(),
            ..Verdict::default()
        };
        for case in &cases {
            let own = self.case(case, outer);
            verdict.is_disjoint &= own.is_disjoint;
            verdict.nest("", own);
        }
        verdict
    }

    fn case(&mut self, case: &Case<'a>, outer: &'a Value) -> Verdict {
        self.steps += 1;
        if outer == false {
            return Verdict::disjoint(Demand::Absent);
        }
        let is_hard = has_any(outer, CONTEXTUAL) || outer.get("oneOf").is_some();
        if !outer.is_object() || (is_hard && self.is_unchanged(case, outer)) {
            return Verdict::default();
        }
        if let Some(demand) = scalars::exclusion(case, outer, &mut self.lists) {
            return Verdict::disjoint(demand);
        }
        if self.steps > MAX_STEPS || self.depth > MAX_DEPTH {
            return Verdict::unproven("a very large or deep schema");
        }
        self.depth += 1;
        let mut verdict = match case.type_name {
            "object" => self.object(case, outer),
            "array" => self.array(case, outer),
            _ => Verdict::default(),
        };
        for demand in scalars::demands(case, outer, &mut self.lists) {
            verdict.add("", demand);
        }
        let referred = target(self.roots.outer, outer);
        for conjunct in list(&outer["allOf"]).iter().chain(referred) {
            verdict.and(self.case(case, conjunct));
        }
        for keyword in ["anyOf", "oneOf"] {
            if let Some(branches) = outer.get(keyword) {
                verdict.and(self.union(case, list(branches), keyword == "oneOf"));
            }
        }
        if let Some(keyword) = self.unproven_keyword(case, outer) {
            verdict.and(Verdict::unproven(&format!("`{keyword}`")));
        }
        self.depth -= 1;
        verdict
    }

    /// Whether some part of `case` is `outer`, apart from annotations. The check follows every
    /// reference, so it is made only where a proof would cost more, or be impossible.
    fn is_unchanged(&mut self, case: &Case<'a>, outer: &'a Value) -> bool {
        case.parts.iter().any(|&part| {
            let known = self.alike.entry((part, outer));
            *known.or_insert_with(|| self.roots.are_alike(part, outer))
        })
    }

    fn unproven_keyword(&self, case: &Case<'a>, outer: &'a Value) -> Option<&'static str> {
        let old_tuple: Option<&[&str]> = outer["items"].is_array().then_some(&["items"]);
        for group in OPAQUE.iter().copied().chain(old_tuple) {
            let mut parts = case.parts.iter();
            if let Some(keyword) = first_of(outer, group)
                && !parts.any(|part| self.roots.agree_on(group, part, outer))
            {
                return Some(keyword);
            }
        }
        first_of(outer, CONTEXTUAL)
    }

    fn union(&mut self, case: &Case<'a>, branches: &'a [Value], is_exclusive: bool) -> Verdict {
        let branches = self
            .unions
            .entry(branches.as_ptr())
            .or_insert_with(|| Branches::new(self.roots.outer, branches))
            .candidates(case);
        if !is_exclusive
            && branches
                .iter()
                .any(|branch| self.is_unchanged(case, branch))
        {
            return Verdict::default();
        }
        let mut verdicts = Vec::new();
        for branch in branches {
            let verdict = self.case(case, branch);
            if verdict.findings.is_empty() && !is_exclusive {
                return verdict;
            }
            verdicts.push((branch, verdict));
        }
        let open = verdicts
            .iter()
            .filter(|(_, verdict)| !verdict.is_disjoint)
            .count();
        if is_exclusive && open > 1 {
            return Verdict::unproven("`oneOf`");
        }
        // Report the findings of the branch that this variant has become: they name what changed.
        let label = case.label();
        let nearest = verdicts
            .into_iter()
            .filter(|(branch, verdict)| !verdict.is_disjoint || self.has_variant(branch, &label))
            .map(|(_, verdict)| verdict)
            .min_by_key(|verdict| verdict.findings.len());
        let mut verdict = nearest.unwrap_or_else(|| Verdict::disjoint(Demand::Not(label)));
        verdict.is_disjoint = open == 0;
        verdict
    }

    fn has_variant(&self, outer: &'a Value, label: &str) -> bool {
        let cases = cases(self.roots.outer, &[outer]).unwrap_or_default();
        cases.iter().any(|case| case.label() == label)
    }

    fn object(&mut self, case: &Case<'a>, outer: &'a Value) -> Verdict {
        let mut verdict = Verdict::default();
        let others = outer.get("additionalProperties");
        let declared = case.declared().chain(members(&outer["properties"]));
        for name in BTreeSet::from_iter(declared.map(|(name, _)| name)) {
            let own = outer["properties"].get(name);
            let Some(schema) = own.or(others) else {
                continue;
            };
            let place = walk::pointer("", name);
            let inner = case.member(name);
            let member = self.compare(&inner, schema);
            // A pattern may take the member, so that `others` does not apply to it.
            let is_certain = own.is_some() || outer.get("patternProperties").is_none();
            verdict.is_disjoint |= member.is_disjoint && is_certain && case.requires(name);
            if inner.is_empty() && !member.findings.is_empty() {
                verdict.add(&place, Demand::Declared);
            } else {
                verdict.nest(&place, member);
            }
        }
        for name in list(&outer["required"]).iter().filter_map(Value::as_str) {
            if !case.requires(name) {
                verdict.add(&walk::pointer("", name), Demand::Present);
                verdict.is_disjoint |= case.member(name).into_iter().any(|member| member == false);
            }
        }
        verdict.nest("/*", self.undeclared_members(case, outer));
        verdict
    }

    fn undeclared_members(&mut self, case: &Case<'a>, outer: &'a Value) -> Verdict {
        let mut verdict = Verdict::default();
        for (pattern, schema) in members(&outer["patternProperties"]) {
            let inner = case
                .all("patternProperties")
                .filter_map(|patterns| patterns.get(pattern));
            verdict.and(self.compare(&Vec::from_iter(inner), schema));
        }
        let Some(others) = outer.get("additionalProperties") else {
            return verdict;
        };
        // Any one part accounts for every member: by its name, by a pattern, or as one of the rest.
        let strictest = case
            .parts
            .iter()
            .filter(|part| part.get("additionalProperties").is_some())
            .max_by_key(|part| part["additionalProperties"] == false);
        let Some(&part) = strictest else {
            verdict.and(self.compare(&[], others));
            return verdict;
        };
        verdict.and(self.compare(&[&part["additionalProperties"]], others));
        for (pattern, schema) in members(&part["patternProperties"]) {
            if outer["patternProperties"].get(pattern).is_none() {
                verdict.and(self.compare(&[schema], others));
            }
        }
        verdict
    }

    fn array(&mut self, case: &Case<'a>, outer: &'a Value) -> Verdict {
        let tuples = case.all("prefixItems").chain(outer.get("prefixItems"));
        let fixed = tuples.map(|tuple| list(tuple).len()).max().unwrap_or(0);
        let longest = case.all("maxItems").filter_map(Value::as_u64).min();
        let mut verdict = Verdict::default();
        for position in 0..=fixed {
            if longest.is_some_and(|longest| position as u64 >= longest) {
                break;
            }
            let Some(schema) = item(outer, position) else {
                break;
            };
            let inner = case.parts.iter().filter_map(|part| item(part, position));
            let place = if position < fixed {
                format!("/{position}")
            } else {
                "/*".into()
            };
            verdict.nest(&place, self.compare(&Vec::from_iter(inner), schema));
        }
        verdict
    }
}
