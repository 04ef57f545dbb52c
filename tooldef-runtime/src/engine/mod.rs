//! What every stage shares: a dispatcher's settings, its ledger, and those who watch its calls.

mod observation;
pub(crate) mod telemetry;

use std::sync::Arc;
use std::time::Duration;

use tooldef_ledger::Ledger;
use tooldef_ledger::store::StoreError;

pub(crate) use observation::{Caller, ObservedArguments, Observer};
pub use observation::{Observation, Occasion};

use crate::envelope::{Envelope, ErrorKind, Failure};
use crate::tool::{Authoriser, Cap, Hook};
use crate::types::{Limits, Repairer};
use crate::util::catch;

/// A dispatcher without its tools. Its variants share it.
pub(crate) struct Engine {
    pub(crate) settings: Settings,
    pub(crate) ledger: Arc<Ledger>,
}

/// `DispatcherBuilder` explains each.
pub(crate) struct Settings {
    pub(crate) limits: Limits,
    pub(crate) deadline: Option<Duration>,
    pub(crate) authorisers: Vec<Authoriser>,
    pub(crate) authoriser_timeout: Duration,
    /// Without one, the ledger is in memory and takes only approvals.
    pub(crate) has_chosen_store: bool,
    pub(crate) caps: Vec<Cap>,
    /// The outermost first.
    pub(crate) hooks: Vec<Hook>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) auditors: Vec<Observer>,
    pub(crate) repairer: Option<Repairer>,
    pub(crate) log_contents: bool,
}

impl Settings {
    pub(crate) fn cap(&self, name: &str) -> Option<&Cap> {
        self.caps.iter().find(|cap| cap.name == name)
    }
}

impl Engine {
    pub(crate) fn failed(&self, failure: Failure) -> Envelope {
        Envelope::new(Err(failure), &self.settings.limits)
    }

    /// The refusal of a call that the store could not serve. By the time that it advises, the calls
    /// that are now queued for the store have had their answers.
    pub(crate) fn store_failure(&self, tool: &str, error: StoreError) -> Failure {
        let text = format!("`{tool}` was not run, because its records are unavailable. Try later");
        Failure::new(ErrorKind::Unavailable, text)
            .caused_by(error)
            .retry_after(Some(self.ledger.timing().store_timeout))
    }

    #[inline]
    pub(crate) fn is_watched(&self) -> bool {
        !(self.settings.observers.is_empty() && self.settings.auditors.is_empty())
    }

    /// Tells the auditors, and the observers too if a caller is being answered.
    pub(crate) fn report(&self, observation: &Observation<'_>) {
        let observers = match observation.occasion {
            Occasion::Answered => &self.settings.observers[..],
            _ => &[],
        };
        for observer in observers.iter().chain(&self.settings.auditors) {
            if catch(|| observer(observation)).is_err() {
                tracing::warn!(target: "tooldef", "an observer panicked");
            }
        }
    }
}
