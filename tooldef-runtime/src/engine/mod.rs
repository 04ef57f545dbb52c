//! What every stage shares: a dispatcher's settings, its records, and those who watch its calls.

mod observation;
pub(crate) mod telemetry;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use observation::{Caller, ObservedArguments, Observer};
pub use observation::{Observation, Occasion};

use crate::envelope::{Envelope, Failure};
use crate::records::Records;
use crate::store::StoreError;
use crate::tool::{Authoriser, Hook};
use crate::types::{Limits, Repairer};
use crate::util::catch;

/// A dispatcher without its tools. Its variants share it.
pub(crate) struct Engine {
    pub(crate) settings: Settings,
    pub(crate) records: Arc<Records>,
}

/// `DispatcherBuilder` explains each.
pub(crate) struct Settings {
    pub(crate) limits: Limits,
    pub(crate) deadline: Option<Duration>,
    pub(crate) authorisers: Vec<Authoriser>,
    pub(crate) authoriser_timeout: Duration,
    pub(crate) approval_lifetime: Duration,
    /// The outermost first.
    pub(crate) hooks: Vec<Hook>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) auditors: Vec<Observer>,
    pub(crate) repairer: Option<Repairer>,
    pub(crate) log_contents: bool,
}

impl Engine {
    pub(crate) fn failed(&self, failure: Failure) -> Envelope {
        Envelope::new(Err(failure), &self.settings.limits)
    }

    /// The refusal of a call that the store could not serve. By the time that it advises, the calls
    /// that are now queued for the store have had their answers.
    pub(crate) fn store_failure(&self, tool: &str, error: StoreError) -> Failure {
        Failure::store(tool, error).retry_after(Some(self.records.timing.store_timeout))
    }

    #[inline]
    pub(crate) fn is_watched(&self) -> bool {
        !(self.settings.observers.is_empty() && self.settings.auditors.is_empty())
    }

    /// Tells the auditors, and the observers too if a caller is being answered.
    pub(crate) fn report(&self, observation: &Observation<'_>) {
        let is_answer = observation.occasion == Occasion::Answered;
        let observers = self.settings.observers.iter().filter(|_| is_answer);
        for observer in observers.chain(&self.settings.auditors) {
            if catch(|| observer(observation)).is_err() {
                tracing::warn!(target: "tooldef", "an observer panicked");
            }
        }
    }
}
