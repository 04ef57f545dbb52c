use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::authoriser::Authoriser;
use crate::declaration::Execution;
use crate::observation::Observer;
use crate::repair::Repairer;
use crate::store::{MemoryStore, Store};
use crate::support::FOREVER;
use crate::tool::Tool;
use crate::{
    Arguments, Decision, Dispatcher, Limits, Observation, Registry, Repaired, Request, RetryPolicy,
    ToolDefinition, ToolError,
};

const HOUR: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Settings {
    pub(crate) limits: Limits,
    pub(crate) timeout: Duration,
    pub(crate) deadline: Option<Duration>,
    pub(crate) retry: RetryPolicy,
    pub(crate) authorisers: Vec<Authoriser>,
    pub(crate) authoriser_timeout: Duration,
    pub(crate) approval_lifetime: Duration,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) store_timeout: Duration,
    pub(crate) lease: Duration,
    pub(crate) lease_ceiling: Duration,
    pub(crate) retention: Duration,
    pub(crate) observers: Vec<Observer>,
    pub(crate) repairer: Option<Repairer>,
    pub(crate) log_contents: bool,
}

/// Sets a dispatcher's policy. [`Dispatcher::builder`] makes one.
#[must_use]
pub struct DispatcherBuilder<S = ()> {
    registry: Registry<S>,
    settings: Settings,
    faults: Vec<String>,
}

impl<S: Send + Sync + 'static> DispatcherBuilder<S> {
    pub(crate) fn new(registry: Registry<S>) -> Self {
        let settings = Settings {
            limits: Limits::default(),
            timeout: Duration::from_secs(30),
            deadline: None,
            retry: RetryPolicy::default(),
            authorisers: Vec::new(),
            authoriser_timeout: Duration::from_secs(10),
            approval_lifetime: 24 * HOUR,
            store: Arc::new(MemoryStore::new()),
            store_timeout: Duration::from_secs(10),
            lease: Duration::from_secs(30),
            lease_ceiling: HOUR,
            retention: 24 * HOUR,
            observers: Vec::new(),
            repairer: None,
            log_contents: false,
        };
        Self {
            registry,
            settings,
            faults: Vec::new(),
        }
    }

    /// Sets the limits on arguments, results and error text.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Sets the timeout of each attempt, for tools that declare none. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = self.positive("timeout", timeout);
        self
    }

    /// Overrides the timeout of the tool `name`, whatever it declares.
    pub fn tool_timeout(mut self, name: &str, timeout: Duration) -> Self {
        let mut declarations = self.registry.entries.iter_mut().map(|e| &mut e.declaration);
        let fault = match declarations.find(|tool| tool.name == name) {
            None => "is not registered",
            Some(tool) if tool.options.execution == Execution::Inline => "is `inline`",
            Some(tool) => {
                tool.options.timeout = Some(timeout);
                return self;
            }
        };
        (self.faults).push(format!("`tool_timeout` names `{name}`, which {fault}"));
        self
    }

    /// Bounds a whole call: authorisation, waits, attempts and backoff. There is none by default.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.settings.deadline = Some(self.positive("deadline", deadline));
        self
    }

    /// Sets the retry policy of the tools that are safe to repeat.
    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.settings.retry = policy;
        self
    }

    /// Adds an authoriser for every tool. [`Registry::authorise`] adds one for some.
    ///
    /// All that apply must allow a call. One that fails, panics or hangs lets nothing run.
    ///
    /// ```
    /// use tooldef::{Decision, Dispatcher, Registry, Request};
    ///
    /// struct User { account: String }
    ///
    /// let builder = Dispatcher::builder(Registry::new()).authorise(async |call: Request<User>| {
    ///     Ok(match call.arguments()["account"] == call.state().account {
    ///         true => Decision::Allow,
    ///         false => Decision::deny("that account is not yours"),
    ///     })
    /// });
    /// ```
    #[doc(alias = "authorize")]
    pub fn authorise<F>(
        mut self,
        authoriser: impl Fn(Request<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Decision, ToolError>> + Send + 'static,
    {
        self.settings.authorisers.push(Authoriser::new(authoriser));
        self
    }

    /// Sets how long a call's authorisers may take together. The default is 10 s.
    pub fn authoriser_timeout(mut self, timeout: Duration) -> Self {
        self.settings.authoriser_timeout = self.positive("authoriser_timeout", timeout);
        self
    }

    /// Sets how long a [`PendingCall`](crate::PendingCall) can be approved. The default is 24 h.
    pub fn approval_lifetime(mut self, lifetime: Duration) -> Self {
        self.settings.approval_lifetime = self.positive("approval_lifetime", lifetime);
        self
    }

    /// Sets where keys and approvals are recorded. The default is a [`MemoryStore`], which does
    /// not survive a restart.
    pub fn store(mut self, store: Arc<dyn Store>) -> Self {
        self.settings.store = store;
        self
    }

    /// Sets how long one operation of the store may take. The default is 10 s.
    pub fn store_timeout(mut self, timeout: Duration) -> Self {
        self.settings.store_timeout = self.positive("store_timeout", timeout);
        self
    }

    /// Sets how soon after its process dies a keyed call counts as unknown. The default is 30 s.
    /// The lease is renewed three times in each such period.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = self.positive("lease", lease);
        self
    }

    /// Sets how long a keyed body that does not end has its lease renewed. The default is 1 h.
    pub fn lease_ceiling(mut self, ceiling: Duration) -> Self {
        self.settings.lease_ceiling = self.positive("lease_ceiling", ceiling);
        self
    }

    /// Sets how long a keyed call's result is kept for replay. The default is 24 h.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.settings.retention = self.positive("retention", retention);
        self
    }

    /// Adds an observer of every envelope, refusals included. It runs before the caller gets the
    /// envelope, so it must not block. If it panics, nothing else changes.
    pub fn observe(mut self, observer: impl Fn(&Observation<'_>) + Send + Sync + 'static) -> Self {
        self.settings.observers.push(Box::new(observer));
        self
    }

    /// Offers malformed or invalid arguments to `repairer`, such as `tooldef::lenient::repair`.
    /// What it returns is checked like any other arguments. It never sees a call that is too
    /// large or marked as cut off.
    pub fn repair(
        mut self,
        repairer: impl Fn(&ToolDefinition, &Arguments, &Limits) -> Option<Repaired>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.settings.repairer = Some(Box::new(repairer));
        self
    }

    /// Records arguments and results on each call's span. They are left out by default.
    pub fn log_contents(mut self, enabled: bool) -> Self {
        self.settings.log_contents = enabled;
        self
    }

    /// Checks every tool and compiles its schema.
    ///
    /// # Errors
    ///
    /// Reports together every repeated or bad name, schema that does not compile, pair of options
    /// that contradict, and setting that is out of range.
    pub fn build(self) -> Result<Dispatcher<S>, BuildError> {
        let (settings, mut faults) = (self.settings, self.faults);
        let out_of_range = [settings.limits.fault(), settings.retry.fault()];
        faults.extend(out_of_range.into_iter().flatten().map(String::from));
        let mut tools = BTreeMap::new();
        for entry in self.registry.entries {
            match tools.entry(entry.declaration.name.clone()) {
                Vacant(slot) => drop(slot.insert(Tool::compile(entry, &settings))),
                Occupied(slot) => faults.push(format!("two tools are named `{}`", slot.key())),
            }
        }
        let mut sorted = Vec::new();
        for (name, tool) in tools {
            match tool {
                Ok(tool) => sorted.push(Arc::new(tool)),
                Err(fault) => faults.push(format!("tool `{name}`: {fault}")),
            }
        }
        match faults.is_empty() {
            true => Ok(Dispatcher::new(sorted, settings)),
            false => Err(BuildError { faults }),
        }
    }

    fn positive(&mut self, setting: &str, duration: Duration) -> Duration {
        if duration.is_zero() {
            self.faults.push(format!("`{setting}` must not be zero"));
        }
        duration.min(FOREVER)
    }
}

impl<S> fmt::Debug for DispatcherBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DispatcherBuilder")
            .field("tools", &self.registry)
            .finish_non_exhaustive()
    }
}

/// Everything that is wrong with a dispatcher's tools and settings, a line for each fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    faults: Vec<String>,
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.faults.join("\n"))
    }
}

impl std::error::Error for BuildError {}
