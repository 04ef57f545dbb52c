//! Makes a call's plan, and the view of it that people get.

use serde_json::Value;
use tooldef_ledger::Holds;
use tooldef_schema::REDACTED;

use super::entry::redacted;
use crate::envelope::Failure;
use crate::execute::{ValidatedCall, make_plan};

/// A shorter secret, such as a card's check digits, would be found in every amount and date.
const MIN_EMBEDDED_BYTES: usize = 5;

/// Leaves the plan in the call's supplies and its JSON in the call's notes, and returns its holds.
pub(super) async fn plan(call: &mut ValidatedCall<'_>) -> Result<Holds, Failure> {
    call.is_planning = true;
    let made = make_plan(call).await;
    call.is_planning = false;
    made?;
    let planned = call
        .supplies
        .as_ref()
        .and_then(|supplies| supplies.plan.get());
    let planned = planned.ok_or_else(|| Failure::internal(call.name(), "the plan was not made"))?;
    let mut json = match &planned.json {
        Ok(json) => json.to_value(),
        Err(error) => {
            return Err(Failure::internal(
                call.name(),
                crate::util::error_chain(error),
            ));
        }
    };
    // A `HashMap` has another order each time, and the plan is still the same.
    json.sort_all_objects();
    let mut holds = planned.holds.clone();
    if call.tool.schema().has_sensitive() {
        let mut secrets = Vec::new();
        find_secrets(call.values(), &redacted(call, call.values()), &mut secrets);
        hide(&mut json, &secrets);
        for reason in &mut holds.reasons {
            hide_in_text(reason, &secrets);
        }
    }
    call.notes.get_or_insert_default().plan = Some(json);
    Ok(holds)
}

/// The text of each string and number that is in `value` and not in `shown`.
fn find_secrets(value: &Value, shown: &Value, secrets: &mut Vec<String>) {
    match value {
        _ if value == shown => {}
        Value::Object(members) => {
            for (name, member) in members {
                find_secrets(member, &shown[name], secrets);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                find_secrets(item, &shown[index], secrets);
            }
        }
        Value::String(text) if !text.is_empty() => secrets.push(text.clone()),
        Value::Number(number) => secrets.push(number.to_string()),
        _ => {}
    }
}

/// A plan tends to copy its arguments, and would then show the reviewer what those hide.
fn hide(plan: &mut Value, secrets: &[String]) {
    match plan {
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| hide(member, secrets)),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secrets)),
        Value::String(text) => hide_in_text(text, secrets),
        Value::Number(number) if secrets.contains(&number.to_string()) => *plan = REDACTED.into(),
        _ => {}
    }
}

fn hide_in_text(text: &mut String, secrets: &[String]) {
    for secret in secrets {
        if text == secret || (secret.len() >= MIN_EMBEDDED_BYTES && text.contains(secret)) {
            *text = text.replace(secret, REDACTED);
        }
    }
}
