//! The HTTP client and the loop, against real servers on loopback.
#![cfg(feature = "http")]

mod adjustments;
mod environment;
mod failures;
mod own_service;
mod passing_faults;
mod round_trip;
mod server;
#[path = "../providers/wire.rs"]
mod wire;
