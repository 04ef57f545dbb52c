//! The payments example, raced and killed.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::child::{Process, kind, paid, pay};
use super::site::Site;

on_each_store!(
    four_processes_pay_each_order_once,
    no_kill_repeats_or_loses_a_payment
);

fn orders() -> Vec<String> {
    (0..300).map(|number| format!("A{number:03}")).collect()
}

fn lines(orders: &[String]) -> String {
    orders.iter().map(|order| pay(order, 5)).collect()
}

/// They also create the tables at the same moment. Two go in step, and two in an order of their own.
async fn four_processes_pay_each_order_once(site: Site) {
    let race = async |seed| {
        let mut orders = orders();
        if seed >= 2 {
            fastrand::Rng::with_seed(seed).shuffle(&mut orders);
        }
        let process = Process::payments(&site, &["--lease", "60000"]).await;
        let envelopes = process.answer(lines(&orders)).await;
        assert_eq!(envelopes.len(), orders.len());
        for (envelope, order) in envelopes.iter().zip(orders) {
            assert_eq!(
                envelope["value"],
                json!({"order": order, "cents": 5}),
                "{envelope}"
            );
        }
    };
    join_all((0..4).map(race)).await;
    assert_eq!(paid(&site), orders());
}

async fn no_kill_repeats_or_loses_a_payment(site: Site) {
    let orders = orders();
    let mut random = fastrand::Rng::with_seed(5);
    let start = async || Process::payments(&site, &["--lease", "300"]).await;
    let mut acknowledged = BTreeSet::new();
    for kills in 1..=15 {
        // Every call is delivered again, with twenty new ones, among which the kill falls.
        let mut process = start().await;
        process.send(lines(&orders[..20 * kills])).await;
        let mut envelopes = Vec::new();
        for _ in 0..20 * (kills - 1) + random.usize(1..10) {
            envelopes.push(process.next().await.unwrap());
        }
        std::thread::sleep(Duration::from_micros(random.u64(..3000)));
        envelopes.extend(process.kill().await);

        for (envelope, order) in envelopes.iter().zip(&orders) {
            match kind(envelope) {
                "ok" => {
                    acknowledged.insert(order.clone());
                }
                "outcome_unknown" => assert!(!acknowledged.contains(order), "{order} was lost"),
                _ => panic!("{order}: {envelope}"),
            }
        }
        let ledger = paid(&site);
        assert!(ledger.is_sorted_by(|a, b| a < b), "paid twice: {ledger:?}");
        assert!(acknowledged.iter().all(|order| ledger.contains(order)));
        assert!(site.count("kind = 'unfinished'").await <= kills);
    }

    let envelopes = start().await.answer(lines(&orders)).await;
    let unsettled = envelopes
        .iter()
        .zip(&orders)
        .filter(|(envelope, _)| kind(envelope) != "ok");
    let in_doubt: BTreeSet<_> = unsettled.map(|(_, order)| order.as_str()).collect();
    assert!(in_doubt.len() <= 15 && in_doubt.iter().all(|order| !acknowledged.contains(*order)));

    // An operator looks each one up in the ledger.
    let run = async |arguments: &[&str]| Process::payments(&site, arguments).await.answer("").await;
    let unknown = run(&["unknown"]).await;
    let ledger = paid(&site);
    assert_eq!(unknown.len(), in_doubt.len());
    for call in unknown {
        let order = call["arguments"]["order"].as_str().unwrap();
        assert!(in_doubt.contains(order));
        let verdict = if ledger.iter().any(|paid| paid == order) {
            format!("--done={}", call["arguments"])
        } else {
            "--not-done".to_owned()
        };
        run(&["resolve", call["id"].as_str().unwrap(), &verdict]).await;
    }
    let envelopes = start().await.answer(lines(&orders)).await;
    assert_eq!(envelopes.iter().map(kind).collect::<Vec<_>>(), ["ok"; 300]);
    assert_eq!(paid(&site), orders);
}
