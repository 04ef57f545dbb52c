//! Grades the changes that leave the same calls valid: to defaults, secrecy and descriptions.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ptr;

use serde_json::Value;
use tooldef_schema::walk;

use super::Severity::{Breaking, Compatible, Unsafe};
use super::cases::{allows_type, item};
use super::schema::{has_any, list, members, target};
use super::signature::argument;
use super::{Entry, Report};

const MAX_PLACES: usize = 100_000;

static ANYTHING: Value = Value::Bool(true);

/// The keywords whose subschemas speak of the same value as their parent.
const IN_PLACE: [&str; 8] = [
    "allOf",
    "anyOf",
    "oneOf",
    "if",
    "then",
    "else",
    "dependentSchemas",
    "propertyNames",
];

/// The keywords that speak of the members and the items that have no subschema of their own.
const OTHER_MEMBERS: [&str; 2] = ["additionalProperties", "unevaluatedProperties"];
const OTHER_ITEMS: [&str; 4] = ["items", "additionalItems", "unevaluatedItems", "contains"];

/// Walks both input schemas together, nearest places first.
pub(super) fn compare(report: &mut Report<'_>, old: &Entry, new: &Entry) {
    let is_keyed = old.is_keyed();
    let old = Place::root(&old.input_schema);
    let new = Place::root(&new.input_schema);
    let mut pending = VecDeque::from([(String::new(), old, new)]);
    let mut seen = HashSet::new();
    while let Some((pointer, old, new)) = pending.pop_front() {
        if !seen.insert((old.identity(), new.identity())) {
            continue;
        }
        if seen.len() > MAX_PLACES {
            let severity = if is_keyed { Unsafe } else { Breaking };
            let clause = "its input schema changed, and is too large to compare";
            report.add(severity, clause);
            return;
        }
        compare_place(report, &argument(&pointer), &old, &new, is_keyed);
        for step in BTreeSet::from_iter([old.steps(), new.steps()].concat()) {
            let pointer = match step {
                Step::Member(name) => walk::pointer(&pointer, name),
                Step::Item(position) => format!("{pointer}/{position}"),
                Step::OtherMembers | Step::OtherItems => format!("{pointer}/*"),
            };
            pending.push_back((pointer, old.below(step), new.below(step)));
        }
    }
}

fn compare_place(
    report: &mut Report<'_>,
    name: &str,
    old: &Place<'_>,
    new: &Place<'_>,
    is_keyed: bool,
) {
    let is_in_both = !old.schemas.is_empty() && !new.schemas.is_empty();
    if is_in_both && old.is_marked && !new.is_hidden() {
        let clause =
            format!("{name} is no longer `sensitive`, so logs, records and refusals may show it");
        report.add(Unsafe, clause);
    } else if is_in_both && new.is_marked && !old.is_hidden() {
        report.add(Compatible, format!("{name} is now `sensitive`"));
    }
    if is_in_both && old.all("description") != new.all("description") {
        report.add(Compatible, format!("{name} has another description"));
    }
    if old.all("default") != new.all("default") {
        let (before, now) = (old.defaults(), new.defaults());
        let clause = format!("the default of {name} went from {before} to {now}");
        if is_keyed {
            let consequence = "A repeat is known by its arguments with their defaults, so an \
                               earlier call's repeat may run again, or be refused as a conflict";
            report.add(Unsafe, format!("{clause}. {consequence}"));
        } else if is_in_both {
            let clause = clause + ", so a call that omits it may act differently";
            report.add(Compatible, clause);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step<'a> {
    Member(&'a str),
    OtherMembers,
    Item(usize),
    OtherItems,
}

/// Every subschema that may apply at one place in the arguments. None means that there is no such
/// place.
struct Place<'a> {
    root: &'a Value,
    schemas: Vec<&'a Value>,
    /// For each member's name, the positions of the schemas that declare it.
    declaring: HashMap<&'a str, Vec<usize>>,
    /// The positions of the schemas that speak of members which they do not declare.
    open: Vec<usize>,
    is_inside_secret: bool,
    is_marked: bool,
}

impl<'a> Place<'a> {
    fn root(root: &'a Value) -> Self {
        Self::new(root, vec![root], false)
    }

    fn new(root: &'a Value, mut pending: Vec<&'a Value>, is_inside_secret: bool) -> Self {
        let mut schemas = Vec::new();
        let mut seen = HashSet::new();
        while let Some(schema) = pending.pop() {
            if schema != false && seen.insert(ptr::from_ref(schema)) {
                schemas.push(schema);
                for child in walk::children(schema) {
                    if IN_PLACE.contains(&child.keyword) {
                        pending.push(child.schema);
                    }
                }
                pending.extend(target(root, schema));
            }
        }
        let mut declaring = HashMap::<_, Vec<_>>::new();
        let mut open = Vec::new();
        for (position, schema) in schemas.iter().enumerate() {
            for (name, _) in members(&schema["properties"]) {
                declaring.entry(name.as_str()).or_default().push(position);
            }
            let mut others = values(schema, &OTHER_MEMBERS).chain(schema.get("patternProperties"));
            if others.any(|other| other != false) {
                open.push(position);
            }
        }
        Self {
            root,
            is_marked: schemas.iter().any(|schema| schema["x-sensitive"] == true),
            schemas,
            declaring,
            open,
            is_inside_secret,
        }
    }

    fn identity(&self) -> (Vec<*const Value>, bool) {
        let addresses = self.schemas.iter().map(|&schema| ptr::from_ref(schema));
        (addresses.collect(), self.is_inside_secret)
    }

    fn all(&self, keyword: &str) -> Vec<&'a Value> {
        self.schemas
            .iter()
            .filter_map(|&schema| schema.get(keyword))
            .collect()
    }

    fn defaults(&self) -> String {
        let all: Vec<_> = self
            .all("default")
            .iter()
            .map(ToString::to_string)
            .collect();
        if all.is_empty() {
            return "none".into();
        }
        all.join(" or ")
    }

    /// Whether some schema here refuses the members that it does not declare.
    fn is_closed(&self) -> bool {
        let mut others = self
            .schemas
            .iter()
            .flat_map(|schema| values(schema, &OTHER_MEMBERS));
        others.any(|other| other == false)
    }

    fn is_hidden(&self) -> bool {
        self.is_inside_secret || self.is_marked
    }

    fn steps(&self) -> Vec<Step<'a>> {
        let mut steps = vec![Step::OtherMembers, Step::OtherItems];
        for &schema in &self.schemas {
            steps.extend(members(&schema["properties"]).map(|(name, _)| Step::Member(name)));
            for tuple in values(schema, &["prefixItems", "items"]) {
                steps.extend((0..list(tuple).len()).map(Step::Item));
            }
        }
        steps
    }

    fn below(&self, step: Step<'_>) -> Self {
        let mut found = Vec::new();
        let positions = match step {
            Step::Member(name) => {
                let declaring = self.declaring.get(name).into_iter().flatten();
                declaring.chain(&self.open).copied().collect()
            }
            _ => BTreeSet::from_iter(0..self.schemas.len()),
        };
        for schema in positions.into_iter().map(|position| self.schemas[position]) {
            let own = match step {
                Step::Member(name) => schema["properties"].get(name),
                Step::Item(position) => item(schema, position).or(schema["items"].get(position)),
                Step::OtherMembers | Step::OtherItems => None,
            };
            if let Some(own) = own {
                found.push(own);
            } else if matches!(step, Step::Member(_) | Step::OtherMembers) {
                found.extend(members(&schema["patternProperties"]).map(|(_, member)| member));
                found.extend(values(schema, &OTHER_MEMBERS));
            } else {
                found.extend(values(schema, &OTHER_ITEMS));
            }
        }
        // Where nothing speaks of a place, as inside a `Value`, it can hold anything, a secret too.
        if found.is_empty()
            && !(matches!(step, Step::Member(_)) && self.is_closed())
            && self.schemas.iter().any(|schema| is_open(schema, step))
        {
            found.push(&ANYTHING);
        }
        Self::new(self.root, found, self.is_hidden())
    }
}

/// Whether `schema` takes the container that `step` goes into, without leaving that to others.
fn is_open(schema: &Value, step: Step<'_>) -> bool {
    let container = match step {
        Step::Member(_) | Step::OtherMembers => "object",
        Step::Item(_) | Step::OtherItems => "array",
    };
    allows_type(schema, container) && !has_any(schema, &["$ref", "allOf", "anyOf", "oneOf"])
}

/// The values of those of `keywords` that `schema` has.
fn values<'a>(schema: &'a Value, keywords: &[&str]) -> impl Iterator<Item = &'a Value> {
    keywords.iter().filter_map(|keyword| schema.get(keyword))
}
