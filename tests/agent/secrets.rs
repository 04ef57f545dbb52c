//! A sensitive argument reaches neither a log nor a browser.

use std::sync::Arc;

use serde_json::json;
use tooldef::agent::{Agent, Ending, Event, Model, Verdict};
use tooldef::provider::{OpenAiChat, Prompt, Provider, React, ReplyError, Turn};
use tooldef::testing::Step;
use tooldef::{Dispatcher, Session, tool, tools};

use crate::approval::stored;
use crate::script::{Log, script};
use crate::wire::{Said, WIRES, Wire};

const PIN: &str = r#"{"pin":"s3cret"}"#;

/// Unlock the door.
#[tool(approval)]
fn unlock(#[arg(sensitive)] pin: &str) -> bool {
    pin == "s3cret"
}

fn door() -> Dispatcher {
    Dispatcher::builder(tools![unlock]).build().unwrap()
}

#[tokio::test]
async fn no_debug_form_has_a_sensitive_value() {
    for wire in WIRES {
        let log = Arc::new(Log::default());
        let events = log.clone();
        let calls = Step::text("Trying s3cret.")
            .and_call("unlok", PIN)
            .and_call("unlock", PIN)
            .and_call("unlock", PIN);
        let model = script(wire, &[calls, Step::text("It was s3cret.").cut_off()]);
        let agent = Agent::new(model, door()).on_event(move |event| {
            events.add(format!("{event:?}"));
            match event {
                Event::Replied(turn) => events.add(format!("{:?}", turn.calls())),
                Event::Finished { envelope, .. } => events.add(format!("{envelope:?}")),
                _ => {}
            }
        });
        let agent = agent.returning::<u8>().unwrap();
        let session = Session::new(()).with_id("conversation");
        let mut typed = agent.ask(&session, "Go.").await;
        while let Ending::Suspended(_) = typed.run().ending() {
            let suspended = stored(typed.run());
            log.add(format!("{agent:?} {typed:?} {suspended:#?}"));
            typed = agent
                .resume(&session, &suspended, |_| Verdict::Approve)
                .await
                .unwrap();
        }
        let history = typed.run().history();
        assert!(json!(history).to_string().contains("s3cret"));
        log.add(format!("{typed:?} {:?}", Prompt::new(history, &[])));
        let shown = log.lines().concat();
        assert!(
            shown.contains("unlok") && !shown.contains("s3cret"),
            "{shown}"
        );
    }
}

/// A model that streams this text, a character at a time.
struct Streaming(Box<dyn Provider>, &'static str);

impl Model for Streaming {
    type Error = ReplyError;

    fn provider(&self) -> &dyn Provider {
        &*self.0
    }

    async fn ask(
        &self,
        _: Prompt<'_>,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Turn, ReplyError> {
        let mut stream = self.0.stream();
        for event in Wire::Chat
            .streamed(Said::text(self.1))
            .split_inclusive("\n\n")
        {
            on_text(&stream.push(event.as_bytes())?);
        }
        on_text(&stream.flush()?);
        stream.finish()
    }
}

#[tokio::test]
async fn streamed_text_stops_before_a_calls_arguments_and_an_answer_comes_whole() {
    let react = || -> Box<dyn Provider> { Box::new(React::new(OpenAiChat::new())) };
    let chat = || Wire::Chat.provider();
    for (provider, text, expected) in [
        (
            react(),
            "Action: unlock\nAction Input: {\"pin\":\"s3cret\"}",
            "Action: unlock\nAction Input: ",
        ),
        (
            react(),
            "Final Answer: Write {} there.",
            "Final Answer: Write {} there.",
        ),
        (
            react(),
            "Thought: 1 < 2\nFinal Answer: Yes.",
            "Thought: 1 Yes.",
        ),
        (
            chat(),
            "Wait. <function=unlock><parameter=pin>s3cret",
            "Wait. ",
        ),
        (
            chat(),
            r#"{"name":"unlock","arguments":{"pin":"s3cret"}}"#,
            "",
        ),
        (chat(), "Use <b>{x}</b> here.", "Use <b>{x}</b> here."),
    ] {
        let (shown, json) = (Arc::new(Log::default()), Arc::new(Log::default()));
        let logs = (shown.clone(), json.clone());
        let agent = Agent::new(Streaming(provider, text), door()).on_event(move |event| {
            if let Event::Text(text) = event {
                logs.0.add(text);
            }
            logs.1.add(json!(event).to_string());
        });
        let _ = agent.max_rounds(1).ask(&Session::new(()), "Go.").await;
        assert_eq!(shown.lines().concat(), expected);
        assert!(!json.lines().concat().contains("s3cret"), "{text}");
    }
}
