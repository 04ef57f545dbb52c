//! A ready HTTP client for every provider.
//!
//! ```no_run
//! use tooldef::agent::Agent;
//! use tooldef::http::Client;
//! use tooldef::provider::Ollama;
//! use tooldef::{Dispatcher, Session};
//!
//! async fn chat(dispatcher: Dispatcher) -> Result<(), tooldef::http::Error> {
//!     let client = Client::builder(Ollama::new(), "my-model").streamed().build()?;
//!     let agent = Agent::new(client, dispatcher);
//!     let run = agent.ask(&Session::new(()), "Will it rain in Paris?").await;
//!     println!("{:?}", run.answer());
//!     Ok(())
//! }
//! ```

mod adjustment;
mod attachments;
mod body;
mod builder;
mod client;
mod destination;
mod endpoint;
mod error;
mod retry;
mod service;

pub use builder::ClientBuilder;
pub use client::Client;
pub use endpoint::Endpoint;
pub use error::{Error, ErrorKind};
pub use service::Service;
