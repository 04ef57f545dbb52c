//! Users keep forwarded keys in their own tables.

use std::sync::Arc;

use tooldef::store::MemoryStore;

use crate::site::{MINUTES, RELEASES, SECOND, Site};

#[tokio::test]
async fn a_call_forwards_the_same_key_as_before_even_from_an_empty_store() {
    for release in RELEASES {
        let site = Site::new(release, Arc::new(MemoryStore::new()), MINUTES, None);
        // The call `nulls` is not here. A nested null once made another key than leaving it out did.
        let mut names = vec![
            "charge",
            "prefixed",
            "prefixed twice",
            "prefixed with its own first word",
            "renamed",
            "renamed and prefixed",
            "renamed by the builder",
            "uuid and integer",
            "forwarded host key",
            "defaults left out",
            "nested defaults",
            "defaults spelt out",
        ];
        if release == SECOND {
            names.extend(["per actor", "flattened"]);
        }
        let mut changed = Vec::new();
        for name in names {
            let call = site.call(name);
            if site.run(&call).await.unwrap() != call.forwarded.unwrap() {
                changed.push(name);
            }
        }
        assert!(changed.is_empty(), "{}: {changed:?}", release.commit);
    }
}
