//! `example(...)` gives the JSON that the model would send.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tooldef::{Registry, tool, tools};
use uuid::Uuid;

use crate::{Host, build_error};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    Newest,
}

fn examples(registry: Registry) -> Value {
    let host = Host::new(registry);
    host.definition(&host.names()[0]).examples().into()
}

#[test]
fn examples_are_published_under_the_names_that_the_model_uses() {
    const PAGE: u32 = 100;

    /// Search.
    #[tool(
        example(_query = "owl", _limit = 5),
        example(_query = format!("{}s", "owl"), _order = Order::Newest, _limit = PAGE / 2),
        example(_query = "lark", _limit = None, _order = Some(Order::Newest), _page = 2)
    )]
    fn search(
        #[arg(rename = "q")] _query: String,
        _limit: Option<u32>,
        _order: Option<Order>,
        #[arg(default = 1)] _page: u8,
    ) {
    }

    assert_eq!(
        examples(tools![search]),
        json!([
            {"q": "owl", "_limit": 5},
            {"q": "owls", "_order": "newest", "_limit": 50},
            {"q": "lark", "_order": "newest", "_page": 2},
        ])
    );
}

#[test]
fn literals_stand_for_owned_and_optional_types() {
    type Maybe<T> = Option<T>;

    /// Take.
    #[tool(
        example(_a = "a", _b = "b", _c = ["c"], _d = [1, 2], _e = 0.1, _f = ["f"], _g = 5_000_000_000),
        example(_a = "a", _b = Some("b"), _c = vec!["c"], _d = &[1], _e = 2),
        example(_a = String::from("a"), _c = [], _d = vec![], _e = -1.5)
    )]
    fn take(
        _a: &str,
        _b: Maybe<String>,
        _c: Vec<String>,
        _d: Option<&[u8]>,
        _e: f32,
        _f: Option<BTreeSet<String>>,
        _g: Option<u64>,
    ) {
    }

    assert_eq!(
        examples(tools![take]),
        json!([
            {"_a": "a", "_b": "b", "_c": ["c"], "_d": [1, 2], "_e": 0.1, "_f": ["f"], "_g": 5_000_000_000_u64},
            {"_a": "a", "_b": "b", "_c": ["c"], "_d": [1], "_e": 2},
            {"_a": "a", "_c": [], "_d": [], "_e": -1.5},
        ])
    );
}

#[test]
fn a_double_option_is_set_cleared_or_left_out() {
    /// Move.
    #[tool(example(_berth = 4), example(_berth = Some(None)), example(_berth = None), example())]
    fn assign(_berth: Option<Option<u8>>) {}

    assert_eq!(
        examples(tools![assign]),
        json!([{"_berth": 4}, {"_berth": null}, {}, {}])
    );
}

#[test]
fn json_stands_for_any_type() {
    #[derive(Deserialize, JsonSchema)]
    enum Deck {
        Upper,
    }

    /// Book.
    #[tool(example(_deck = json!("Upper"), _id = Uuid::nil()))]
    fn book(_deck: Deck, _id: Uuid) {}

    assert_eq!(
        examples(tools![book]),
        json!([{"_deck": "Upper", "_id": Uuid::nil()}])
    );
}

#[test]
fn a_method_may_use_the_constants_of_its_block() {
    struct Shelf<T>(T);

    #[tool]
    impl<T: JsonSchema + serde::de::DeserializeOwned> Shelf<T> {
        const ROW: u8 = 3;

        /// Store.
        #[tool(example(_row = Self::ROW))]
        fn store(&self, _row: u8, _item: Option<T>, _label: Option<&str>) {}
    }

    assert_eq!(
        examples(Registry::new().with(Shelf(0_u8))),
        json!([{"_row": 3}])
    );
}

#[test]
fn build_refuses_an_example_that_a_call_could_not_send() {
    /// Page.
    #[tool(example(_size = 5), example(_size = 500))]
    fn page(#[arg(range(max = 100))] _size: u32) {}

    /// Plot.
    #[tool(example(_points = BTreeMap::from([((1, 2), 3)])))]
    fn plot(_points: BTreeMap<(u8, u8), u8>) {}

    let error = build_error(tools![page, plot]);
    assert!(
        error.contains("`page`: its example 2 would be refused"),
        "{error}"
    );
    assert!(
        error.contains("`plot`: an example does not serialise"),
        "{error}"
    );
}
