use std::collections::HashMap;

use serde_json::{Value, json};

use super::{ARGUMENTS, USAGE, reason, turn};
use crate::provider::json::{self, absorb, member, set, take, take_list, text};
use crate::provider::stop::Reason;
use crate::provider::{Assembler, ReplyError, Turn, Usage};

#[derive(Default)]
pub(super) struct Items {
    items: Vec<Item>,
    /// Positions in `items`: of the latest item with each id or call id, and with each index.
    by_id: HashMap<String, usize>,
    by_index: HashMap<u64, usize>,
    /// The items as the closing event lists them. Some gateways leave that list empty.
    output: Vec<Value>,
    reason: Reason,
    usage: Option<Usage>,
    has_started: bool,
    is_ended: bool,
}

#[derive(Default)]
struct Item {
    value: Value,
    index: Option<u64>,
    text: String,
    is_done: bool,
}

impl Assembler for Items {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        let mut event = json::reply(data.as_bytes(), ARGUMENTS)?;
        let kind = text(&event, "type").to_owned();
        self.has_started |= kind.starts_with("response.");
        if kind.is_empty() || !(self.has_started || kind == "keepalive") {
            return Err(ReplyError::lacking("the `type` of an event", &event));
        }
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_item.added" => {
                let item = self.open(&event);
                item.value = take(&mut event, "item");
            }
            "output_item.done" => {
                let item = match self.find(&event) {
                    Some(item) => item,
                    None => self.open(&event),
                };
                item.value = take(&mut event, "item");
                item.is_done = true;
            }
            "function_call_arguments.delta" => {
                if let Some(item) = self.find(&event) {
                    let arguments = member(&mut item.value, "arguments");
                    absorb(arguments, take(&mut event, "delta"));
                }
            }
            "function_call_arguments.done" if event["arguments"].is_string() => {
                if let Some(item) = self.find(&event) {
                    set(&mut item.value, "arguments", take(&mut event, "arguments"));
                }
            }
            "output_text.delta" | "refusal.delta" => {
                shown.push_str(text(&event, "delta"));
                let item = match self.find(&event) {
                    Some(item) => item,
                    None => self.open(&event),
                };
                item.text.push_str(text(&event, "delta"));
            }
            end @ ("completed" | "incomplete" | "failed") => {
                let mut response = take(&mut event, "response");
                let status = response["status"].as_str().filter(|_| end == "completed");
                self.reason = reason(&response, status.unwrap_or(end))?;
                self.output = take_list(&mut response, "output")?;
                self.usage = USAGE.read(&response["usage"]);
                self.is_ended = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn is_ended(&self) -> bool {
        self.is_ended
    }

    fn finish(self: Box<Self>) -> Result<Turn, ReplyError> {
        if !self.output.is_empty() {
            return Ok(turn(self.output, self.reason).with_usage(self.usage));
        }
        let item = |item: Item| match text(&item.value, "type") {
            "function_call" => Some(item.value),
            _ if item.is_done && item.value.is_object() => Some(item.value),
            _ if item.text.is_empty() => None,
            _ => Some(json!({"type": "message", "role": "assistant", "content": item.text})),
        };
        let items = self.items.into_iter().filter_map(item);
        Ok(turn(items.collect(), self.reason).with_usage(self.usage))
    }
}

impl Items {
    fn open(&mut self, event: &Value) -> &mut Item {
        let position = self.items.len();
        let index = event["output_index"].as_u64();
        let ids = ids(event).map(|id| (id.to_owned(), position));
        self.by_id.extend(ids);
        self.by_index.extend(index.map(|index| (index, position)));
        self.items.push(Item {
            index,
            ..Item::default()
        });
        &mut self.items[position]
    }

    /// The unfinished item that an event is about: by id, else by index, else the latest.
    fn find(&mut self, event: &Value) -> Option<&mut Item> {
        let index = event["output_index"].as_u64();
        let by_id = ids(event).find_map(|id| self.by_id.get(id).copied());
        let by_index = index.and_then(|index| self.by_index.get(&index).copied());
        let position = match (by_id, by_index) {
            // Two items share the id, and the index tells them apart.
            (Some(a), Some(b)) if self.items.get(a)?.index != index && self.has_id(b, event) => b,
            (Some(position), _) | (None, Some(position)) => position,
            (None, None) if index.is_none() => self.items.len().checked_sub(1)?,
            (None, None) => return None,
        };
        let item = self.items.get_mut(position)?;
        (!item.is_done || by_id.is_some()).then_some(item)
    }

    fn has_id(&self, position: usize, event: &Value) -> bool {
        let has = |item: &Item| {
            ids(event).any(|id| item.value["id"] == id || item.value["call_id"] == id)
        };
        self.items.get(position).is_some_and(has)
    }
}

fn ids(event: &Value) -> impl Iterator<Item = &str> {
    let item = &event["item"];
    let ids = [
        text(event, "item_id"),
        text(item, "id"),
        text(item, "call_id"),
    ];
    ids.into_iter().filter(|id| !id.is_empty())
}
