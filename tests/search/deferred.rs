//! `search_tools` and `call_tool`, dispatched directly.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tooldef::search::{Index, Query, Ranking, ToolSearch};
use tooldef::{
    Arguments, Batch, Decision, Dispatcher, DynamicTool, Effect, ErrorKind, Request, Session,
    ToolCall, ToolError,
};

use crate::shop::{self, Log};

fn wrapped(name: &str, arguments: &str) -> ToolCall {
    let wrapper = json!({"name": name, "arguments": arguments});
    ToolCall::new("call_tool", wrapper.to_string())
}

async fn found(dispatcher: &Dispatcher<Log>, session: &Session<Log>, search: Value) -> Vec<String> {
    let envelope = dispatcher
        .dispatch(session, ToolCall::new("search_tools", search))
        .await;
    let tools = envelope.value().unwrap_or_else(|| panic!("{envelope:?}"))["tools"].as_array();
    tools
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn a_search_shows_deferred_tools_with_their_schemas() {
    let shop = shop::builder().build().unwrap();
    let session = shop::session();
    let listed = shop.definitions(&session);
    assert!(
        listed
            .iter()
            .map(|tool| tool.name())
            .eq(["call_tool", "greet", "search_tools"])
    );
    assert_eq!(
        found(&shop, &session, json!({"query": "order"}))
            .await
            .len(),
        3
    );
    assert_eq!(
        found(&shop, &session, json!({"query": "order", "limit": 2.0}))
            .await
            .len(),
        2
    );
    assert_eq!(
        found(&shop, &session, json!({"query": "greet"})).await,
        [""; 0]
    );

    let search = ToolCall::new("search_tools", json!({"query": "paying back"}));
    let schema = shop.definition(&session, "refund").unwrap().input_schema();
    let refund =
        json!({"name": "refund", "description": "Pay an order back.", "input_schema": schema});
    assert_eq!(
        shop.dispatch(&session, search).await.value(),
        Some(&json!({"tools": [refund]}))
    );
}

#[tokio::test]
async fn a_hidden_tool_is_neither_found_nor_called_and_takes_no_place() {
    let shop = shop::builder().build().unwrap();
    let session = shop::session().with_visibility(|tool| tool.is_read_only());
    let search = json!({"query": "refund or erase an order", "limit": 1});
    assert_eq!(found(&shop, &session, search).await, ["track"]);
    assert_eq!(
        found(&shop, &session, json!({"query": "refund"})).await,
        [""; 0]
    );

    let hidden = shop
        .dispatch(&session, wrapped("refund", r#"{"order":1}"#))
        .await;
    let absent = shop
        .dispatch(&session, wrapped("refunx", r#"{"order":1}"#))
        .await;
    assert_eq!(hidden.kind(), Some(ErrorKind::UnknownTool));
    assert_eq!(
        hidden.to_string(),
        absent.to_string().replace("refunx", "refund")
    );
    assert!(!hidden.to_string().contains("track"), "{hidden}");
    assert!(hidden.to_string().contains("A search may find others"));
    assert!(
        shop.dispatch(&session, wrapped("track", "{}"))
            .await
            .is_ok()
    );
}

#[tokio::test]
async fn a_wrapped_call_is_answered_as_a_direct_one() {
    let shop = shop::builder().build().unwrap();
    for arguments in [
        r#"{"order":340282366920938463463374607431768211455}"#,
        r#"{"order":"seven"}"#,
        r#"{"order":1,"order":2}"#,
        r#"{"order":1,"extra":2}"#,
        "[1]",
    ] {
        let answer = async |call| shop.dispatch(&shop::session(), call).await.to_string();
        let direct = answer(ToolCall::new("refund", arguments)).await;
        assert_eq!(answer(wrapped("refund", arguments)).await, direct);
        let as_object = format!(r#"{{"arguments": {arguments}, "name": "refund"}}"#);
        assert_eq!(answer(ToolCall::new("call_tool", as_object)).await, direct);
    }
    for wrapper in [
        json!({"name": "track"}),
        json!({"name": "track", "arguments": null}),
        json!({"name": "track", "arguments": ""}),
        json!({"name": "track", "arguments": {}}),
    ] {
        for arguments in [Arguments::from(wrapper.to_string()), wrapper.clone().into()] {
            let envelope = shop
                .dispatch(&shop::session(), ToolCall::new("call_tool", arguments))
                .await;
            assert!(envelope.is_ok(), "{wrapper}: {envelope}");
        }
    }
}

#[tokio::test]
async fn a_bad_wrapper_runs_nothing() {
    use ErrorKind::{Failed, InvalidArguments, MalformedArguments, TooLarge};
    let shop = shop::builder().build().unwrap();
    let session = shop::session();
    let call = |arguments: Arguments| ToolCall::new("call_tool", arguments);
    let mut deep = Value::Null;
    for _ in 0..100_000 {
        deep = Value::Array(vec![deep]);
    }
    let deep = Value::from_iter([("name", "track".into()), ("arguments", deep)]);
    for (call, kind) in [
        (
            call(r#"{"name":"refund","order":1}"#.into()),
            InvalidArguments,
        ),
        (
            call(json!({"name": "track", "arguments": "{}", "extra": 1}).into()),
            InvalidArguments,
        ),
        (call(r#"["track","{}"]"#.into()), InvalidArguments),
        (
            call(r#"{"name":"track","arguments":"{}""#.into()),
            MalformedArguments,
        ),
        (wrapped("refund", r#"{"order":1"#), MalformedArguments),
        (wrapped("track", "{}").cut_off(), MalformedArguments),
        (wrapped("track", &" ".repeat(5 << 20)), TooLarge),
        (call(deep.into()), TooLarge),
        (
            wrapped("call_tool", r#"{"name":"track","arguments":"{}"}"#),
            Failed,
        ),
    ] {
        let envelope = shop.dispatch(&session, call).await;
        assert_eq!(
            (envelope.kind(), envelope.effect()),
            (Some(kind), Some(Effect::None)),
            "{envelope}"
        );
    }
    let twice = call(r#"{"name":"greet","name":"track","arguments":"{}"}"#.into());
    assert!(!shop.dispatch(&session, twice).await.is_ok());
    assert_eq!(session.state().lines(), [""; 0]);
}

#[tokio::test]
async fn a_found_tool_is_authorised_approved_keyed_and_observed_under_its_own_name() {
    let observed = Arc::new(Mutex::new(Vec::new()));
    let observer = observed.clone();
    let shop = shop::builder()
        .authorise(async |request: Request<Log>| match request.tool().name() {
            "track" => Ok(Decision::deny("no tracking")),
            _ => Ok(Decision::Allow),
        })
        .observe(move |seen| {
            observer
                .lock()
                .unwrap()
                .push(seen.tool().unwrap().name().to_owned())
        })
        .build()
        .unwrap();
    let session = shop::session();
    let denied = shop.dispatch(&session, wrapped("track", "{}")).await;
    assert_eq!(denied.kind(), Some(ErrorKind::Denied));

    for call in [
        wrapped("refund", r#"{"order":7}"#),
        ToolCall::new("refund", r#"{"order":7}"#),
    ] {
        assert_eq!(
            shop.dispatch(&session, call).await.value().unwrap(),
            "refunded 7"
        );
    }
    let held = shop
        .dispatch(&session, wrapped("erase", r#"{"order":7}"#))
        .await;
    let pending = held.pending().unwrap();
    assert_eq!(
        (pending.tool(), pending.arguments()),
        ("erase", &json!({"order": 7}))
    );
    assert!(shop.dispatch(&session, pending.approve()).await.is_ok());
    assert_eq!(session.state().lines(), ["refund 7", "erase 7"]);
    assert_eq!(
        *observed.lock().unwrap(),
        ["track", "refund", "refund", "erase", "erase"]
    );
}

#[tokio::test(start_paused = true)]
async fn found_reads_overlap_and_a_found_write_runs_alone() {
    let shop = shop::builder().build().unwrap();
    let session = shop::session();
    let calls = [
        wrapped("track", "{}"),
        wrapped("track", "{}"),
        wrapped("refund", r#"{"order":7}"#),
    ];
    Batch::new().dispatch(&shop, &session, calls).await;
    let expected = [
        "track starts",
        "track starts",
        "track ends",
        "track ends",
        "refund 7",
    ];
    assert_eq!(session.state().lines(), expected);
}

#[tokio::test]
async fn a_variant_is_searched_as_it_is_and_lists_the_same_tools() {
    let shop = shop::builder().build().unwrap();
    let session = shop::session();
    let search = json!({"query": "parcel"});
    assert_eq!(found(&shop, &session, search.clone()).await, ["track"]);
    let wrap = DynamicTool::new("wrap", "Wrap a parcel.", json!({}), async |_| {
        Ok::<_, ToolError>(())
    });
    let variant = shop
        .variant()
        .remove("track")
        .with(wrap.deferred())
        .build()
        .unwrap();
    assert_eq!(found(&variant, &session, search.clone()).await, ["wrap"]);
    assert_eq!(found(&shop, &session, search).await, ["track"]);
    assert_eq!(variant.definitions(&session), shop.definitions(&session));
}

#[tokio::test]
async fn a_ranking_of_ones_own_cannot_show_a_hidden_tool() {
    struct Echo;
    impl Ranking for Echo {
        async fn rank(&self, query: Query<'_>) -> Result<Vec<String>, ToolError> {
            match query.text() {
                "" => Err(ToolError::new("say something")),
                names => Ok(names.split(' ').map(str::to_owned).collect()),
            }
        }
    }
    let shop = shop::builder().tool_search(|_| Echo).build().unwrap();
    let session = shop::session().with_visibility(|tool| tool.name() != "erase");
    let search = json!({"query": "erase nonsense greet track refund"});
    assert_eq!(found(&shop, &session, search).await, ["track", "refund"]);
    let failed = shop
        .dispatch(
            &session,
            ToolCall::new("search_tools", json!({"query": ""})),
        )
        .await;
    assert!(failed.error().unwrap().contains("say something"));
}

#[test]
fn a_tool_with_one_of_the_two_names_is_a_build_error() {
    let own = DynamicTool::new("call_tool", "Mine.", json!({}), async |_| {
        Ok::<_, ToolError>(())
    });
    let error = Dispatcher::<()>::builder(own)
        .tool_search(Index::new)
        .build()
        .unwrap_err();
    assert!(error.to_string().contains("call_tool"), "{error}");
}

#[tokio::test]
async fn an_unknown_name_is_answered_alike_however_many_tools_are_deferred() {
    let small = shop::builder().build().unwrap();
    let mut large = small.variant();
    for number in 0..300 {
        let body = async |_| Ok::<_, ToolError>(());
        large =
            large.with(DynamicTool::new(format!("t{number}"), "More.", json!({}), body).deferred());
    }
    let session = shop::session();
    for shop in [large.build().unwrap(), small] {
        let unknown = shop.dispatch(&session, ToolCall::new("nope", "{}")).await;
        assert_eq!(
            json!(unknown.available()),
            json!(["call_tool", "greet", "search_tools"])
        );
    }
}

#[tokio::test]
async fn lenient_mode_repairs_the_found_tools_arguments_and_its_wrapper() {
    let shop = shop::builder()
        .repair(tooldef::lenient::repair)
        .build()
        .unwrap();
    let session = shop::session();
    let repaired = shop
        .dispatch(&session, wrapped("refund", r#"{"order":"7"}"#))
        .await;
    assert_eq!(repaired.value().unwrap(), "refunded 7");

    let wrapper = json!({"name": "refund", "arguments": r#"{"order":"8"}"#}).to_string();
    for sent in [
        Arguments::from(format!("```json\n{wrapper}\n```")),
        json!(wrapper).to_string().into(),
        json!(wrapper).into(),
    ] {
        let call = ToolCall::new("call_tool", sent);
        let strict = shop::builder().build().unwrap();
        let refused = strict.dispatch(&session, call.clone()).await;
        assert_eq!(refused.effect(), Some(Effect::None));
        let repaired = shop.dispatch(&session, call).await;
        assert_eq!(repaired.value().unwrap(), "refunded 8");
        assert_eq!(repaired.repairs().len(), 2);
    }
}

#[tokio::test]
async fn a_definition_that_does_not_fit_is_left_out_whole_and_named() {
    let session = shop::session();
    let mut counts = std::collections::BTreeSet::new();
    for limit in (200..800).step_by(7) {
        let limits = tooldef::Limits::default().with_result_bytes(limit);
        let shop = shop::builder().limits(limits).build().unwrap();
        let search = ToolCall::new("search_tools", json!({"query": "order"}));
        let envelope = shop.dispatch(&session, search).await;
        let shown: Value = serde_json::from_str(&envelope.to_model_json()).unwrap();
        assert_eq!(Some(&shown["value"]), envelope.value());
        let count = |key: &str| shown["value"][key].as_array().map_or(0, Vec::len);
        assert_eq!(count("tools") + count("left_out"), 3);
        counts.insert(count("tools"));
    }
    assert!(counts.contains(&1) && counts.contains(&3), "{counts:?}");
}

#[test]
fn searches_wait_for_the_ranking_without_a_thread_each() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime
        .max_blocking_threads(2)
        .enable_all()
        .build()
        .unwrap();
    let gate = Arc::new(std::sync::OnceLock::new());
    let opened = gate.clone();
    let shop = shop::builder().tool_search(move |deferred| {
        opened.wait();
        Index::new(deferred)
    });
    let (shop, session) = (shop.build().unwrap(), shop::session());
    let searches = (0..8).map(|_| found(&shop, &session, json!({"query": "order"})));
    // Only a thread that no search has taken can open the gate.
    let open = async {
        let opener = gate.clone();
        let opening = tokio::task::spawn_blocking(move || opener.set(()));
        let opened = tokio::time::timeout(std::time::Duration::from_secs(20), opening).await;
        gate.get_or_init(|| ());
        opened.is_ok()
    };
    let (all, had_a_thread) =
        runtime.block_on(async { tokio::join!(futures_util::future::join_all(searches), open) });
    assert!(had_a_thread);
    assert!(all.iter().all(|names| names.len() == 3));
}

#[tokio::test]
async fn a_search_shows_no_default_that_has_changed() {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use tooldef::{tool, tools};

    static PERIOD: AtomicU32 = AtomicU32::new(202_601);
    /// Sum up the sales.
    #[tool(read_only, deferred)]
    fn sales(#[arg(default = PERIOD.load(SeqCst))] period: u32) -> u32 {
        period
    }
    let builder = Dispatcher::builder(tools![sales]).tool_search(Index::new);
    let dispatcher = builder.build().unwrap();
    PERIOD.store(202_602, SeqCst);
    let search = ToolCall::new("search_tools", r#"{"query": "sales"}"#);
    let found = dispatcher
        .dispatch(&Session::new(()), search)
        .await
        .to_model_json();
    assert!(
        found.contains("period") && !found.contains("202601"),
        "{found}"
    );
}
