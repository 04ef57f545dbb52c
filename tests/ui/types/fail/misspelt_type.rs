#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Parcel;

/// Send a parcel.
#[tool]
fn send(parcel: Parcle) {}

fn main() {}
