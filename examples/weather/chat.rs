//! The loop, against a real server.

use std::error::Error;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tooldef::agent::{Agent, Ending, Event};
use tooldef::http::Client;
use tooldef::provider::{Anthropic, Gemini, Ollama, OpenAiChat, OpenAiResponses, React};
use tooldef::{Arguments, Dispatcher, Session};

use crate::{Chat, Name};

pub async fn chat(
    options: Chat,
    dispatcher: Dispatcher,
    session: &Session,
) -> Result<(), Box<dyn Error>> {
    let model = options.model;
    let mut client = match options.provider {
        Name::OpenaiChat => Client::builder(OpenAiChat::new(), model),
        Name::OpenaiResponses => Client::builder(OpenAiResponses::new(), model),
        Name::Anthropic => Client::builder(Anthropic::new(), model),
        Name::Gemini => Client::builder(Gemini::new(), model),
        Name::Ollama => Client::builder(Ollama::new(), model),
        Name::React => Client::builder(React::new(OpenAiChat::new()), model),
        Name::Bedrock => {
            return Err("the ready client cannot sign requests for Bedrock; `tools` and `answer` do speak its format".into());
        }
    };
    client = client.timeout(Duration::from_secs(options.timeout));
    if let Some(url) = options.url {
        client = client.base_url(url);
    }
    if options.stream {
        client = client.streamed();
    }
    let mid_line = AtomicBool::new(false);
    // A closed pipe is no reason to stop halfway through a call.
    let agent = Agent::new(client.build()?, dispatcher).on_event(move |event| {
        let _ = show(event, &mid_line);
    });
    match agent.ask(session, &options.question).await.ending() {
        Ending::Answer(text) => Ok(writeln!(io::stdout(), "Answer: {text}")?),
        ending => Err(ending.to_string().into()),
    }
}

fn show(event: Event<'_>, mid_line: &AtomicBool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let is_text = matches!(event, Event::Text(_));
    if mid_line.swap(is_text, Ordering::Relaxed) && !is_text {
        writeln!(out)?;
    }
    match event {
        Event::Asking { round, .. } => writeln!(out, "Round {round}")?,
        Event::Text(text) => write!(out, "{text}")?,
        Event::Calling { call, .. } => {
            if let Arguments::Text(arguments) = call.arguments() {
                writeln!(out, "  call    {} {arguments}", call.name())?;
            }
        }
        Event::Answered { envelope, .. } => writeln!(out, "  result  {envelope}")?,
        _ => {}
    }
    out.flush()
}
