//! Grades the changes that leave the same calls valid: to defaults, secrecy and descriptions.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ptr;

use serde_json::Value;
use tooldef_schema::walk;

use super::Severity::{Breaking, Compatible, Unsafe};
use super::cases::{allows_type, item};
use super::schema::{list, members, target};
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
        } else if seen.len() > MAX_PLACES {
            let severity = if is_keyed { Unsafe } else { Breaking };
            return report.add(
                severity,
                "its input schema changed, and is too large to compare",
            );
        }
        compare_place(report, &argument(&pointer), &old, &new, is_keyed);
        for step in BTreeSet::from_iter(old.steps().chain(new.steps())) {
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
        let consequence = "so logs, records and refusals may show it";
        report.add(
            Unsafe,
            format!("{name} is no longer `sensitive`, {consequence}"),
        );
    } else if is_in_both && new.is_marked && !old.is_hidden() {
        report.add(Compatible, format!("{name} is now `sensitive`"));
    }
    if is_in_both && old.all("description") != new.all("description") {
        report.add(Compatible, format!("{name} has another description"));
    }
    let defaults = |place: &Place<'_>| match &place.all("default")[..] {
        [] => "none".to_owned(),
        all => Vec::from_iter(all.iter().map(ToString::to_string)).join(" or "),
    };
    if old.all("default") != new.all("default") {
        let clause = format!(
            "the default of {name} went from {} to {}",
            defaults(old),
            defaults(new)
        );
        if is_keyed {
            let consequence = "A repeat is known by its arguments with their defaults, so an \
                               earlier call's repeat may run again, or be refused as a conflict";
            report.add(Unsafe, format!("{clause}. {consequence}"));
        } else if is_in_both {
            report.add(
                Compatible,
                clause + ", so a call that omits it may act differently",
            );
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
                let children = walk::children(schema).into_iter();
                let in_place = children.filter(|child| IN_PLACE.contains(&child.keyword));
                pending.extend(
                    in_place
                        .map(|child| child.schema)
                        .chain(target(root, schema)),
                );
            }
        }
        let mut declaring = HashMap::<_, Vec<_>>::new();
        let mut open = Vec::new();
        for (position, schema) in schemas.iter().enumerate() {
            for (name, _) in members(&schema["properties"]) {
                declaring.entry(name.as_str()).or_default().push(position);
            }
            let rest = [
                "patternProperties",
                "additionalProperties",
                "unevaluatedProperties",
            ];
            if rest
                .iter()
                .any(|keyword| schema.get(keyword).is_some_and(|rest| rest != false))
            {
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

    fn is_hidden(&self) -> bool {
        self.is_inside_secret || self.is_marked
    }

    fn steps(&self) -> impl Iterator<Item = Step<'a>> {
        let children = self.schemas.iter().flat_map(|&schema| {
            let names = members(&schema["properties"]).map(|(name, _)| Step::Member(name));
            let positions = list(&schema["prefixItems"])
                .len()
                .max(list(&schema["items"]).len());
            names.chain((0..positions).map(Step::Item))
        });
        children.chain([Step::OtherMembers, Step::OtherItems])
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
                let keywords = ["additionalProperties", "unevaluatedProperties"];
                found.extend(
                    keywords
                        .into_iter()
                        .filter_map(|keyword| schema.get(keyword)),
                );
            } else {
                let keywords = ["items", "additionalItems", "unevaluatedItems", "contains"];
                found.extend(
                    keywords
                        .into_iter()
                        .filter_map(|keyword| schema.get(keyword)),
                );
            }
        }
        // Where nothing speaks of a place, as inside a `Value`, it can hold anything, a secret too.
        let is_closed = |schema: &&Value| {
            let rest = ["additionalProperties", "unevaluatedProperties"];
            rest.iter().any(|keyword| schema[keyword] == false)
        };
        if found.is_empty()
            && !(matches!(step, Step::Member(_)) && self.schemas.iter().any(is_closed))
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
    let defers = ["$ref", "allOf", "anyOf", "oneOf"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some());
    allows_type(schema, container) && !defers
}
