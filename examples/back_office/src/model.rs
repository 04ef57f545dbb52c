//! A stand-in for a model, so that the service runs without a key.

use std::io;

use serde_json::{Value, json};
use tooldef::agent::Model;
use tooldef::provider::{OpenAiChat, Prompt, Provider, Turn};
use tooldef::testing::{ScriptedModel, Step};

/// Knows three commands, and repeats a tool's result as its answer.
pub struct StandIn(pub OpenAiChat);

impl Model for StandIn {
    type Error = io::Error;

    fn provider(&self) -> &dyn Provider {
        &self.0
    }

    async fn ask(
        &self,
        prompt: Prompt<'_>,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> io::Result<Turn> {
        let step = reply_to(prompt.messages().last().unwrap_or(&Value::Null));
        let model = ScriptedModel::new(self.0, [step]);
        model.ask(prompt, on_text).await
    }
}

fn reply_to(message: &Value) -> Step {
    let text = message["content"].as_str().unwrap_or_default();
    if message["role"] == "tool" {
        return Step::text(format!("The tool said: {text}"));
    }
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["orders"] => Step::call("list_orders", json!({})),
        ["reship", order] => Step::call("reship", json!({"order": order})),
        ["refund", cents, "of", order, "because", ref why @ ..] => {
            let cents = cents.parse::<Value>().unwrap_or_default();
            let arguments = json!({"order": order, "cents": cents, "why": why.join(" ")});
            Step::call("refund", arguments)
        }
        _ => Step::text("Say `orders`, `refund CENTS of ORDER because WHY`, or `reship ORDER`."),
    }
}
