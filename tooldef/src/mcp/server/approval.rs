//! Asks a person, through the client, about a call that needs approval.
//!
//! With a handshake, the server sends the question and waits. Without one, it returns the question
//! with the pending call under seal, and the client sends the call again with both.

use std::time::SystemTime;

use rmcp::model::{
    CallToolResponse, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ErrorData,
    InputRequest, InputRequiredResult, SealOptions, ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use serde::Deserialize;
use serde_json::{Value, json};

use super::handler::Exchange;
use super::listing::Era;
use super::{question, result};
use crate::PendingCall;

/// The question's key among a result's input requests.
const KEY: &str = "approval";
const NO_ANSWER: &str = "the client gave no answer";

type Answer = Result<CallToolResponse, ErrorData>;

pub(super) async fn ask<S>(exchange: &Exchange<'_, S>, pending: &PendingCall) -> Answer {
    let capabilities = exchange.context.client_capabilities();
    let elicitation = capabilities.and_then(|capabilities| capabilities.elicitation);
    if !elicitation.is_some_and(|modes| modes.supports_form()) {
        let why = "this client cannot ask for one (it does not support elicitation)";
        return not_run(pending, why);
    }
    let Some(question) = question::about(pending) else {
        let longest = question::LONGEST;
        let why = format!("its arguments are too long to show (over {longest} bytes)");
        return not_run(pending, &why);
    };
    match Era::of(exchange.context) {
        Era::Handshake => wait_for_answer(exchange, pending, question).await,
        Era::Stateless => hand_over(exchange, pending, question),
    }
}

async fn wait_for_answer<S>(
    exchange: &Exchange<'_, S>,
    pending: &PendingCall,
    question: ElicitRequestParams,
) -> Answer {
    let (context, closing) = (exchange.context, &exchange.core.shutdown.closing);
    let request = ServerRequest::ElicitRequest(ElicitRequest::new(question));
    let options = PeerRequestOptions::no_options();
    let Ok(mut asked) = context
        .peer
        .send_cancellable_request(request, options)
        .await
    else {
        return not_run(pending, NO_ANSWER);
    };
    let time_left = pending.expires_at().duration_since(SystemTime::now());
    tokio::select! {
        biased;
        answer = &mut asked.rx => {
            return match answer {
                Ok(Ok(ClientResult::ElicitResult(answer))) => settle(exchange, pending, &answer).await,
                _ => not_run(pending, NO_ANSWER),
            };
        }
        () = context.ct.cancelled() => {}
        () = closing.cancelled() => {}
        () = tokio::time::sleep(time_left.unwrap_or_default()) => {}
    }
    // Takes the question off the person's screen, if the client is still there.
    let _ = asked.cancel(None).await;
    not_run(pending, NO_ANSWER)
}

fn hand_over<S>(
    exchange: &Exchange<'_, S>,
    pending: &PendingCall,
    question: ElicitRequestParams,
) -> Answer {
    let binding = binding(exchange);
    let options = SealOptions::new().associated_data(binding.as_bytes());
    let state = (exchange.core.seal.seal_json_with(pending, &options))
        .map_err(|_| ErrorData::internal_error("The pending call cannot be written.", None))?;
    let request = InputRequest::Elicitation(ElicitRequest::new(question));
    Ok(InputRequiredResult::new(Some([(KEY.into(), request)].into()), Some(state)).into())
}

/// Serves a call that comes back with `state`. The dispatcher sees to expiry and single use.
pub(super) async fn resume<S>(exchange: &Exchange<'_, S>, state: &str) -> Answer {
    let opened = (exchange.core.seal).open_json_with(state, binding(exchange).as_bytes());
    let pending: PendingCall = opened.map_err(|_| {
        let reason = "The requestState was not issued for this caller, tool and arguments. \
                      Send the call again without it.";
        ErrorData::invalid_params(reason, None)
    })?;
    let answers = exchange.request.input_responses.as_ref();
    let Some(answer) = answers.and_then(|answers| answers.get(KEY)) else {
        return ask(exchange, &pending).await;
    };
    let answer = ElicitResult::deserialize(answer).map_err(|_| {
        let reason = format!("inputResponses.{KEY} must be the result of an elicitation.");
        ErrorData::invalid_params(reason, None)
    })?;
    settle(exchange, &pending, &answer).await
}

/// What a seal is good for: this caller's call of this tool with these arguments, however the
/// client orders and spaces them the second time.
fn binding<S>(exchange: &Exchange<'_, S>) -> String {
    let mut arguments = match serde_json::from_str(exchange.arguments) {
        Ok(Value::Null) => json!({}),
        Ok(value) => value,
        Err(_) if exchange.arguments.is_empty() => json!({}),
        Err(_) => exchange.arguments.into(),
    };
    arguments.sort_all_objects();
    let (session, tool) = (exchange.session, &exchange.request.name);
    json!(["approval", session.scope(), session.id(), tool, arguments]).to_string()
}

async fn settle<S>(
    exchange: &Exchange<'_, S>,
    pending: &PendingCall,
    answer: &ElicitResult,
) -> Answer {
    exchange.answer(&exchange.dispatch(question::verdict(pending, answer)).await)
}

fn not_run(pending: &PendingCall, why: &str) -> Answer {
    let tool = pending.tool();
    let sentence = format!("`{tool}` has not run: it needs a person's approval, and {why}.");
    Ok(result::failure(sentence).into())
}
