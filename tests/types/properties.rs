//! What holds for every type in the catalogue, over seeded values.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tooldef::ToolCall;

use crate::catalogue::*;
use crate::harness::Echo;
use crate::mutation::{changed, mutate, nodes};
use crate::random::{Dice, Random};

const SEEDS: u64 = 60;
const MUTATIONS: usize = 12;

/// What a type holds that exempts it from a property.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    /// A null in a map is a value, not an omitted field.
    Maps,
    /// A string in place of an integer may be another variant.
    Untagged,
    /// Values of many types are allowed, so each stays as sent.
    Verbatim,
}

macro_rules! cases {
    ($($name:ident: $kind:ty $(= $holds:ident)?,)*) => {$(
        #[test]
        fn $name() {
            check::<$kind>(&echo!($kind), &[$(Holds::$holds)?]);
        }
    )*};
}

cases! {
    integers: Integers,
    scalars: Scalars,
    composites: Composites,
    maps: Maps = Maps,
    free_form: Free = Verbatim,
    container_default: Settings,
    transparent_option: Vec<Transparent>,
    renames: Renamed,
    fields_named_like_keywords: LikeKeywords,
    generics_and_one_type_twice: Twice,
    plain_enums: Vec<(Option<Side>, Level)>,
    externally_tagged: Vec<Option<External>>,
    internally_tagged: Option<Internal>,
    adjacently_tagged: Vec<Adjacent>,
    untagged: Vec<Untagged> = Untagged,
    integers_or_floats: Vec<Numeric> = Verbatim,
    partly_tagged: PartlyTagged,
    newtype_variants: Vec<Holder>,
    newtype_variant_of_a_map: MapHolder = Maps,
    flattened_structs: FlatStructs,
    flattened_enum: FlatEnum,
    flattened_enums: FlatEnums,
    flattened_untagged_enum: FlatUntagged,
    flattened_optional_enums: FlatOptionalEnums,
    flattened_options: FlatOptions,
    flattened_options_deep_inside: Buried,
    flattened_options_within_one: FlatOptionsWithin,
    flattened_map: FlatMap = Maps,
    flattened_free_form: FlatFree = Verbatim,
    flattened_map_past_the_bound: FlatManyAndMap = Maps,
    flattened_into_a_closed_struct: FlatClosed,
    flattened_past_the_bound: FlatMany,
    recursion: Option<Tree>,
    recursive_newtype: Forest,
    mutual_recursion: Team,
    recursive_enum: Expression,
    recursive_untagged_enum: Json = Verbatim,
    recursive_newtype_variants: Node,
    recursion_through_a_constrained_field: Chain,
    recursion_with_flattening: FlatTree,
    a_name_that_needs_escapes: OddName,
    two_types_of_one_name: Namesakes,
}

fn check<T>(echo: &Echo, holds: &[Holds])
where
    T: Random + Serialize + DeserializeOwned + PartialEq + Debug,
{
    let as_json = |value: &T| {
        let text = serde_json::to_string(value).unwrap();
        assert_eq!(
            &serde_json::from_str::<T>(&text).unwrap(),
            value,
            "serde_json itself"
        );
        serde_json::from_str(&text).unwrap()
    };
    let values: Vec<Value> = (0..SEEDS)
        .map(|seed| as_json(&Dice::new(seed).roll()))
        .collect();
    check_values(echo, &values, holds);
}

fn check_values(echo: &Echo, values: &[Value], holds: &[Holds]) {
    crate::published::assert_portable(&echo.input);
    crate::published::assert_portable(&echo.output);
    let input = jsonschema::draft202012::new(&echo.input).unwrap();
    let output = jsonschema::draft202012::new(&echo.output).unwrap();
    // An optional argument is published without its null.
    let is_published = |value: &Value| value.is_null() || input.is_valid(&json!({"value": value}));
    let mut dice = Dice::new(0);
    for value in values {
        assert!(is_published(value), "the input schema refuses {value}");
        assert!(output.is_valid(value), "the output schema refuses {value}");
        echo.accepts(value.clone());
        assert_eq!(
            echo.call(ToolCall::new("echo", json!({"value": value})))
                .as_ref(),
            Ok(value)
        );
        for _ in 0..MUTATIONS {
            let sent = mutate(value, &dice.pick(values), &mut dice);
            if let Ok(arrived) = echo.send(&sent) {
                assert!(is_published(&sent), "ran on {sent}");
                nothing_is_dropped(&sent, &arrived);
            }
        }
        if !holds.contains(&Holds::Verbatim) {
            whole_floats_are_integers(echo, value);
        }
        if !holds.contains(&Holds::Verbatim) && !holds.contains(&Holds::Untagged) {
            a_fault_is_reported_on_its_field(echo, value, &mut dice);
        }
        if !holds.contains(&Holds::Verbatim) && !holds.contains(&Holds::Maps) {
            undeclared_keys_are_refused(echo, value);
            null_is_omission(echo, value, &is_published);
        }
    }
}

fn nothing_is_dropped(sent: &Value, arrived: &Value) {
    for (path, node) in nodes(sent) {
        let may_be_skipped = node.is_null() || node == &json!([]);
        assert!(
            may_be_skipped || arrived.pointer(&path).is_some(),
            "{sent} lost {path}"
        );
    }
}

fn whole_floats_are_integers(echo: &Echo, value: &Value) {
    let mut sent = value.clone();
    for (path, node) in nodes(value) {
        if let Some(integer) = node
            .as_i64()
            .filter(|integer| integer.unsigned_abs() < 1 << 53)
        {
            *sent.pointer_mut(&path).unwrap() = json!(integer as f64);
        }
    }
    assert_eq!(echo.send(&sent).as_ref(), Ok(value), "{sent}");
}

fn a_fault_is_reported_on_its_field(echo: &Echo, value: &Value, dice: &mut Dice) {
    let numbers = nodes(value)
        .into_iter()
        .filter(|(_, node)| node.is_number());
    for (path, _) in dice.rng.choose_multiple(numbers, 3) {
        echo.refuses(changed(value, &path, |node| *node = json!("x")), &[&path]);
    }
}

fn undeclared_keys_are_refused(echo: &Echo, value: &Value) {
    for (path, _) in nodes(value)
        .into_iter()
        .filter(|(_, node)| node.is_object())
    {
        let sent = changed(value, &path, |object| object["undeclared"] = json!(1));
        echo.refuses(sent, &[&format!("{path}/undeclared")]);
    }
}

fn null_is_omission(echo: &Echo, value: &Value, is_published: &dyn Fn(&Value) -> bool) {
    for (path, node) in nodes(value) {
        for key in node
            .as_object()
            .into_iter()
            .flat_map(|object| object.keys())
        {
            let omitted = changed(value, &path, |node| {
                drop(node.as_object_mut().unwrap().remove(key))
            });
            let null = changed(value, &path, |node| node[key] = Value::Null);
            // Leaving out the key that names a variant makes another variant, not a shorter one.
            let names_a_variant =
                key.starts_with(char::is_uppercase) || ["by", "w"].contains(&key.as_str());
            if is_published(&omitted) && !is_published(&null) && !names_a_variant {
                assert_eq!(echo.send(&null), echo.send(&omitted), "{null}");
            }
        }
    }
}
