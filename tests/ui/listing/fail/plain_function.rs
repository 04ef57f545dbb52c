#![allow(unused)]
use tooldef::{Registry, tools};

fn ping() {}

fn registry() -> Registry<()> {
    tools![ping]
}

fn main() {}
