//! One tool, through every provider.
//!
//! ```sh
//! cargo run --example weather -- tools --provider anthropic
//! cargo run --example weather -- answer --provider ollama < tests/providers/replies/ollama-native-plain.json
//! cargo run --example weather --features http -- chat --provider ollama --model MODEL "Will it rain in Paris?"
//! ```

#[cfg(feature = "http")]
mod chat;
mod tool;

use std::error::Error;
use std::io::{self, Read, Write};
use std::process::ExitCode;

use clap::{Args, Parser, ValueEnum};
use serde_json::Value;
use tooldef::provider::{
    Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, PlainText, Provider, React,
    Stop, Turn,
};
use tooldef::{Batch, Dispatcher, Session, tools};

/// A weather tool with made-up data, in each provider's wire format.
#[derive(Parser)]
#[command(name = "weather")]
enum Command {
    /// Print the tool definitions.
    Tools {
        #[arg(long)]
        provider: Name,
    },
    /// Read a raw reply on standard input, run its calls, and print the result messages.
    Answer {
        #[arg(long)]
        provider: Name,
        /// The reply is a stream. For Bedrock, give one decoded event a line.
        #[arg(long)]
        stream: bool,
    },
    /// Put a question to a model, and show each step. Needs `--features http`.
    Chat(Chat),
}

#[derive(Args)]
#[cfg_attr(not(feature = "http"), allow(dead_code))]
struct Chat {
    /// `react` is carried by OpenAI's Chat Completions.
    #[arg(long)]
    provider: Name,
    #[arg(long)]
    model: String,
    /// The base URL, if not the provider's own.
    #[arg(long)]
    url: Option<String>,
    /// Show the text as it arrives.
    #[arg(long)]
    stream: bool,
    /// How many seconds to wait for each reply.
    #[arg(long)]
    timeout: Option<u64>,
    /// End in a typed answer: a city, and whether to take an umbrella.
    #[arg(long)]
    typed: bool,
    question: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Ollama,
    Bedrock,
    React,
}

impl Name {
    fn provider(self) -> Box<dyn Provider> {
        match self {
            Self::OpenaiChat => Box::new(OpenAiChat::new()),
            Self::OpenaiResponses => Box::new(OpenAiResponses::new()),
            Self::Anthropic => Box::new(Anthropic::new()),
            Self::Gemini => Box::new(Gemini::new()),
            Self::Ollama => Box::new(Ollama::new()),
            Self::Bedrock => Box::new(Bedrock::new()),
            Self::React => Box::new(React::new(PlainText)),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Command::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command) -> Result<(), Box<dyn Error>> {
    let dispatcher = Dispatcher::builder(tools![tool::get_weather]).build()?;
    let session = Session::new(());
    let output = match command {
        Command::Tools { provider } => provider
            .provider()
            .tools(&dispatcher.definitions(&session))?,
        Command::Answer { provider, stream } => {
            let provider = provider.provider();
            let turn = read(&*provider, stream)?;
            if turn.stop() != Stop::Complete {
                eprintln!("Nothing was run: {}.", turn.stop());
            }
            let envelopes = Batch::new()
                .dispatch(&dispatcher, &session, turn.tool_calls())
                .await;
            provider.results(&turn, &envelopes).into()
        }
        #[cfg(feature = "http")]
        Command::Chat(options) => return chat::chat(options, dispatcher, &session).await,
        #[cfg(not(feature = "http"))]
        Command::Chat(_) => {
            return Err("`chat` needs the feature `http`: run it with `--features http`".into());
        }
    };
    match output {
        // ReAct's definitions are a prompt.
        Value::String(prompt) => writeln!(io::stdout(), "{prompt}")?,
        json => writeln!(io::stdout(), "{json:#}")?,
    }
    Ok(())
}

fn read(provider: &dyn Provider, is_stream: bool) -> Result<Turn, Box<dyn Error>> {
    let mut reply = Vec::new();
    // One byte past the limit on replies is enough to be refused.
    io::stdin().take((64 << 20) + 1).read_to_end(&mut reply)?;
    if !is_stream {
        return Ok(provider.read(&reply)?);
    }
    let mut stream = provider.stream();
    stream.push(&reply)?;
    Ok(stream.finish()?)
}
