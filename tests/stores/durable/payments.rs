//! The payments example's input, ledger and commands.

use std::fs;

use serde_json::json;

use super::child::{Process, kind, paid, pay};
use super::site::Site;

#[tokio::test]
async fn each_line_gets_one_envelope_before_the_next_is_read() {
    let deep = format!(
        r#"{{"name":"pay","arguments":{}{}}}"#,
        "[".repeat(99_999),
        "]".repeat(99_999)
    );
    let long = "x".repeat(9 << 20);
    let lines: &[(&[u8], &str)] = &[
        (
            b"\xEF\xBB\xBF{\"name\":\"pay\",\"arguments\":{\"order\":\"A1\",\"cents\":5}}\r",
            "ok",
        ),
        (
            br#"  {"id":7,"name":"pay","arguments":{"cents":5.0,"order":"A1"}} "#,
            "ok",
        ),
        (
            br#"{"id":null,"name":"pay","arguments":"{\"order\":\"A1\",\"cents\":5}"}"#,
            "ok",
        ),
        (
            br#"{"name":"pay","arguments":{"order":"A1","cents":6}}"#,
            "conflict",
        ),
        (b"", "malformed_arguments"),
        (b" \t\r", "malformed_arguments"),
        (b"pay A2", "malformed_arguments"),
        (
            b"{\"name\":\"pay\",\"arguments\":{\"order\":\"\xE9\",\"cents\":5}}",
            "malformed_arguments",
        ),
        (
            br#"["c1","pay",{"order":"A2","cents":5}]"#,
            "malformed_arguments",
        ),
        (
            br#"{"arguments":{"order":"A2","cents":5}}"#,
            "malformed_arguments",
        ),
        (
            br#"{"name":"pay","arguments":{"order":"A2","cents":5}"#,
            "malformed_arguments",
        ),
        (
            br#"{"name":"pay","arguments":{"order":"A2","order":"A3","cents":5}}"#,
            "malformed_arguments",
        ),
        (
            br#"{"name":"pay","arguments":null,"arguments":{"order":"A2","cents":5}}"#,
            "malformed_arguments",
        ),
        (br#"{"name":"pay"}"#, "invalid_arguments"),
        (
            br#"{"name":"pay","arguments":{"order":"A2","cents":-5}}"#,
            "invalid_arguments",
        ),
        (
            br#"{"name":"pay","arguments":{"order":"","cents":5}}"#,
            "invalid_arguments",
        ),
        (br#"{"name":"refund","arguments":{}}"#, "unknown_tool"),
        (deep.as_bytes(), "too_large"),
        (long.as_bytes(), "too_large"),
    ];
    let site = Site::sqlite().await;
    let mut process = Process::payments(&site, &[]).await;
    for (number, (line, wanted)) in lines.iter().enumerate() {
        process.send([line, &b"\n"[..]].concat()).await;
        let envelope = process.next().await.unwrap();
        assert_eq!(kind(&envelope), *wanted, "line {number}: {envelope}");
    }
    let without_a_line_end = process.answer(pay("B1", 5).trim_end()).await;
    assert_eq!(
        without_a_line_end.iter().map(kind).collect::<Vec<_>>(),
        ["ok"]
    );
    assert_eq!(paid(&site), ["A1", "B1"]);
}

on_each_store!(an_order_stays_text_in_the_store_and_the_ledger);
#[cfg(target_os = "linux")]
on_each_store!(an_operator_resolves_unknown_payments);

async fn an_order_stays_text_in_the_store_and_the_ledger(site: Site) {
    let order =
        "A1\",\"cents\":1}\n{\"order\":\"B\r\u{b}\u{85}\u{2028}\u{2029}\0'); DROP TABLE x; -- 🦀";
    let input = pay(order, 5).repeat(2);
    let envelopes = Process::payments(&site, &[]).await.answer(input).await;
    let values: Vec<_> = envelopes
        .iter()
        .map(|envelope| &envelope["value"])
        .collect();
    assert_eq!(values, [&json!({"order": order, "cents": 5}); 2]);
    assert_eq!(paid(&site), [order]);
    let ledger = fs::read_to_string(site.file("ledger")).unwrap();
    let breaks = ledger.matches(|c: char| c.is_control() || c.is_whitespace() && c != ' ');
    assert_eq!(breaks.collect::<Vec<_>>(), ["\n"]);
}

#[cfg(target_os = "linux")]
async fn an_operator_resolves_unknown_payments(site: Site) {
    // A ledger that takes no write leaves each payment in doubt, more than a page of them.
    let full = [
        "payments",
        "--store",
        &site.address,
        "--ledger",
        "/dev/full",
    ];
    let input: String = (0..102).map(|order| pay(&order.to_string(), 5)).collect();
    let envelopes = Process::start(&full).await.answer(input).await;
    assert_eq!(
        envelopes.iter().map(kind).collect::<Vec<_>>(),
        ["internal"; 102]
    );

    let run = async |arguments: &[&str]| Process::payments(&site, arguments).await.finish().await;
    let unknown = run(&["unknown"]).await.unwrap();
    assert_eq!(unknown.len(), 102);
    let id = |order: &str| {
        let call = unknown
            .iter()
            .find(|call| call["arguments"]["order"] == order);
        call.unwrap()["id"].as_str().unwrap()
    };
    assert!(
        run(&["resolve", id("0")])
            .await
            .unwrap_err()
            .contains("--not-done")
    );
    run(&[
        "resolve",
        id("0"),
        "--done",
        r#"{"order":"by cheque","cents":5}"#,
    ])
    .await
    .unwrap();
    run(&["resolve", id("1"), "--not-done"]).await.unwrap();
    let again = run(&["resolve", id("0"), "--not-done"]).await;
    assert!(again.unwrap_err().contains("no call with this id"));

    let input = ["0", "1", "2"].map(|order| pay(order, 5)).concat();
    let envelopes = Process::payments(&site, &[]).await.answer(input).await;
    assert_eq!(
        envelopes.iter().map(kind).collect::<Vec<_>>(),
        ["ok", "ok", "outcome_unknown"]
    );
    assert_eq!(envelopes[0]["value"]["order"], "by cheque");
    assert_eq!(paid(&site), ["1"]);
}

#[tokio::test]
async fn a_store_that_cannot_be_used_stops_the_program() {
    let site = Site::sqlite().await;
    fs::write(site.file("keys.db"), "order,cents\n".repeat(100)).unwrap();
    let complaint = Process::payments(&site, &[]).await.finish().await;
    assert!(complaint.unwrap_err().contains("not a database"));

    let process = Process::start(&["payments", "--store", "keys.db", "unknown"]).await;
    assert!(process.finish().await.unwrap_err().contains("sqlite:PATH"));
}
