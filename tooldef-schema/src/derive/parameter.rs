//! One argument of a tool, as the macro declares it.

use std::any::type_name;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::panic::catch_unwind;

use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};

use super::alternatives::{Branch, prepend_description};
use super::publish::{Purpose, publish};
use super::rewrite::{Rewriter, Siblings};
use super::sampling::Trial;
use super::source::Describe;
use super::{bounds, defaults, property_pointer, sensitive};
use crate::absent;

/// Decodes a value as a parameter's type, and serialises the result.
pub type Echo = fn(Value) -> Option<Value>;

/// Decodes two values as a parameter's type, and compares them. `None` if the first is refused.
pub type Equality = fn(Value, Value) -> Option<bool>;

/// A parameter's type, and what its attributes say about it.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) name: &'static str,
    pub(super) describe: Describe,
    pub(super) trial: Trial,
    echo: Option<Echo>,
    equality: Option<Equality>,
    /// Whether its type is known to write just what it has read.
    is_primitive: bool,
    pub(crate) is_flattened: bool,
    /// The arguments that a flattened parameter takes, unless it takes all that are left.
    pub(super) fields: Option<BTreeSet<String>>,
    /// Whether it is an `Option<Option<_>>`, for which null is not the same as being omitted.
    pub(super) is_clearable: bool,
    /// What is wrong with the type as one argument.
    fault: Option<&'static str>,
    is_optional: bool,
    is_sensitive: bool,
    description: Option<String>,
    default: Option<Result<Value, String>>,
    /// Works the default out again, unless it is a constant.
    pub(crate) compute: Option<fn() -> serde_json::Result<Value>>,
    range: [Option<String>; 2],
    length: [Option<Value>; 2],
    pattern: Option<String>,
}

impl Parameter {
    /// A parameter of type `T`. It is optional if `T` can be decoded from a missing field.
    pub fn of<'de, T: JsonSchema + Deserialize<'de>>(name: &'static str) -> Self {
        Self {
            name,
            describe: SchemaGenerator::subschema_for::<T>,
            trial: |sample| T::deserialize(sample).is_ok(),
            echo: None,
            equality: None,
            is_primitive: is_primitive::<T>(),
            is_flattened: false,
            fields: None,
            is_clearable: absent::cleared::<T>().is_some()
                && T::schema_id().starts_with("Option<Option<"),
            is_optional: absent::omitted::<T>().is_some(),
            fault: None,
            is_sensitive: false,
            description: None,
            default: None,
            compute: None,
            range: [None, None],
            length: [None, None],
            pattern: None,
        }
    }

    /// Sets what the type can do beyond decoding.
    pub fn traits(&mut self, echo: Option<Echo>, equality: Option<Equality>) {
        self.echo = echo;
        self.equality = equality;
    }

    /// What the type writes for the value that it reads. A secret's `Serialize` may panic.
    pub(crate) fn echoed(&self, value: &Value) -> Option<Value> {
        let echo = self.echo?;
        catch_unwind(|| echo(value.clone())).ok()?
    }

    /// Whether its type may turn what is sent into something else, as one that lowers its text does.
    pub(crate) fn may_tidy(&self) -> bool {
        !self.is_primitive && self.echo.is_some() && self.equality.is_some()
    }

    pub(crate) fn may_compare_lists(&self) -> bool {
        self.is_comparable() && !self.is_primitive
    }

    pub(crate) fn is_comparable(&self) -> bool {
        self.equality.is_some()
    }

    /// Whether two values decode to equal ones. `None` if the type cannot say, or if `one` decodes
    /// to something new each time.
    pub(crate) fn are_equal(&self, one: &Value, other: &Value) -> Option<bool> {
        if self.compare(one, other)? {
            return Some(true);
        }
        let is_stable = self.compare(one, one)?;
        is_stable.then_some(false)
    }

    fn compare(&self, one: &Value, other: &Value) -> Option<bool> {
        let equality = self.equality?;
        catch_unwind(|| equality(one.clone(), other.clone())).ok()?
    }

    /// Sets the text that goes before the type's own description.
    pub fn description(&mut self, text: String) {
        self.description = Some(text);
    }

    /// Sets the value that stands in for an omitted argument.
    pub fn default(&mut self, value: Result<Value, serde_json::Error>) {
        self.default = Some(value.map_err(|error| error.to_string()));
    }

    /// The same for a value that may change, and so is worked out for each call.
    pub fn computed_default(&mut self, compute: fn() -> serde_json::Result<Value>) {
        self.default(compute());
        self.compute = Some(compute);
    }

    /// Narrows a number to these inclusive bounds, which are given as digits so that none is lost.
    pub fn range(&mut self, min: Option<&str>, max: Option<&str>) {
        self.range = [min, max].map(|digits| digits.map(str::to_owned));
    }

    /// Narrows the length of a string, an array or a map to these inclusive bounds.
    pub fn length(&mut self, min: Option<usize>, max: Option<usize>) {
        self.length = [min.map(Value::from), max.map(Value::from)];
    }

    /// Requires a string to match a regular expression.
    pub fn pattern(&mut self, pattern: &str) {
        self.pattern = Some(pattern.to_owned());
    }

    /// Gives the reason, if there is one, why the type cannot be sent under a name.
    pub fn refuse_unless_flattened(&mut self, fault: Option<&'static str>) {
        self.fault = fault;
    }

    /// Marks the value as one that must never be quoted.
    pub fn sensitive(&mut self) {
        self.is_sensitive = true;
    }

    /// Makes the fields of the type arguments of the tool. The name then serves only in errors.
    pub fn flatten(&mut self) {
        self.is_flattened = true;
    }

    /// Where its schema is in that of all the arguments.
    pub(super) fn pointer(&self) -> String {
        property_pointer("", self.name)
    }

    pub(super) fn is_required(&self) -> bool {
        !self.is_optional && !self.is_flattened && self.default.is_none()
    }

    /// Whether this, of `all` the parameters, is decoded from the argument `name`.
    pub(super) fn takes(&self, name: &str, all: &[Self]) -> bool {
        match &self.fields {
            _ if !self.is_flattened => self.name == name,
            Some(fields) => fields.contains(name),
            None => all
                .iter()
                .all(|other| other.is_flattened || other.name != name),
        }
    }

    pub(super) fn reads_null_as_omitted(&self) -> bool {
        let has_default = matches!(&self.default, Some(Ok(value)) if !value.is_null());
        self.is_optional && !self.is_clearable && !has_default
    }

    /// Whether it has an `#[arg(default)]` that cannot change.
    pub(crate) fn has_constant_default(&self) -> bool {
        self.default.is_some() && self.compute.is_none()
    }

    /// Whether its default is no longer the one that it was declared with.
    pub(super) fn has_new_default(&self) -> bool {
        let declared = self.default.clone().and_then(Result::ok);
        self.compute
            .is_some_and(|compute| catch_unwind(compute).ok().and_then(Result::ok) != declared)
    }

    pub(super) fn error(&self, what: impl Display) -> String {
        format!("the argument `{}` {what}", self.name)
    }

    /// The published form of the type's `schema`, narrowed and described as the attributes say.
    pub(super) fn publish<'a>(
        &self,
        schema: &'a Value,
        rewriter: &mut Rewriter<'a>,
    ) -> Result<Value, String> {
        if let Some(fault) = self.fault
            && !self.is_flattened
        {
            return Err(self.error(fault));
        }
        let is_constrained = self.range.iter().any(Option::is_some)
            || self.length.iter().any(Option::is_some)
            || self.pattern.is_some();
        let siblings = if is_constrained || self.is_flattened {
            Siblings::Constraints
        } else {
            Siblings::None
        };
        let mut alternatives = rewriter.alternatives(schema, siblings, &[]);
        let null_is_omission = self.is_optional && !self.is_clearable && !self.is_flattened;
        if null_is_omission && !alternatives.branches.iter().all(|branch| branch.is("null")) {
            alternatives.branches.retain(|branch| !branch.is("null"));
        }
        let range = self.range_as_numbers(&alternatives.branches)?;
        self.narrow(&mut alternatives.branches, &RANGE, &range)?;
        self.narrow(&mut alternatives.branches, &LENGTH, &self.length)?;
        self.require_pattern(&mut alternatives.branches)?;
        let annotations = &mut alternatives.annotations;
        if let Some(text) = &self.description
            && !text.trim().is_empty()
        {
            prepend_description(annotations, text);
        }
        if self.is_sensitive {
            annotations.insert(sensitive::KEYWORD.into(), true.into());
        }
        match &self.default {
            Some(Err(error)) => {
                return Err(self.error(format_args!(
                    "has a default that does not serialise: {error}"
                )));
            }
            // `None` is what an omitted option is anyway.
            Some(Ok(Value::Null)) if self.is_optional => {}
            Some(Ok(value)) => {
                annotations.insert("default".into(), value.clone());
            }
            None => {}
        }
        Ok(publish(alternatives, Purpose::Input))
    }

    /// Checks the default against the finished schema, of which this is an argument.
    pub(super) fn check_default(&self, root: &Value, is_secret: bool) -> Result<(), String> {
        const REFUSED: &str = "has a default that its own schema refuses";
        // In a key, it would make every repeat look like a new call.
        if self.has_new_default() {
            return Err(self.error(
                "has a default that is new each time; make it an `Option`, and draw the value in \
                 the body",
            ));
        }
        match defaults::violation(root, &self.pointer()) {
            _ if self.default.is_none() => Ok(()),
            // The reason quotes the value.
            Some(_) if is_secret => Err(self.error(REFUSED)),
            Some(reason) => Err(self.error(format_args!("{REFUSED}: {reason}"))),
            None => Ok(()),
        }
    }

    /// The bounds of `range`. Rounding one is right for a float, which is rounded the same way, but
    /// would move the limit of a decimal.
    fn range_as_numbers(&self, branches: &[Branch]) -> Result<[Option<Value>; 2], String> {
        let is_decimal = branches
            .iter()
            .any(|branch| bounds::is_decimal(&branch.keywords));
        for digits in self.range.iter().flatten() {
            if bounds::nearest_number(digits).is_none() {
                return Err(self.error("has a `range` with a bound that is not a finite number"));
            }
            if is_decimal && !bounds::is_exact(digits) {
                return Err(self.error(format_args!(
                    "has a `range` whose bound {digits} would be rounded in a schema; give it at \
                     most 15 significant digits"
                )));
            }
        }
        Ok(self
            .range
            .each_ref()
            .map(|digits| bounds::nearest_number(digits.as_ref()?)))
    }

    fn narrow(
        &self,
        branches: &mut [Branch],
        option: &BoundsAttribute,
        limits: &[Option<Value>; 2],
    ) -> Result<(), String> {
        if limits.iter().all(Option::is_none) {
            return Ok(());
        }
        let mut is_satisfiable = false;
        let mut contradiction = None;
        for branch in branches {
            for &(kind, names) in option.keywords {
                let is_struct = kind == "object" && !is_map(branch);
                if !branch.allows(kind) || is_struct {
                    continue;
                }
                bounds::fit_rust_type(&mut branch.keywords);
                bounds::narrow(&mut branch.keywords, names, limits);
                if let Some([min, max]) = bounds::empty_between(branch, names) {
                    contradiction.get_or_insert(format!("at least {min} and at most {max}"));
                } else {
                    is_satisfiable = true;
                }
            }
        }
        if is_satisfiable {
            return Ok(());
        }
        let attribute = option.attribute;
        Err(self.error(match contradiction {
            Some(both) => format!("has an empty `{attribute}`: nothing is {both}"),
            None => format!("has a `{attribute}`, which only {} can have", option.suits),
        }))
    }

    fn require_pattern(&self, branches: &mut [Branch]) -> Result<(), String> {
        let Some(pattern) = &self.pattern else {
            return Ok(());
        };
        if jsonschema::draft202012::new(&json!({"pattern": pattern})).is_err() {
            return Err(self.error(format_args!(
                "has a `pattern` that is not a regular expression: {pattern}"
            )));
        }
        if !branches.iter().any(|branch| branch.allows("string")) {
            return Err(self.error("has a `pattern`, which only a string can have"));
        }
        for branch in branches.iter_mut().filter(|branch| branch.allows("string")) {
            branch.constrain("pattern", &pattern.as_str().into());
        }
        Ok(())
    }
}

/// An attribute with a lower and an upper bound, and its keywords for each JSON type.
struct BoundsAttribute {
    attribute: &'static str,
    suits: &'static str,
    keywords: &'static [(&'static str, [&'static str; 2])],
}

const RANGE: BoundsAttribute = BoundsAttribute {
    attribute: "range",
    suits: "a number",
    // Every type of number allows integers.
    keywords: &[("integer", bounds::RANGE)],
};

const LENGTH: BoundsAttribute = BoundsAttribute {
    attribute: "length",
    suits: "a string, an array or a map",
    keywords: &[
        ("string", ["minLength", "maxLength"]),
        ("array", ["minItems", "maxItems"]),
        ("object", ["minProperties", "maxProperties"]),
    ],
};

fn is_map(branch: &Branch) -> bool {
    branch.has("additionalProperties") && !branch.has("required")
}

/// Compares names, because a `T` that borrows has no `TypeId`. Schemas would not do, since a
/// newtype that lowers its text may have the schema of a `String`.
fn is_primitive<T>() -> bool {
    let names = [
        type_name::<String>(),
        type_name::<&str>(),
        type_name::<bool>(),
        type_name::<i32>(),
        type_name::<i64>(),
        type_name::<u32>(),
        type_name::<u64>(),
        type_name::<usize>(),
    ];
    names.contains(&type_name::<T>())
}
