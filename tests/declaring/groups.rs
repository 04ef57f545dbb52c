use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use tooldef::{Registry, tool};

use crate::Host;

struct Clerk(&'static str);

#[derive(Default)]
pub struct Shop {
    stock: AtomicU32,
}

#[tool]
impl Shop {
    /// Count the stock.
    #[tool(read_only)]
    fn count(&self) -> u32 {
        self.stock.load(Ordering::Relaxed)
    }
}

#[tool(group = buying)]
impl Shop {
    /// Take a delivery.
    #[tool]
    async fn receive(&self, crates: u32) {
        self.stock.fetch_add(crates, Ordering::Relaxed);
    }

    /// Compiled out.
    #[cfg(false)]
    #[tool]
    fn gone(&self) {}
}

#[tool(group = selling)]
impl Shop {
    /// Sell a crate.
    #[tool]
    async fn sell(&self, #[state] clerk: &Clerk) -> &'static str {
        self.stock.fetch_sub(1, Ordering::Relaxed);
        clerk.0
    }
}

#[tokio::test]
async fn the_groups_of_one_type_share_its_value() {
    let shop = Arc::new(Shop::default());
    let registry = shop.buying().with(shop.selling()).with(shop);
    let host = Host::with_state(registry, Clerk("till 2"));
    host.value("receive", json!({"crates": 3})).await;
    assert_eq!(host.value("sell", json!({})).await, "till 2");
    assert_eq!(host.value("count", json!({})).await, 2);
}

#[test]
fn a_group_brings_only_its_own_tools_and_needs() {
    let shop = Arc::new(Shop::default());
    assert_eq!(
        Host::new(Registry::new().with(shop.buying())).names(),
        ["receive"]
    );
    assert_eq!(Host::new(Registry::new().with(shop)).names(), ["count"]);
}

#[tokio::test]
async fn a_group_may_be_generic() {
    struct Label<'a, T>(&'a str, T);

    #[tool(group = reading)]
    impl<'a, T> Label<'a, T>
    where
        T: ToString,
    {
        /// Read the label.
        #[tool]
        async fn read(&self) -> String {
            format!("{} {}", self.0, self.1.to_string())
        }
    }

    let host = Host::new(Arc::new(Label("lot", 7)).reading());
    assert_eq!(host.value("read", json!({})).await, "lot 7");
}
