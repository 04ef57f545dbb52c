//! The real program, over HTTP.

use std::path::Path;
use std::process::Stdio;

use reqwest::{Client, Response, StatusCode};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const DESK: &str = "11111111-1111-4111-8111-111111111111";
const IBAN: &str = "GB33BUKB20201555555555";

struct Service {
    process: Child,
    url: String,
    client: Client,
}

impl Service {
    async fn start(folder: &Path) -> Self {
        let mut process = Command::new(env!("CARGO_BIN_EXE_back_office"))
            .env("PORT", "0")
            .env("DATA_DIR", folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = lines.next_line().await.unwrap().expect("it did not start");
        Self {
            process,
            url: line.strip_prefix("listening on ").unwrap().to_owned(),
            client: Client::builder().no_proxy().build().unwrap(),
        }
    }

    async fn get(&self, staff: &str, path: &str) -> Response {
        let request = self.client.get(format!("{}{path}", self.url));
        request.bearer_auth(staff).send().await.unwrap()
    }

    async fn list(&self, staff: &str, path: &str) -> Vec<Value> {
        self.get(staff, path).await.json().await.unwrap()
    }

    async fn say(&self, staff: &str, text: String) -> Vec<Value> {
        let request = self.client.post(format!("{}/messages", self.url));
        events(request.bearer_auth(staff).body(text).send().await.unwrap()).await
    }

    async fn ask_for_refund(&self, staff: &str) -> Vec<Value> {
        let text = format!("refund 250.00 of {DESK} to {IBAN}");
        self.say(staff, text).await
    }

    async fn decide(&self, staff: &str, id: &str, answer: Value) -> Response {
        let url = format!("{}/approvals/{id}", self.url);
        let request = self.client.post(url).bearer_auth(staff).json(&answer);
        request.send().await.unwrap()
    }

    async fn approve(&self, staff: &str, id: &str) -> Response {
        self.decide(staff, id, json!({"verdict": "approve"})).await
    }

    async fn refunded_of_desk(&self) -> Value {
        let events = self.say("north-clerk", "orders".into()).await;
        of_type(&events, "finished")["envelope"]["value"][0]["refunded"].clone()
    }

    /// The actor, approver and outcome of each entry in the audit log.
    async fn story(&self, staff: &str) -> Value {
        let log = self.list(staff, "/audit").await;
        let line = |entry: &Value| json!([entry["actor"], entry["approver"], entry["outcome"]]);
        log.iter().map(line).collect()
    }
}

async fn events(response: Response) -> Vec<Value> {
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let body = response.text().await.unwrap();
    assert!(!body.contains(IBAN), "{body}");
    let data = body.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|json| serde_json::from_str(json).unwrap())
        .collect()
}

fn of_type<'a>(events: &'a [Value], name: &str) -> &'a Value {
    let found = events.iter().find(|event| event["type"] == name);
    found.unwrap_or_else(|| panic!("there is no `{name}` in {events:?}"))
}

fn approval_id(events: &[Value]) -> &str {
    of_type(events, "waiting")["approval"].as_str().unwrap()
}

#[tokio::test]
async fn a_refund_is_approved_after_the_process_was_killed() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = Service::start(folder.path()).await;
    let asked = service.ask_for_refund("north-clerk").await;
    service.process.kill().await.unwrap();

    let service = Service::start(folder.path()).await;
    let waiting = service.list("north-manager", "/approvals").await;
    assert_eq!(waiting[0]["id"], approval_id(&asked));
    assert_eq!(waiting[0]["calls"][0]["arguments"]["account"], IBAN);

    let approved = events(service.approve("north-manager", approval_id(&asked)).await).await;
    let receipt = &of_type(&approved, "finished")["envelope"]["value"];
    assert_eq!(receipt, &json!({"order": DESK, "amount": "250.00"}));
    assert_eq!(approved.last().unwrap()["type"], "answer");

    // The same request again is answered from the record, and no manager is asked.
    service.ask_for_refund("north-clerk").await;
    assert!(service.list("north-manager", "/approvals").await.is_empty());

    let story = json!([
        ["north-clerk", null, "approval_required"],
        ["north-clerk", "north-manager", "ok"],
        ["north-clerk", null, "ok"],
    ]);
    assert_eq!(service.story("north-manager").await, story);
    assert_eq!(service.story("south-manager").await, json!([]));
    let log = service.list("north-manager", "/audit").await;
    let arguments = json!({"order": DESK, "amount": "250.00", "account": "[redacted]"});
    assert!(log.iter().all(|entry| entry["arguments"] == arguments));
    assert!(log.iter().all(|entry| entry["occasion"] == "answered"));
    assert!(log[1]["replay"] == false && log[2]["replay"] == true);
    assert_eq!(service.refunded_of_desk().await, "250.00");
}

#[tokio::test]
async fn a_refusal_pays_nothing_and_names_who_refused() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path()).await;
    let asked = service.ask_for_refund("north-clerk").await;
    let id = approval_id(&asked);
    let no = json!({"verdict": "refuse", "reason": "the desk was not returned"});
    let refused = events(service.decide("north-manager", id, no).await).await;

    let answer = of_type(&refused, "answer")["text"].as_str().unwrap();
    assert!(answer.contains("the desk was not returned"), "{answer}");
    let too_late = service.approve("north-manager", id).await;
    assert_eq!(too_late.status(), StatusCode::NOT_FOUND);
    let story = service.story("north-manager").await;
    assert_eq!(story[1], json!(["north-clerk", "north-manager", "denied"]));
    assert_eq!(service.refunded_of_desk().await, Value::Null);
}

#[tokio::test]
async fn only_another_manager_of_the_same_tenant_can_approve() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path()).await;
    let asked = service.ask_for_refund("north-manager").await;

    for (staff, status) in [
        ("nobody", StatusCode::UNAUTHORIZED),
        ("north-clerk", StatusCode::FORBIDDEN),
        ("north-manager", StatusCode::FORBIDDEN),
        ("south-manager", StatusCode::NOT_FOUND),
    ] {
        let response = service.approve(staff, approval_id(&asked)).await;
        assert_eq!(response.status(), status, "{staff}");
    }
    assert!(service.list("south-manager", "/approvals").await.is_empty());
    assert_eq!(service.refunded_of_desk().await, Value::Null);
}
