//! A dispatcher's tools in a rig agent.

use rig_core::message::{EmptyToolName, ToolName};
use rig_core::tool::{DynamicTool, ToolOutput};
use tooldef::{Dispatcher, Session, ToolCall, ToolDefinition};

use crate::shop::Shop;

/// Pass these to the agent builder's `dynamic_tools`, beside the tools that it has.
pub fn tools(dispatcher: &Dispatcher<Shop>, session: &Session<Shop>) -> Result<Vec<DynamicTool>, EmptyToolName> {
    let adapt = |tool: ToolDefinition| {
        let name = ToolName::new(tool.name())?;
        let description = tool.description().to_owned();
        let schema = tool.input_schema().clone();
        let dispatcher = dispatcher.clone();
        let session = session.clone();
        Ok(DynamicTool::new(name, description, schema, move |arguments| {
            let call = ToolCall::new(tool.name(), arguments);
            let answer = answer(dispatcher.clone(), session.clone(), call);
            Box::pin(async { Ok(ToolOutput::text(answer.await)) })
        }))
    };
    dispatcher.definitions(session).into_iter().map(adapt).collect()
}

async fn answer(dispatcher: Dispatcher<Shop>, session: Session<Shop>, call: ToolCall) -> String {
    let mut envelope = dispatcher.dispatch(&session, call).await;
    if let Some(pending) = envelope.pending() {
        let approved = session.state().ask_person(pending).await;
        let verdict = if approved { pending.approve() } else { pending.refuse("not allowed") };
        envelope = dispatcher.dispatch(&session, verdict).await;
    }
    envelope.to_model_json()
}
