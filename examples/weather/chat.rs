//! The loop, against a real server.

use std::error::Error;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tooldef::agent::{Agent, Event};
use tooldef::http::Client;
use tooldef::provider::{Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, React};
use tooldef::{Arguments, Dispatcher, Session};

use crate::{Chat, Name};

#[derive(Deserialize, JsonSchema)]
struct Advice {
    city: String,
    take_umbrella: bool,
}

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
        Name::Bedrock => Client::builder(Bedrock::new(), model),
    };
    if let Some(seconds) = options.timeout {
        client = client.timeout(Duration::from_secs(seconds));
    }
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
    let (answer, run) = if options.typed {
        let agent = agent.returning::<Advice>()?;
        let (advice, run) = agent.ask(session, &options.question).await.into_parts();
        let words =
            advice.map(|advice| format!("umbrella for {}: {}", advice.city, advice.take_umbrella));
        (words, run)
    } else {
        let run = agent.ask(session, &options.question).await;
        (run.answer().map(str::to_owned), run)
    };
    if let Some(usage) = run.usage() {
        writeln!(
            io::stdout(),
            "Tokens: {} in, {} out",
            usage.input_tokens(),
            usage.output_tokens()
        )?;
    }
    let answer = answer.ok_or_else(|| run.ending().to_string())?;
    Ok(writeln!(io::stdout(), "Answer: {answer}")?)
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
        Event::Finished { envelope, .. } => writeln!(out, "  result  {envelope}")?,
        _ => {}
    }
    out.flush()
}
