//! Tools that were written for rmcp keep their meaning.

use rmcp::ErrorData;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock, RequestId};
use serde_json::json;
use tooldef::{Dispatcher, ErrorKind, Media, Session, ToolCall, tool, tools};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Lookup {
    order: String,
}

type Answer = Result<CallToolResult, ErrorData>;

#[tool(description = "Look an order up.")]
async fn look_up(Parameters(Lookup { order }): Parameters<Lookup>) -> Answer {
    let text = ContentBlock::text("found");
    Ok(match &*order {
        "text" => CallToolResult::success(vec![text.clone(), text]),
        "picture" => CallToolResult::success(vec![text, ContentBlock::image("AQI=", "image/png")]),
        "structured" => CallToolResult::structured(json!({"cents": 5})),
        "private" => {
            let pin =
                json!({"type": "text", "text": "9731", "annotations": {"audience": ["user"]}});
            CallToolResult::success(vec![serde_json::from_value(pin).unwrap()])
        }
        "declined" => CallToolResult::error(vec![ContentBlock::text("declined")]),
        _ => return Err(ErrorData::invalid_params("no such order: try again", None)),
    })
}

#[tokio::test]
async fn rmcps_parameters_results_and_errors_work_as_they_are() {
    let dispatcher = Dispatcher::builder(tools![look_up]).build().unwrap();
    let session = Session::new(());
    assert_eq!(dispatcher.definitions(&session)[0].output_schema(), None);
    let send =
        |order| dispatcher.dispatch(&session, ToolCall::new("look_up", json!({"order": order})));

    assert_eq!(send("text").await.value(), Some(&json!("found\nfound")));
    assert_eq!(send("structured").await.value(), Some(&json!({"cents": 5})));
    let private = send("private").await.to_model_json();
    assert!(private.contains("user only") && !private.contains("9731"));
    let picture = send("picture").await;
    assert_eq!(picture.value(), Some(&json!("found")));
    assert_eq!(picture.media(), [Media::image("image/png", [1, 2])]);
    for (order, says) in [
        ("declined", "declined"),
        ("lost", "no such order: try again"),
    ] {
        let answer = send(order).await;
        assert_eq!(answer.kind(), Some(ErrorKind::Failed));
        assert!(answer.error().unwrap().contains(says), "{answer}");
    }
}

#[test]
fn what_rmcp_would_have_filled_in_is_not_asked_of_the_model() {
    type Aliased = Parameters<Lookup>;
    /// Take rmcp's wrapper under another name.
    #[tool]
    fn aliased(_lookup: Aliased) {}
    /// Take the request's id.
    #[tool]
    fn with_id(_id: RequestId) {}

    let error = Dispatcher::<()>::builder(tools![aliased, with_id])
        .build()
        .unwrap_err();
    let error = error.to_string();
    assert!(
        error.contains("#[arg(flatten)]") && error.contains("#[context]"),
        "{error}"
    );
}
