use std::fmt::Display;

use serde_json::json;
use tooldef::{Context, Provides, ToolCall, tool, tools};

use crate::Host;

struct User<'a>(&'a str);

struct App {
    user: User<'static>,
    motto: String,
}

impl Provides<User<'static>> for App {
    fn provide(&self) -> &User<'static> {
        &self.user
    }
}

impl Provides<dyn Display + Sync> for App {
    fn provide(&self) -> &(dyn Display + Sync + 'static) {
        &self.motto
    }
}

/// Greet.
#[tool]
async fn greet<'a>(
    #[state] motto: &'a (dyn Display + Sync),
    mark: char,
    /// Not for the model.
    #[state]
    user: &User<'_>,
    #[state] app: &App,
    #[context] context: &'a Context,
) -> String {
    let id = context.call_id().unwrap_or_default();
    format!("{motto}, {}{mark} {} {id}", user.0, app.motto.len())
}

fn host() -> Host<App> {
    let app = App {
        user: User("Ada"),
        motto: "Hello".into(),
    };
    Host::with_state(tools![greet], app)
}

#[tokio::test]
async fn marked_parameters_come_from_the_session_and_the_call() {
    let Host {
        dispatcher,
        session,
    } = host();
    let call = ToolCall::new("greet", r#"{"mark":"!"}"#).with_id("c1");
    let envelope = dispatcher.dispatch(&session, call).await;
    assert_eq!(envelope.value(), Some(&json!("Hello, Ada! 5 c1")));
}

#[tokio::test]
async fn the_model_neither_sees_nor_sets_them() {
    let host = host();
    let properties = host.properties("greet");
    assert_eq!(
        Vec::from_iter(properties.as_object().unwrap().keys()),
        ["mark"]
    );
    let envelope = host
        .call("greet", json!({"mark": "!", "user": "root"}))
        .await;
    assert_eq!(envelope.violations()[0].path(), "/user");
}
