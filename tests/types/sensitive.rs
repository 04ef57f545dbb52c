//! A sensitive mark reaches the published schema, and a sensitive default does not.

use std::sync::atomic::AtomicUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tooldef::{Dispatcher, ToolCall};

const MARK: &str = "x-sensitive";

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-sensitive" = true))]
struct Pin(String);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Login {
    user: String,
    #[schemars(extend("x-sensitive" = true))]
    password: String,
    pin: Option<Pin>,
}

impl Default for Login {
    fn default() -> Self {
        Self {
            user: "guest".into(),
            password: "hunter2".into(),
            pin: Some(Pin("hunter2".into())),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Relay {
    #[serde(default)]
    login: Login,
    next: Option<Box<Relay>>,
}

#[test]
fn a_mark_survives_wherever_it_is_put() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(tag = "by")]
    enum Proof {
        Password(Login),
        Code { pins: Vec<Pin> },
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    enum Condition {
        Healthy,
        #[schemars(extend("x-sensitive" = true))]
        Ill,
    }
    assert_eq!(echo!(String, sensitive).schema()[MARK], true);
    assert_eq!(echo!(Option<Relay>, sensitive).schema()[MARK], true);
    assert_eq!(echo!(Option<Pin>, length(max = 4)).schema()[MARK], true);
    assert_eq!(echo!(Condition).schema()[MARK], true);

    let proof = echo!(Proof);
    let variants = &proof.schema()["anyOf"];
    let login = &variants[0]["properties"];
    assert_eq!(login["password"][MARK], true);
    assert_eq!(login["pin"][MARK], true);
    assert_eq!(login["user"].get(MARK), None);
    assert_eq!(variants[1]["properties"]["pins"]["items"][MARK], true);
}

#[test]
fn a_sensitive_default_is_applied_but_not_published() {
    let password = echo!(String, sensitive, default = "hunter2");
    assert_eq!(
        password.call(ToolCall::new("echo", "{}")),
        Ok(json!("hunter2"))
    );
    let login = echo!(Login, default);
    assert_eq!(login.send(&json!({})).unwrap()["password"], "hunter2");
    assert_eq!(login.schema()["properties"]["user"]["default"], "guest");
    for echo in [password, login, echo!(Relay)] {
        assert!(
            !echo.input.to_string().contains("hunter2"),
            "{}",
            echo.input
        );
    }
    assert!(!echo!(Relay, sensitive).input.to_string().contains("guest"));
}

#[test]
fn a_refused_default_is_not_quoted() {
    let registry = registry!(String, sensitive, default = "hunter2", pattern = "^[0-9]+$");
    let error = Dispatcher::<AtomicUsize>::builder(registry)
        .build()
        .unwrap_err()
        .to_string();
    assert!(
        error.ends_with("has a default that its own schema refuses"),
        "{error}"
    );
}
