//! Puts a release's records into tables of format version 1, and opens those with today's store.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tooldef::store::{SqliteStore, Store};
use tooldef::{Dispatcher, Envelope, PendingCall, Session, ToolCall, UnknownCall};

use crate::tools::{Bank, dispatcher};

/// Past a lease, and within the hour in which a forwarded key is resent.
pub const MINUTES: Duration = Duration::from_secs(10 * 60);
/// Past that hour, and within the retention of results and approvals.
pub const HOURS: Duration = Duration::from_secs(5 * 60 * 60);
pub const YEARS: Duration = Duration::from_secs(3 * 365 * 24 * 60 * 60);

#[derive(Clone, Copy, PartialEq)]
pub struct Release {
    pub commit: &'static str,
    /// When the program that wrote its fixtures ended.
    stopped_at_ms: i64,
}

pub const FIRST: Release = Release {
    commit: "d7b69d9",
    stopped_at_ms: 1_798_682_136_274,
};
pub const SECOND: Release = Release {
    commit: "2d368d5",
    stopped_at_ms: 1_798_681_975_532,
};
pub const RELEASES: [Release; 2] = [FIRST, SECOND];

impl Release {
    pub fn read(self, file: &str) -> String {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/upgrade");
        fs::read_to_string(folder.join(self.commit).join(file)).unwrap()
    }

    /// A JSON fixture, as if the release had stopped `age` ago.
    fn read_aged<T: for<'de> Deserialize<'de>>(self, file: &str, age: Duration) -> T {
        let stopped_at = SystemTime::now().duration_since(UNIX_EPOCH).unwrap() - age;
        let offset = i64::try_from(stopped_at.as_millis()).unwrap() - self.stopped_at_ms;
        let mut json = serde_json::from_str(&self.read(file)).unwrap();
        shift_times(&mut json, offset);
        serde_json::from_value(json).unwrap()
    }

    /// The calls that it was sent, by name.
    pub fn calls(self, age: Duration) -> BTreeMap<String, OldCall> {
        self.read_aged("calls.json", age)
    }
}

fn shift_times(json: &mut Value, offset_ms: i64) {
    match json {
        Value::Array(items) => {
            for item in items {
                shift_times(item, offset_ms);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                match (name.as_str(), member.as_i64(), member.as_str()) {
                    ("started_at_ms" | "expires_at_ms", Some(time), _) => {
                        *member = (time + offset_ms).into();
                    }
                    ("until_us", Some(time), _) => *member = (time + offset_ms * 1000).into(),
                    ("call", _, Some(text)) if !text.is_empty() => {
                        let mut call = serde_json::from_str(text).unwrap();
                        shift_times(&mut call, offset_ms);
                        *member = call.to_string().into();
                    }
                    _ => shift_times(member, offset_ms),
                }
            }
        }
        _ => {}
    }
}

/// A call that a release was sent, and what its host saw of it.
#[derive(Clone, Deserialize)]
pub struct OldCall {
    pub tool: String,
    pub arguments: Value,
    pub id: Option<String>,
    pub host_key: Option<String>,
    pub actor: Option<String>,
    pub forwarded: Option<String>,
    pub pending: Option<PendingCall>,
}

impl OldCall {
    pub fn to_call(&self) -> ToolCall {
        let mut call = ToolCall::new(&self.tool, self.arguments.clone());
        if let Some(id) = &self.id {
            call = call.with_id(id);
        }
        if let Some(key) = &self.host_key {
            call = call.with_idempotency_key(key);
        }
        call
    }

    /// The call as a model sends it again.
    pub fn under_a_new_id(mut self) -> Self {
        self.id = Some("call_again".into());
        self
    }

    pub fn with(mut self, argument: &str, value: impl Into<Value>) -> Self {
        self.arguments[argument] = value.into();
        self
    }
}

#[derive(Deserialize)]
struct Row {
    key: String,
    owner: String,
    fingerprint: String,
    until_us: i64,
    call: String,
    result: Option<String>,
}

/// A release, and the store on which it ran.
#[derive(Clone, Copy)]
pub enum Upgrade {
    Sqlite(Release),
    #[cfg(feature = "postgres")]
    Postgres(Release),
}

impl Upgrade {
    /// Starts today's application on the store, `age` after the release has stopped.
    pub async fn after(self, age: Duration) -> Site {
        let folder = tempfile::tempdir().unwrap();
        let (release, store) = match self {
            Self::Sqlite(release) => {
                let rows = release.read_aged("records.json", age);
                (release, sqlite(&folder.path().join("store"), rows).await)
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(release) => {
                let rows = release.read_aged("records.json", age);
                (release, postgres(rows).await)
            }
        };
        println!("{age:?} after {}", release.commit);
        Site::new(release, store, age, Some(folder))
    }
}

async fn sqlite(file: &Path, rows: Vec<Row>) -> Arc<dyn Store> {
    let mut connection = rusqlite::Connection::open(file).unwrap();
    let db = connection.transaction().unwrap();
    db.execute_batch(include_str!("version1.sqlite.sql"))
        .unwrap();
    for row in rows {
        let insert = "INSERT INTO tooldef_records VALUES (?, ?, ?, ?, ?, ?)";
        let values = (
            row.key,
            row.owner,
            row.fingerprint,
            row.until_us,
            row.call,
            row.result,
        );
        db.execute(insert, values).unwrap();
    }
    db.commit().unwrap();
    drop(connection);
    // The second opening finds tables that are already migrated, as every later start does.
    drop(SqliteStore::open(file).await.unwrap());
    Arc::new(SqliteStore::open(file).await.unwrap())
}

#[cfg(feature = "postgres")]
async fn postgres(rows: Vec<Row>) -> Arc<dyn Store> {
    use tooldef::store::PostgresStore;

    let url = std::env::var("TOOLDEF_TEST_POSTGRES").expect("run this under .ci/postgres");
    let (db, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls)
        .await
        .unwrap();
    tokio::spawn(connection);
    let schema = format!("upgrade_{}", fastrand::u64(..));
    let tables = include_str!("version1.postgres.sql");
    let layout = format!("BEGIN; CREATE SCHEMA {schema}; SET search_path = {schema}; {tables}");
    db.batch_execute(&layout).await.unwrap();
    for row in rows {
        let insert = "INSERT INTO tooldef_records VALUES ($1, $2, $3, $4, $5, $6)";
        let until = UNIX_EPOCH + Duration::from_micros(row.until_us.try_into().unwrap());
        db.execute(
            insert,
            &[
                &row.key,
                &row.owner,
                &row.fingerprint,
                &until,
                &row.call,
                &row.result,
            ],
        )
        .await
        .unwrap();
    }
    db.batch_execute("COMMIT").await.unwrap();
    let open = || {
        PostgresStore::builder(&url)
            .schema(&schema)
            .pool_size(2)
            .connect()
    };
    drop(open().await.unwrap());
    Arc::new(open().await.unwrap())
}

/// Today's application.
pub struct Site {
    pub release: Release,
    pub dispatcher: Dispatcher<Bank>,
    pub bank: Arc<Bank>,
    pub calls: BTreeMap<String, OldCall>,
    age: Duration,
    _folder: Option<TempDir>,
}

impl Site {
    pub fn new(
        release: Release,
        store: Arc<dyn Store>,
        age: Duration,
        folder: Option<TempDir>,
    ) -> Self {
        Self {
            release,
            dispatcher: dispatcher(store),
            bank: Arc::default(),
            calls: release.calls(age),
            age,
            _folder: folder,
        }
    }

    /// The call `name`. A test that fails shows the last one that it took.
    pub fn call(&self, name: &str) -> OldCall {
        println!("  {name}");
        self.calls[name].clone()
    }

    pub fn suspended_run(&self) -> tooldef::agent::Suspended {
        self.release.read_aged("suspended.json", self.age)
    }

    pub fn session(&self, call: &OldCall) -> Session<Bank> {
        let session = Session::shared(self.bank.clone())
            .with_id("chat")
            .with_scope("tenant");
        match &call.actor {
            Some(actor) => session.with_actor(actor),
            None => session,
        }
    }

    pub async fn send(&self, call: &OldCall) -> Envelope {
        self.dispatcher
            .dispatch(&self.session(call), call.to_call())
            .await
    }

    /// Sends a call that must not run.
    pub async fn repeat(&self, call: &OldCall) -> Envelope {
        let envelope = self.send(call).await;
        assert_eq!(self.bank.take_runs(), [], "{envelope}");
        envelope
    }

    /// Sends a call that must get the result which the release stored.
    pub async fn assert_replayed(&self, call: &OldCall) {
        let envelope = self.repeat(call).await;
        assert!(envelope.is_replay(), "{envelope}");
        assert_eq!(serde_json::json!(envelope)["value"], "before");
    }

    /// Sends a call that must run, and returns the key that it forwarded.
    pub async fn run(&self, call: &OldCall) -> Option<String> {
        let envelope = self.send(call).await;
        assert!(envelope.is_ok() && !envelope.is_replay(), "{envelope}");
        let [forwarded] = self.bank.take_runs().try_into().unwrap();
        forwarded
    }

    /// The unknown outcomes that have the arguments of `call`.
    pub async fn unknown(&self, call: &OldCall) -> Vec<UnknownCall> {
        let mut listed = self.dispatcher.desk("tenant").unknown(100).await.unwrap();
        listed.retain(|unknown| *unknown.arguments() == call.arguments);
        listed
    }
}
