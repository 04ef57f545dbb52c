//! What the index finds, and in which order.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tooldef::search::Index;
use tooldef::{Dispatcher, DynamicTool, Registry, Session, ToolDefinition, ToolError};

fn tool(name: &str, description: &str, schema: Value) -> DynamicTool {
    DynamicTool::new(name, description, schema, |_| async {
        Ok::<_, ToolError>(())
    })
}

fn plain(name: &str, description: &str) -> DynamicTool {
    tool(name, description, json!({"type": "object"}))
}

fn definitions(tools: impl IntoIterator<Item = DynamicTool>) -> Vec<ToolDefinition> {
    let registry = tools.into_iter().fold(Registry::new(), Registry::with);
    Dispatcher::builder(registry)
        .build()
        .unwrap()
        .definitions(&Session::new(()))
}

fn found<'a>(index: &'a Index, query: &str, limit: usize) -> Vec<&'a str> {
    index
        .search(query, limit)
        .into_iter()
        .map(ToolDefinition::name)
        .collect()
}

#[test]
fn every_part_of_a_definition_is_searched() {
    let schema = json!({
        "type": "object",
        "properties": {"stops": {"type": "array", "items": {"$ref": "#/$defs/Stop"}}},
        "$defs": {"Stop": {"properties": {
            "postCode": {"type": "string", "description": "Where the courier knocks."},
            "speed": {"oneOf": [{"enum": ["OVERNIGHT"]}, {"const": "economy"}]},
        }}},
    });
    let index = Index::new(&definitions([
        tool("planHTTPRoute", "Arranges deliveries.", schema)
            .title("Dispatch")
            .tags(&["logistics"])
            .example(json!({"stops": [{"postCode": "Ostend"}]})),
        plain("other", "Something else."),
    ]));
    for query in [
        "planning",
        "http",
        "routes",
        "arranged delivery",
        "dispatch",
        "stop",
        "post code",
        "courier",
        "overnight",
        "economy",
        "logistics",
        "ostend",
    ] {
        assert_eq!(found(&index, query, 5), ["planHTTPRoute"], "{query}");
    }
    for query in [
        "",
        " ?! ",
        "zebra",
        "what is the zebra",
        "properties type string",
    ] {
        assert_eq!(found(&index, query, 5), [""; 0], "{query}");
    }
}

#[test]
fn names_and_rare_words_count_most() {
    let index = Index::new(&definitions([
        plain("close_account", "Close an account, after its last invoice."),
        plain("get_invoice", "Get a bill."),
        plain("get_user", "Get a user."),
        plain(
            "get_user_by_user_id",
            "Get a user: the user with this user id.",
        ),
        plain("light_off", "Switch a light off."),
        plain("light_on", "Switch a light on."),
        plain("who_am_i", "Names the caller."),
        plain("sync", "Push to GitHub."),
    ]));
    for (query, first) in [
        ("invoice", "get_invoice"),
        ("get the account", "close_account"),
        ("get_user", "get_user"),
        ("turn the lights on", "light_on"),
        ("Who am I?", "who_am_i"),
        ("github", "sync"),
    ] {
        assert_eq!(found(&index, query, 1), [first], "{query}");
    }
}

#[test]
fn other_languages_and_scripts_are_found() {
    let cases = [
        ("查询指定城市的天气预报", "明天北京天气怎么样"),
        ("ホテルの部屋を予約します", "ﾎﾃﾙを探して"),
        ("주문을 취소합니다", "주문 취소"),
        ("แปลข้อความเป็นภาษาอังกฤษ", "ช่วยแปลข้อความนี้"),
        ("Отправляет сообщение пользователю", "отправить сообщения"),
        ("Υπολογίζει τον φόρο", "ΦΟΡΟΣ"),
        ("البحث عن الكتب", "كتب"),
        ("ट्रेन का टिकट खरीदें", "ट्रेन"),
        ("Erstellt eine Rechnung", "Rechnungen"),
        ("Findet die Straße", "STRASSE"),
        ("Réserve une crêperie", "creperie"),
        ("Tính lãi suất", "lai sua\u{302}\u{301}t"),
        ("ＰＤＦを結合", "pdf"),
    ];
    let name = |number| format!("tool{number}");
    let tools = cases
        .iter()
        .zip(0..)
        .map(|((text, _), number)| plain(&name(number), text));
    let index = Index::new(&definitions(tools));
    for ((_, query), number) in cases.iter().zip(0..) {
        assert_eq!(found(&index, query, 1), [name(number)], "{query}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(17), ..Config::default() })]

    #[test]
    fn a_shorter_list_is_the_beginning_of_a_longer_one(
        texts in prop::collection::vec("x( [b-f]{1,2}){0,6}", 0..40),
        query in "([b-f]{1,2} ){0,4}\\PC{0,20}",
        limit in 0usize..12,
    ) {
        let tools = texts.iter().enumerate().map(|(number, text)| plain(&format!("t{number}"), text));
        let index = Index::new(&definitions(tools));
        let all = found(&index, &query, usize::MAX);
        prop_assert_eq!(found(&index, &query, limit), &all[..limit.min(all.len())]);
    }
}

#[test]
fn the_tools_that_a_query_names_come_first() {
    let mut registry = tooldef::Registry::new();
    for (name, description) in [
        ("add", "Sum two numbers."),
        ("crm_add_deal", "Add a deal."),
        ("crm_add_lead", "Add a lead."),
        (
            "crm_get_deal",
            "Show one sale, with its stage, worth, owner and history.",
        ),
        (
            "crm_get_deal_notes",
            "Get the notes of a deal. Call get_deal first.",
        ),
        ("crm_get_lead", "Get a lead."),
        ("crm_old_get_deal", "Get a deal."),
    ] {
        let body = async |_| Ok::<_, tooldef::ToolError>(());
        registry = registry.with(DynamicTool::new(
            name,
            description,
            json!({"type": "object"}),
            body,
        ));
    }
    let dispatcher = Dispatcher::builder(registry).build().unwrap();
    let index = Index::new(&dispatcher.definitions(&Session::new(())));
    for (query, expected) in [
        (
            "crm_add_lead crm_get_deal",
            &["crm_add_lead", "crm_get_deal"][..],
        ),
        ("select:add,crm_get_lead", &["crm_get_lead"]),
        ("crm_get_lead, add", &["add", "crm_get_lead"]),
        ("get_deal", &["crm_get_deal"]),
        ("Use `get.deal`.", &["crm_get_deal"]),
        (
            &("Sum two numbers. ".repeat(40) + "See get_deal."),
            &["add"],
        ),
        ("add a deal", &["crm_add_deal"]),
    ] {
        let found = index.search(query, expected.len());
        let mut found: Vec<_> = found.iter().map(|tool| tool.name()).collect();
        found.sort_unstable();
        assert_eq!(found, expected, "{query}");
    }
}
