use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tooldef_ledger::store::{MemoryStore, Store};
use tooldef_ledger::{Ledger, Timing};

use super::{Compiler, Dispatcher};
use crate::engine::{Engine, Observation, Settings};
use crate::tool::{
    Authoriser, BuildError, Cap, Capacities, CatalogueExtension, Decision, Hook, Next, Registry,
    Reply, Request, RetryPolicy,
};
use crate::types::{Arguments, Limits, Repaired, ToolDefinition, ToolError};
use crate::util::FOREVER;

/// Sets a dispatcher's policy. [`Dispatcher::builder`] makes one.
#[must_use]
pub struct DispatcherBuilder<S = ()> {
    registry: Registry<S>,
    settings: Settings,
    compiler: Compiler,
    timing: Timing,
    approval_lifetime: Option<Duration>,
}

impl<S: Send + Sync + 'static> DispatcherBuilder<S> {
    pub(super) fn new(registry: Registry<S>) -> Self {
        Self {
            registry,
            settings: Settings {
                limits: Limits::default(),
                deadline: None,
                authorisers: Vec::new(),
                authoriser_timeout: Duration::from_secs(10),
                has_chosen_store: false,
                caps: Vec::new(),
                hooks: Vec::new(),
                observers: Vec::new(),
                auditors: Vec::new(),
                repairer: None,
                log_contents: false,
            },
            compiler: Compiler {
                timeout: Duration::from_secs(30),
                retry: RetryPolicy::default(),
                timeouts: HashMap::new(),
                store: None,
                extension: None,
                capacities: Capacities::default(),
            },
            timing: Timing::default(),
            approval_lifetime: None,
        }
    }

    /// Sets the limits on arguments, results and error text.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Sets the timeout of each attempt, for tools that declare none. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.compiler.timeout = self.positive("timeout", timeout);
        self
    }

    /// Overrides the timeout of the tool `name`, whatever it declares.
    pub fn tool_timeout(mut self, name: &str, timeout: Duration) -> Self {
        let entries = &self.registry.entries;
        if !entries.iter().any(|entry| entry.declaration.name == name) {
            let fault = format!("`tool_timeout` names `{name}`, which is not registered");
            self.registry.faults.push(fault);
        }
        self.compiler.timeouts.insert(name.to_owned(), timeout);
        self
    }

    /// Bounds a whole call: authorisation, waits, attempts and backoff. There is none by default.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.settings.deadline = Some(self.positive("deadline", deadline));
        self
    }

    /// Sets the retry policy of the tools that are safe to repeat.
    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.compiler.retry = policy;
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
    ///     if call.argument::<&str>("account")? == call.state().account {
    ///         Ok(Decision::Allow)
    ///     } else {
    ///         Ok(Decision::deny("that account is not yours"))
    ///     }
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

    /// Puts a hook around every tool, and around the hooks added so far. [`Registry::around`] adds
    /// one for some tools, inside these.
    ///
    /// A hook runs once for a call, after authorisation and approval and inside the claim on its
    /// key. So a replay does not pass through it, and what it makes of the body's success is what is
    /// stored. An answer in the body's place is not recorded. It has the tool's timeout for its work
    /// before [`Next::run`], and again for its work after.
    ///
    /// ```
    /// use tooldef::{Dispatcher, Next, Registry, Request, ToolError};
    ///
    /// struct Shop { is_closed: bool }
    ///
    /// let builder = Dispatcher::builder(Registry::new()).around(async |call: Request<Shop>, next: Next| {
    ///     if call.state().is_closed && !call.tool().is_read_only() {
    ///         return next.refuse(ToolError::transient("the shop is closed"));
    ///     }
    ///     next.run().await
    /// });
    /// ```
    #[doc(alias = "middleware", alias = "hook")]
    pub fn around<F>(mut self, hook: impl Fn(Request<S>, Next) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        self.settings.hooks.insert(0, Hook::new(hook));
        self
    }

    /// Sets how long a call's authorisers may take together. The default is 10 s.
    pub fn authoriser_timeout(mut self, timeout: Duration) -> Self {
        self.settings.authoriser_timeout = self.positive("authoriser_timeout", timeout);
        self
    }

    /// Sets how long a [`PendingCall`](crate::PendingCall) can be approved. The default is 24 h, or
    /// the [`retention`](Self::retention) if that is shorter.
    pub fn approval_lifetime(mut self, lifetime: Duration) -> Self {
        self.approval_lifetime = Some(self.positive("approval_lifetime", lifetime));
        self
    }

    /// Sets where keys, approvals and spending are recorded. Keys and caps need one. Without one,
    /// approvals are kept in memory, since a lost one only denies its call.
    pub fn store(mut self, store: Arc<dyn Store>) -> Self {
        self.compiler.store = Some(store);
        self.settings.has_chosen_store = true;
        self
    }

    /// Adds a cap, from which some tool must spend.
    pub fn cap(mut self, cap: Cap) -> Self {
        let name = &cap.name;
        let Registry {
            entries, faults, ..
        } = &mut self.registry;
        if let Some(fault) = cap.fault::<S>() {
            faults.push(format!("cap `{name}`: {fault}"));
        }
        if self.settings.cap(name).is_some() {
            faults.push(format!("two caps are named `{name}`"));
        }
        let mut amounts = entries.iter().flat_map(|entry| &entry.declaration.amounts);
        if !amounts.any(|amount| amount.cap == *name) {
            faults.push(format!(
                "no tool spends from the cap `{name}`; add `spends({name} = …)` to one, or remove the cap"
            ));
        }
        self.settings.caps.push(cap);
        self
    }

    /// Sets how long one operation of the store may take, and how long a new call may wait for its
    /// turn at a store that is overloaded. The default is 10 s.
    pub fn store_timeout(mut self, timeout: Duration) -> Self {
        self.timing.store_timeout = self.positive("store_timeout", timeout);
        self
    }

    /// Sets how soon after its process dies a keyed call counts as unknown. The default is 30 s.
    /// The lease is renewed three times in each such period.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.timing.lease = self.positive("lease", lease);
        self
    }

    /// Sets for how long after its last timeout a keyed body that does not end has its lease renewed.
    /// The default is 1 h.
    pub fn lease_ceiling(mut self, ceiling: Duration) -> Self {
        self.timing.lease_ceiling = self.positive("lease_ceiling", ceiling);
        self
    }

    /// Sets how long a keyed call's result is kept for replay. The default is 24 h. A bare key and a
    /// host's key end with it, and a named key stays for good.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.timing.retention = self.positive("retention", retention);
        self
    }

    /// Adds an observer of every envelope, refusals included. It runs before the caller gets the
    /// envelope, so it must not block. If it panics, nothing else changes.
    pub fn observe(mut self, observer: impl Fn(&Observation<'_>) + Send + Sync + 'static) -> Self {
        self.settings.observers.push(Box::new(observer));
        self
    }

    /// Adds an auditor: an [observer](Self::observe) that also hears of what happens when no caller
    /// is there to answer. [`Observation::occasion`] tells these apart.
    pub fn audit(mut self, auditor: impl Fn(&Observation<'_>) + Send + Sync + 'static) -> Self {
        self.settings.auditors.push(Box::new(auditor));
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

    /// Records arguments and results on each call's span. They are left out by default, and
    /// sensitive arguments always are.
    pub fn log_contents(mut self, enabled: bool) -> Self {
        self.settings.log_contents = enabled;
        self
    }

    /// Checks every tool and compiles its schema.
    ///
    /// # Errors
    ///
    /// Reports together every repeated or bad name, schema that does not compile, pair of options
    /// that contradict, setting that is out of range, and tool that lacks its store or its cap.
    pub fn build(self) -> Result<Dispatcher<S>, BuildError> {
        let Self {
            mut registry,
            settings,
            compiler,
            mut timing,
            approval_lifetime,
        } = self;
        let faults = &mut registry.faults;
        let out_of_range = [
            settings.limits.out_of_range(),
            compiler.retry.out_of_range(),
        ];
        faults.extend(out_of_range.into_iter().flatten().map(String::from));
        timing.approval_lifetime =
            approval_lifetime.unwrap_or(timing.approval_lifetime.min(timing.retention));
        if settings.has_chosen_store {
            faults.extend(timing.fault().map(String::from));
        }
        let catalogue =
            compiler.catalogue(&settings, Vec::new(), registry.entries, registry.faults)?;
        let store = compiler
            .store
            .clone()
            .unwrap_or_else(|| Arc::new(MemoryStore::new()));
        let ledger = Ledger::new(store, timing, settings.deadline);
        let engine = Arc::new(Engine { settings, ledger });
        Ok(Dispatcher::new(engine, Arc::new(compiler), catalogue))
    }

    fn positive(&mut self, setting: &str, duration: Duration) -> Duration {
        if duration.is_zero() {
            self.registry
                .faults
                .push(format!("`{setting}` must not be zero"));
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

/// Gives the dispatcher, and each of its variants, the tools of `extension`.
pub fn extend<S>(
    mut builder: DispatcherBuilder<S>,
    extension: impl CatalogueExtension,
) -> DispatcherBuilder<S> {
    builder.compiler.extension = Some(Arc::new(extension));
    builder
}
