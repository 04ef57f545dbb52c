//! Values that serde alone would take, with something dropped, merged or rounded.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tooldef::ToolCall;

use crate::catalogue::*;

#[test]
fn a_key_of_another_variant() {
    echo!(Internal).refuses(json!({"by": "post", "days": 1, "hours": 2}), &["/hours"]);
    echo!(FlatEnum).refuses(json!({"id": 1, "by": "pickup", "days": 2}), &["/days"]);
    echo!(Adjacent).refuses(json!({"t": "Bare", "c": 1}), &["/c"]);
    assert!(
        echo!(FlatUntagged)
            .send(&json!({"id": 1, "x": 1, "y": 1, "user": 1}))
            .is_err()
    );
}

#[test]
fn two_variants_at_once_past_the_bound() {
    let echo = echo!(FlatMany);
    let mut value = json!({"id": 1, "Red": 1, "One": 1, "by": "pickup", "t": "Bare"});
    echo.accepts(value.clone());
    value["Blue"] = json!(1);
    assert!(echo.send(&value).is_err());
}

#[test]
fn half_of_a_flattened_option() {
    let echo = echo!(FlatOptions);
    echo.refuses(json!({"id": 1, "offset": 1}), &["/limit"]);
    echo.refuses(
        json!({"id": 1, "limit": 1, "north": 1, "east": 1}),
        &["/offset"],
    );
    echo.refuses(json!({"id": 1, "label": "x"}), &["/limit", "/offset"]);
    echo.refuses(json!({"id": 1, "step": 2}), &["/limit", "/offset"]);
    echo.refuses(
        json!({"id": 1, "north": 1, "east": 1, "metres": 1}),
        &["/side"],
    );
    echo.refuses(
        json!({"id": 1, "metres": 1, "side": "port"}),
        &["/east", "/north"],
    );
    let nulls = json!({"id": 1, "offset": null, "limit": null, "label": null, "step": null});
    assert_eq!(echo.send(&nulls), Ok(json!({"id": 1})));
    assert!(
        echo!(FlatOptionalEnums)
            .send(&json!({"id": 1, "by": "post"}))
            .is_err()
    );
    assert!(
        echo!(FlatOptionalEnums)
            .send(&json!({"id": 1, "days": 1}))
            .is_err()
    );
}

#[test]
fn half_of_a_flattened_option_under_maps_and_beside_parsed_strings() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Route {
        gateway: Ipv4Addr,
        #[serde(flatten)]
        via: Option<Via>,
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Via {
        #[schemars(example = "192.0.2.1:80")]
        proxy: std::net::SocketAddr,
        hops: u8,
    }
    type Routes = BTreeMap<u8, BTreeMap<String, Route>>;
    let half = json!({"1": {"a": {"gateway": "192.0.2.1", "hops": 1}}});
    echo!(Routes).refuses(half, &["/1/a/proxy"]);
}

#[test]
fn half_of_a_flattened_option_that_flattens_an_enum() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Order {
        #[serde(flatten)]
        step: Option<FlatEnum>,
    }
    let echo = echo!(Order);
    echo.accepts(json!({}));
    echo.accepts(json!({"id": 1, "by": "pickup"}));
    echo.refuses(json!({"by": "pickup"}), &["/id"]);
}

#[test]
fn map_keys_that_are_not_the_types_own_spelling() {
    let echo = echo!(BTreeMap<i8, u8>);
    echo.accepts(json!({"-128": 1, "0": 2}));
    for key in ["01", "+1", "-0", "1.0", "1e0", " 1", "1\n", "١", "128"] {
        echo.refuses(json!({"1": 1, key: 2}), &[&format!("/{key}")]);
    }
    echo!(BTreeMap<Side, u8>).refuses(json!({"left": 1}), &["/left"]);
}

#[test]
fn a_set_with_a_repeat() {
    let echo = echo!(BTreeSet<u8>);
    assert!(echo.send(&json!([1, 1])).is_err());
    assert!(echo.send(&json!([1, 1.0])).is_err());
}

#[test]
fn numbers_that_do_not_fit() {
    echo!(f32).refuses(json!(3.5e38), &[""]);
    echo!(i32).refuses(json!(2_147_483_648_u32), &[""]);
    echo!(i64).refuses(json!(1_u64 << 63), &[""]);
    echo!(std::num::NonZeroI8).refuses(json!(0), &[""]);
    let wide = echo!(i128);
    for number in ["18446744073709551616", "-9223372036854775809", "1e19"] {
        let call = ToolCall::new("echo", format!(r#"{{"value":{number}}}"#));
        assert_eq!(wide.call(call), Err(vec![String::new()]), "{number}");
    }
}

#[test]
fn spellings_that_serde_knows_and_the_schema_does_not() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Event {
        Paint {
            #[serde(alias = "color")]
            colour: Option<u8>,
        },
        #[serde(other)]
        Unknown,
    }
    let echo = echo!(Event);
    echo.refuses(json!({"kind": "Paint", "color": 1}), &["/color"]);
    echo.refuses(json!({"kind": "Sand"}), &["/kind"]);
}
