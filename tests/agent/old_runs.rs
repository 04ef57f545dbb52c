//! The files in `stored` were written by the release that each is named after: a run that waits
//! for two payments with a note between them, and the store with its approvals, which last 25 years.
#![cfg(feature = "sqlite")]

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use tooldef::agent::{Agent, Suspended, Verdict};
use tooldef::store::SqliteStore;
use tooldef::testing::Step;

use crate::script::{dispatcher_on, outcomes, script, session};
use crate::wire::Wire;

#[tokio::test]
async fn a_run_that_an_earlier_release_stored_resumes_whole_and_once() {
    for (release, actor) in [("d7b69d9", ""), ("2d368d5", "clerk")] {
        let stored = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/agent/stored")
            .join(release);
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("store.sqlite");
        fs::copy(stored.with_extension("sqlite"), &file).unwrap();
        let store = Arc::new(SqliteStore::open(&file).await.unwrap());
        let json = fs::read_to_string(stored.with_extension("json")).unwrap();
        let suspended: Suspended = serde_json::from_str(&json).unwrap();
        // A host may read it and store it again before anyone answers.
        let suspended: Suspended = serde_json::from_value(json!(suspended)).unwrap();

        let model = script(Wire::Chat, &[Step::text("Done."), Step::text("Again?")]);
        let agent = Agent::new(model, dispatcher_on(store));
        let own = session().with_scope("tenant-1").with_actor(actor);
        let other = own.clone().with_scope("tenant-2");
        assert!(
            agent
                .resume(&other, &suspended, |_| Verdict::Approve)
                .await
                .is_err()
        );

        let run = agent
            .resume(&own, &suspended, |_| Verdict::Approve)
            .await
            .unwrap();
        assert_eq!(
            (run.answer(), run.rounds()),
            (Some("Done."), 2),
            "{release}"
        );
        assert_eq!(outcomes(run.history()), ["ok"; 3], "{release}");
        let history = json!(run.history()).to_string();
        assert!(history.contains("UE5H") && history.contains(&u128::MAX.to_string()));

        let _ = agent
            .resume(&own, &suspended, |_| Verdict::Approve)
            .await
            .unwrap();
        assert_eq!(own.state().lines(), ["pay x", "pay y"], "{release}");
    }
}
