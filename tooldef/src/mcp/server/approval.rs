//! Asks the caller, through their client, to confirm a call.
//!
//! Before 2026-07-28, the server sends the question as a request and waits for the answer. Since
//! then a server cannot send requests, so it returns the question, with the pending call sealed in
//! `requestState`. The client then sends the call again, with that state and the answer.

use std::time::SystemTime;

use rmcp::model::{
    ClientCapabilities, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ErrorData,
    InputRequest, InputRequiredResult, SealOptions, ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use serde::Deserialize;
use serde_json::{Value, json};
use tooldef_runtime::__private::target;

use super::call::{Answer, CallRequest};
use super::revision::Revision;
use super::{question, result};
use crate::PendingCall;

/// The question's key among a result's input requests.
const KEY: &str = "approval";

pub(super) async fn ask<S>(call: &CallRequest<'_, S>, pending: &PendingCall) -> Answer {
    let has_handshake = Revision::of(call.context).has_handshake();
    let capabilities = call.context.client_capabilities();
    let elicitation = capabilities.and_then(|capabilities| capabilities.elicitation);
    if !elicitation.is_some_and(|modes| modes.supports_form()) {
        let why = "this client cannot ask for one (that takes form elicitation)";
        if has_handshake {
            return fail_unanswered(call, pending, why).await;
        }
        // Since 2026-07-28, a capability that is needed and missing must be a protocol error.
        let required = ClientCapabilities::builder().enable_elicitation().build();
        let mut error = ErrorData::missing_required_client_capability(required);
        error.message = close_approval(call, pending, why).await.into();
        return Err(error);
    }
    let Some(question) = question::form(pending) else {
        let limit = question::MAX_MESSAGE_BYTES;
        let why = format!("its arguments are too long to show (over {limit} bytes)");
        return fail_unanswered(call, pending, &why).await;
    };
    if !has_handshake {
        return return_question(call, pending, question);
    }
    match wait_for_answer(call, pending, question).await {
        Some(answer) => dispatch_answer(call, pending, &answer).await,
        None => fail_unanswered(call, pending, "the client gave no answer").await,
    }
}

async fn wait_for_answer<S>(
    call: &CallRequest<'_, S>,
    pending: &PendingCall,
    question: ElicitRequestParams,
) -> Option<ElicitResult> {
    let context = call.context;
    let request = ServerRequest::ElicitRequest(ElicitRequest::new(question));
    let options = PeerRequestOptions::no_options();
    let mut asked = context
        .peer
        .send_cancellable_request(request, options)
        .await
        .ok()?;
    let time_left = pending.expires_at().duration_since(SystemTime::now());
    tokio::select! {
        biased;
        answer = &mut asked.rx => {
            return match answer {
                Ok(Ok(ClientResult::ElicitResult(answer))) => Some(answer),
                _ => None,
            };
        }
        () = context.ct.cancelled() => {}
        () = call.tools.shutdown.closing.cancelled() => {}
        () = tokio::time::sleep(time_left.unwrap_or_default()) => {}
    }
    // Takes the question off the person's screen, if the client is still there.
    let _ = asked.cancel(None).await;
    None
}

fn return_question<S>(
    call: &CallRequest<'_, S>,
    pending: &PendingCall,
    question: ElicitRequestParams,
) -> Answer {
    let associated_data = associated_data(call);
    let options = SealOptions::new().associated_data(associated_data.as_bytes());
    let Ok(state) = call.tools.seal.seal_json_with(pending, &options) else {
        let reason = "The pending call cannot be written.";
        return Err(ErrorData::internal_error(reason, None));
    };
    let request = InputRequest::Elicitation(ElicitRequest::new(question));
    Ok(InputRequiredResult::new(Some([(KEY.into(), request)].into()), Some(state)).into())
}

/// Serves a call that comes back with `state`. The dispatcher checks expiry and single use.
pub(super) async fn resume<S>(call: &CallRequest<'_, S>, state: &str) -> Answer {
    let associated_data = associated_data(call);
    let seal = &call.tools.seal;
    let Ok(pending) = seal.open_json_with::<PendingCall>(state, associated_data.as_bytes()) else {
        let reason = "The requestState was not issued for this caller, tool and arguments. \
                      Send the call again without it.";
        return Err(ErrorData::invalid_params(reason, None));
    };
    let answers = call.params.input_responses.as_ref();
    let Some(answer) = answers.and_then(|answers| answers.get(KEY)) else {
        return ask(call, &pending).await;
    };
    let Ok(answer) = ElicitResult::deserialize(answer) else {
        let reason = format!("inputResponses.{KEY} must be the result of an elicitation.");
        return Err(ErrorData::invalid_params(reason, None));
    };
    dispatch_answer(call, &pending, &answer).await
}

/// The sealed state opens only for the same caller, tool and arguments. Otherwise a client could
/// show one call and have another run. The client may order and space the arguments differently.
fn associated_data<S>(call: &CallRequest<'_, S>) -> String {
    let mut arguments = match serde_json::from_str(call.arguments) {
        Ok(Value::Null) => json!({}),
        Ok(value) => value,
        Err(_) if call.arguments.is_empty() => json!({}),
        Err(_) => call.arguments.into(),
    };
    arguments.sort_all_objects();
    let session = call.session;
    let tool = &call.params.name;
    json!(["approval", session.scope(), session.id(), tool, arguments]).to_string()
}

async fn dispatch_answer<S>(
    call: &CallRequest<'_, S>,
    pending: &PendingCall,
    answer: &ElicitResult,
) -> Answer {
    // A person may take hours. If the tool was removed or replaced meanwhile, the old one must not run.
    let dispatcher = call.tools.current();
    let answered = question::approve_or_refuse(pending, answer, call.session.actor());
    let tool = target(&dispatcher, call.session, &answered);
    // The person is asked again if the plan has changed, or there is a new reason.
    call.run(&dispatcher, tool, answered).await
}

async fn fail_unanswered<S>(call: &CallRequest<'_, S>, pending: &PendingCall, why: &str) -> Answer {
    Ok(result::failure(close_approval(call, pending, why).await).into())
}

/// Closes an approval that nobody can answer, and returns the sentence for the client. Left open,
/// it would stay in the store for a day, and a client that kept calling would fill the store.
async fn close_approval<S>(call: &CallRequest<'_, S>, pending: &PendingCall, why: &str) -> String {
    // `CallRequest::run` would cancel the refusal if the request was cancelled.
    let refusal = pending.refuse(format!("nobody was asked, or nobody answered: {why}"));
    let _ = call.tools.current().dispatch(call.session, refusal).await;
    let tool = pending.tool();
    format!("`{tool}` has not run: it needs a person's approval, and {why}.")
}
