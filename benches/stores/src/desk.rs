//! Whether listing the held calls grows dearer as other records pile up.

use std::sync::Arc;

use anyhow::{Result, ensure};
use tooldef::store::Store;
use tooldef::{Dispatcher, Session, ToolCall, tool, tools};

use crate::compare::{Side, compare};
use crate::{Database, LARGE, heading, memory};

const FEW: i64 = 1_000;
const HELD: usize = 50;

/// Close an account.
#[tool(approval)]
async fn close(account: usize) -> usize {
    account
}

async fn listing(store: Arc<dyn Store>) -> Result<Side> {
    let dispatcher = Dispatcher::builder(tools![close]).store(store).build()?;
    let session = Session::new(()).with_id("bench").with_scope("shop");
    for account in 0..HELD {
        let call = ToolCall::new("close", format!(r#"{{"account":{account}}}"#));
        dispatcher.dispatch(&session, call).await;
    }
    Ok(Side::new(move |_| {
        let desk = dispatcher.desk("shop");
        async move {
            ensure!(desk.waiting(HELD).await?.len() == HELD);
            Ok(())
        }
    }))
}

pub async fn waiting(databases: &[Database]) -> Result<()> {
    heading(&[
        "Store",
        "Among a million, lists/s",
        "Among a thousand, lists/s",
        "Ratio (quartiles)",
    ]);
    let against = async |name, large, small| {
        compare(name, 1, &listing(large).await?, &listing(small).await?).await
    };
    against("memory", memory(LARGE).await?, memory(FEW).await?).await?;
    for database in databases {
        let large = database.store(LARGE).await?;
        against(database.name(), large, database.store(FEW).await?).await?;
    }
    Ok(())
}
