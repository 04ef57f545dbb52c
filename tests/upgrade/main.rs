//! What earlier releases stored still opens. `README.md` says how the fixtures were made.
#![cfg(feature = "sqlite")]

mod approvals;
mod forwarding;
mod manifest;
mod results;
mod site;
mod tools;
mod unknown;

/// Makes each scenario a test on SQLite and one on PostgreSQL, for both releases.
macro_rules! on_each_store {
    ($($scenario:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $scenario() {
                for release in crate::site::RELEASES {
                    super::$scenario(crate::site::Upgrade::Sqlite(release)).await;
                }
            })*
        }

        #[cfg(feature = "postgres")]
        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs .ci/postgres"]
            async fn $scenario() {
                for release in crate::site::RELEASES {
                    super::$scenario(crate::site::Upgrade::Postgres(release)).await;
                }
            })*
        }
    };
}
use on_each_store;
