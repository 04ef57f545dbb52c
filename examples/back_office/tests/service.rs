//! The real program, over HTTP.

use std::path::Path;
use std::process::Stdio;

use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const LARGE_REFUND: &str = "refund 25000 of N-1 because it wobbles";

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

    async fn kill_and_restart(&mut self, folder: &Path) {
        self.process.kill().await.unwrap();
        *self = Self::start(folder).await;
    }

    fn get(&self, staff: &str, path: &str) -> RequestBuilder {
        let request = self.client.get(format!("{}{path}", self.url));
        request.basic_auth(staff, Some(""))
    }

    fn post(&self, staff: &str, path: &str, body: &str) -> RequestBuilder {
        let request = self.client.post(format!("{}{path}", self.url));
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        request.basic_auth(staff, Some("")).body(body.to_owned())
    }

    /// The envelope of the call that the model makes for `text`.
    async fn say(&self, staff: &str, conversation: &str, text: &str) -> Value {
        let path = format!("/conversations/{conversation}");
        let (_, body) = send(self.post(staff, &path, text)).await;
        let data = body.lines().filter_map(|line| line.strip_prefix("data: "));
        let mut events = data.map(|json| serde_json::from_str::<Value>(json).unwrap());
        let finished = events.find(|event| event["type"] == "finished");
        finished.unwrap_or_else(|| panic!("no call finished in {body}"))["envelope"].take()
    }

    async fn page(&self, staff: &str) -> String {
        send(self.get(staff, "/")).await.1
    }

    /// The id in the first form on the northern manager's page.
    async fn first_id(&self) -> String {
        let page = self.page("north-manager").await;
        let (_, rest) = page.split_once(r#"name="id" value=""#).expect(&page);
        rest.split('"').next().unwrap().to_owned()
    }

    async fn answer(&self, staff: &str, id: &str, answer: &str) -> (StatusCode, String) {
        send(self.post(staff, "/", &format!("id={id}&answer={answer}"))).await
    }

    async fn answer_first(&self, answer: &str) -> String {
        let id = self.first_id().await;
        let (status, page) = self.answer("north-manager", &id, answer).await;
        assert_eq!(status, StatusCode::OK, "{page}");
        page
    }

    async fn refunded_of_desk(&self) -> Value {
        self.say("north-clerk", "1", "orders").await["value"][0]["refunded_cents"].take()
    }

    /// The occasion, approver and outcome of each entry in the audit log.
    async fn story(&self, staff: &str) -> Value {
        let log = self.get(staff, "/audit").send().await.unwrap();
        let log: Vec<Value> = log.json().await.unwrap();
        log.iter()
            .map(|entry| json!([entry["occasion"], entry["approver"], entry["outcome"]]))
            .collect()
    }
}

async fn send(request: RequestBuilder) -> (StatusCode, String) {
    let response = request.send().await.unwrap();
    (response.status(), response.text().await.unwrap())
}

#[tokio::test]
async fn an_order_is_refunded_once_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = Service::start(folder.path()).await;
    let text = "refund 900 of N-1 because it is scratched";
    let first = service.say("north-clerk", "1", text).await;
    service.kill_and_restart(folder.path()).await;
    let again = service.say("north-clerk", "2", text).await;

    assert_eq!(first["value"]["cents"], 900);
    assert_eq!(again["value"], first["value"]);
    assert_eq!(service.refunded_of_desk().await, 900);
    assert!(
        service
            .page("north-manager")
            .await
            .contains("49100 of 50000 left")
    );
    assert!(
        service
            .page("south-manager")
            .await
            .contains("50000 of 50000 left")
    );
}

#[tokio::test]
async fn a_held_refund_is_approved_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = Service::start(folder.path()).await;
    let held = service.say("north-clerk", "1", LARGE_REFUND).await;
    assert_eq!(held["detail"]["kind"], "approval_required");
    service.kill_and_restart(folder.path()).await;

    let page = service.page("north-manager").await;
    for shown in [
        "north-clerk",
        "more than 100.00",
        "Visa ending 4242",
        "it wobbles",
    ] {
        assert!(page.contains(shown), "{shown} is not in {page}");
    }
    let id = service.first_id().await;
    let page = service.answer_first("approve").await;
    assert!(page.contains("Approved and done") && page.contains("No call is waiting"));
    let (second_click, _) = service.answer("north-manager", &id, "approve").await;
    assert_eq!(second_click, StatusCode::CONFLICT);

    let receipt = service.say("north-clerk", "1", LARGE_REFUND).await;
    assert_eq!(receipt["value"]["cents"], 25_000);
    let story = json!([
        ["answered", null, "approval_required"],
        ["approved", "north-manager", "approval_required"],
        ["answered", "north-manager", "ok"],
        ["answered", null, "ok"],
    ]);
    assert_eq!(service.story("north-manager").await, story);
    assert_eq!(service.story("south-manager").await, json!([]));
    assert_eq!(service.refunded_of_desk().await, 25_000);
}

#[tokio::test]
async fn a_refusal_pays_nothing_and_its_reason_reaches_the_model() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path()).await;
    service.say("north-clerk", "1", LARGE_REFUND).await;
    service
        .answer_first("refuse&reason=it+was+not+returned")
        .await;

    let denied = service.say("north-clerk", "1", LARGE_REFUND).await;
    assert!(
        denied["error"]
            .as_str()
            .unwrap()
            .contains("it was not returned")
    );
    let story = service.story("north-manager").await;
    assert_eq!(story[1], json!(["refused", "north-manager", "denied"]));
    assert_eq!(service.refunded_of_desk().await, 0);
}

#[tokio::test]
async fn a_yes_does_not_lift_the_cap() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path()).await;
    for text in [
        "refund 15000 of N-3 because it sags",
        "refund 42000 of N-1 because it is lost",
    ] {
        service.say("north-clerk", "1", text).await;
    }
    service.answer_first("approve").await;
    let page = service.answer_first("approve").await;

    assert!(page.contains("Approved, but not done"), "{page}");
    assert!(page.contains("35000 of 50000 left"), "{page}");
    assert_eq!(service.refunded_of_desk().await, 0);
}

#[tokio::test]
async fn only_another_manager_of_the_same_tenant_can_approve() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path()).await;
    service.say("north-manager", "1", LARGE_REFUND).await;
    let id = service.first_id().await;

    for (staff, answer, status) in [
        ("nobody", "approve", StatusCode::UNAUTHORIZED),
        ("north-clerk", "approve", StatusCode::FORBIDDEN),
        ("north-manager", "approve", StatusCode::CONFLICT),
        ("south-manager", "approve", StatusCode::CONFLICT),
        ("south-manager", "refuse&reason=no", StatusCode::CONFLICT),
    ] {
        assert_eq!(
            service.answer(staff, &id, answer).await.0,
            status,
            "{staff}"
        );
    }
    for staff in ["nobody", "north-clerk", "south-manager"] {
        assert!(!service.page(staff).await.contains("N-1"), "{staff}");
    }
    assert_eq!(service.first_id().await, id);
    assert_eq!(service.refunded_of_desk().await, 0);
}

#[tokio::test]
async fn another_site_cannot_post_for_a_manager() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path()).await;
    service.say("north-clerk", "1", LARGE_REFUND).await;
    let approve = format!("id={}&answer=approve", service.first_id().await);
    let refund = "refund 900 of N-1 because of a form";

    for (path, body) in [("/", approve.as_str()), ("/conversations/1", refund)] {
        for (name, value) in [
            ("sec-fetch-site", "cross-site"),
            ("origin", "https://other.example"),
        ] {
            let request = service
                .post("north-manager", path, body)
                .header(name, value);
            assert_eq!(
                send(request).await.0,
                StatusCode::FORBIDDEN,
                "{path}, {name}"
            );
        }
    }
    assert_eq!(service.refunded_of_desk().await, 0);
}

#[tokio::test]
async fn what_the_model_wrote_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path()).await;
    let text = "refund 25000 of N-1 because </td><script>alert(1)</script>";
    service.say("north-clerk", "1", text).await;

    let page = service.page("north-manager").await;
    assert!(page.contains("&#60;script&#62;alert(1)"), "{page}");
    assert!(!page.contains("<script"), "{page}");
}

#[tokio::test]
async fn a_manager_resolves_an_unknown_outcome() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path()).await;
    service.say("north-clerk", "1", "reship N-2").await;
    let repeat = service.say("north-clerk", "2", "reship N-2").await;
    assert_eq!(repeat["detail"]["kind"], "outcome_unknown");
    assert!(service.page("north-manager").await.contains("lamp"));
    assert!(!service.page("south-manager").await.contains("lamp"));
    let id = service.first_id().await;
    let (status, _) = service.answer("south-manager", &id, "done").await;
    assert_eq!(status, StatusCode::CONFLICT);

    // The courier is asked again, and hangs up again.
    service.answer_first("not_done").await;
    let retry = service.say("north-clerk", "2", "reship N-2").await;
    assert_eq!(retry["detail"]["kind"], "internal");

    let page = service.answer_first("done").await;
    assert!(page.contains("Every outcome is known"), "{page}");
    assert_eq!(
        service.say("north-clerk", "3", "reship N-2").await["ok"],
        true
    );
}
