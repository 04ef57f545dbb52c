//! What a repeat must get, given what became of the first call.

use tooldef::{Effect, Envelope, ErrorKind, ToolError};

/// What is known under one key.
#[derive(Clone, Debug, PartialEq)]
pub enum First {
    /// There was none, or it had no effect, or its bare or host's key has expired.
    Nothing,
    Running,
    Unknown,
    Finished(Outcome),
    /// It was done under a named key, and its result has expired.
    DoneLongAgo,
}

/// The part of an envelope that the rules speak of.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Success(String),
    Failure(ErrorKind, Effect),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Repeat {
    Runs,
    Waits,
    Replays(Outcome),
    Refused(ErrorKind),
}

pub fn repeat(first: &First, same_arguments: bool, patient: bool, forwards: bool) -> Repeat {
    match first {
        First::Nothing => Repeat::Runs,
        _ if !same_arguments => Repeat::Refused(ErrorKind::Conflict),
        First::Finished(outcome) => Repeat::Replays(outcome.clone()),
        First::DoneLongAgo => Repeat::Refused(ErrorKind::Conflict),
        First::Running if patient => Repeat::Waits,
        First::Running => Repeat::Refused(ErrorKind::InProgress),
        First::Unknown if forwards => Repeat::Runs,
        First::Unknown => Repeat::Refused(ErrorKind::OutcomeUnknown),
    }
}

impl Outcome {
    pub fn of(envelope: &Envelope) -> Self {
        match envelope.kind().zip(envelope.effect()) {
            Some((kind, effect)) => Self::Failure(kind, effect),
            None => Self::Success(envelope.value().unwrap().as_str().unwrap().to_owned()),
        }
    }

    /// What a body returns, what that comes to, and what it leaves. An `heir` took the key over from
    /// a call whose outcome is unknown, so it cannot say that nothing has happened.
    pub fn random(
        random: &mut fastrand::Rng,
        heir: bool,
    ) -> (Result<String, ToolError>, Self, First) {
        let harmless = if heir { Effect::Possible } else { Effect::None };
        let choice = random.u8(..6);
        let (error, kind, effect) = match choice {
            0 => (
                ToolError::new("declined"),
                ErrorKind::Failed,
                Effect::Possible,
            ),
            1 => (
                ToolError::new("declined").no_effect(),
                ErrorKind::Failed,
                harmless,
            ),
            2 => (
                ToolError::internal("broken").no_effect(),
                ErrorKind::Internal,
                harmless,
            ),
            3 => (
                ToolError::internal("broken"),
                ErrorKind::Internal,
                Effect::Possible,
            ),
            _ => {
                let receipt = format!("receipt {}", random.u32(..));
                let outcome = Self::Success(receipt.clone());
                return (Ok(receipt), outcome.clone(), First::Finished(outcome));
            }
        };
        let outcome = Self::Failure(kind, effect);
        let leaves = match effect {
            Effect::None => First::Nothing,
            _ => First::Unknown,
        };
        (Err(error), outcome, leaves)
    }
}
