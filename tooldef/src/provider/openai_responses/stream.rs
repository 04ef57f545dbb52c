use std::collections::HashMap;

use serde_json::{Value, json};

use super::closing::{fill, merge};
use super::{ARGUMENTS, USAGE, reason, turn};
use crate::provider::json::{absorb, member, set, take, take_list, text};
use crate::provider::reader;
use crate::provider::stop::Reason;
use crate::provider::{Assembler, ReplyError, Turn, Usage, arguments};

#[derive(Default)]
pub(super) struct Items {
    items: Vec<Item>,
    /// Positions in `items`: of the latest item with each id or call id, and with each index.
    by_id: HashMap<String, usize>,
    by_index: HashMap<u64, usize>,
    /// The items as the closing event lists them.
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

impl Item {
    fn has_id(&self, event: &Value) -> bool {
        ids(event).any(|id| self.value["id"] == id || self.value["call_id"] == id)
    }

    /// The item as far as it came, if it is worth keeping.
    fn into_value(mut self) -> Option<Value> {
        if self.value["type"] == "function_call" {
            let whole = arguments::streamed(text(&self.value, "arguments")).to_owned();
            set(&mut self.value, "arguments", whole);
            return Some(self.value);
        }
        let is_whole = self.is_done && self.value.is_object();
        if self.text.is_empty() {
            return is_whole.then_some(self.value);
        }
        let message = json!({"type": "message", "role": "assistant", "content": self.text});
        if is_whole {
            fill(&mut self.value, message);
            Some(self.value)
        } else {
            Some(message)
        }
    }
}

impl Assembler for Items {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        let mut event = reader::reply(data.as_bytes(), ARGUMENTS)?;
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
            "output_item.done" if event["item"].is_object() => {
                let item = self.find_or_open(&event);
                let earlier = std::mem::replace(&mut item.value, take(&mut event, "item"));
                fill(&mut item.value, earlier);
                item.is_done = true;
            }
            "function_call_arguments.delta" => {
                let call = self.call(&event);
                absorb(member(call, "arguments"), take(&mut event, "delta"));
            }
            "function_call_arguments.done" if !arguments::is_empty(text(&event, "arguments")) => {
                let call = self.call(&event);
                set(call, "arguments", take(&mut event, "arguments"));
            }
            "output_text.delta" | "refusal.delta" => {
                let delta = text(&event, "delta");
                shown.push_str(delta);
                self.find_or_open(&event).text.push_str(delta);
            }
            "output_text.done" => {
                let item = self.find_or_open(&event);
                if item.text.is_empty() {
                    item.text.push_str(text(&event, "text"));
                }
            }
            end @ ("completed" | "incomplete" | "failed") => {
                let mut response = take(&mut event, "response");
                let status = match response["status"].as_str() {
                    Some(status) if end == "completed" => status,
                    _ => end,
                };
                self.reason = reason(&response, status)?;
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
        let streamed = self.items.into_iter().filter_map(Item::into_value);
        let output = merge(self.output, streamed.collect());
        Ok(turn(output, self.reason).with_usage(self.usage))
    }
}

impl Items {
    fn open(&mut self, event: &Value) -> &mut Item {
        let position = self.items.len();
        let index = event["output_index"].as_u64();
        for id in ids(event) {
            self.by_id.insert(id.to_owned(), position);
        }
        self.by_index.extend(index.map(|index| (index, position)));
        self.items.push(Item {
            index,
            ..Item::default()
        });
        &mut self.items[position]
    }

    fn find_or_open(&mut self, event: &Value) -> &mut Item {
        match self.find(event) {
            Some(position) => &mut self.items[position],
            None => self.open(event),
        }
    }

    /// The call that an event has arguments for. If it was never announced, the closing event may
    /// still name it.
    fn call(&mut self, event: &Value) -> &mut Value {
        let call = &mut self.find_or_open(event).value;
        if call.is_null() {
            *call = json!({"type": "function_call", "id": event["item_id"]});
        }
        call
    }

    /// The unfinished item that an event is about: by id, else by index, else the latest.
    fn find(&self, event: &Value) -> Option<usize> {
        let index = event["output_index"].as_u64();
        let by_id = ids(event).find_map(|id| self.by_id.get(id).copied());
        let by_index = index.and_then(|index| self.by_index.get(&index).copied());
        let position = match (by_id, by_index) {
            // Two items share the id, and the index tells them apart.
            (Some(a), Some(b)) if self.items[a].index != index && self.items[b].has_id(event) => b,
            (Some(position), _) | (None, Some(position)) => position,
            (None, None) if index.is_none() => self.items.len().checked_sub(1)?,
            (None, None) => return None,
        };
        (!self.items[position].is_done || by_id.is_some()).then_some(position)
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
