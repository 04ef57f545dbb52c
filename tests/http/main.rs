//! The HTTP client and the loop, against real servers on loopback.
#![cfg(feature = "http")]

mod failures;
mod own_service;
mod round_trip;
mod server;
#[path = "../providers/wire.rs"]
mod wire;
