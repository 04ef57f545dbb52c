//! Plays one seed. Leases and retention are long, and a step makes them run out through the store,
//! so the machine's speed decides only who wins a race.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc;
use tooldef::store::{Purpose, Store, Update};
use tooldef::{Effect, Envelope, ErrorKind, IdempotencyKey, Resolution, Session, ToolCall};

use super::host::{Host, SeenKey};
use super::table::{First, Outcome, Repeat, repeat};
use crate::shop::{self, Body, Desk, soon};

const TOOLS: [&str; 4] = ["named", "bare", "plain", "forwarding"];

struct Call {
    number: usize,
    cents: u32,
    patient: bool,
    host: Host,
}

struct Run {
    call: Call,
    body: Body,
    heir: bool,
}

pub struct History {
    store: Arc<dyn Store>,
    scope: String,
    tool: &'static str,
    random: fastrand::Rng,
    key: SeenKey,
    started: mpsc::UnboundedSender<Body>,
    bodies: mpsc::UnboundedReceiver<Body>,
    first: First,
    /// The arguments that the key was claimed with, and the number of the call that has it.
    cents: u32,
    owner: Option<usize>,
    forwarded: Option<IdempotencyKey>,
    /// The id that an operator last saw listed, which may be stale.
    last_unknown: String,
    waiting: Vec<Call>,
    runs: Vec<Run>,
    /// Bodies that never end, as their processes have died.
    dead: Vec<Run>,
    log: Vec<String>,
    seen: BTreeSet<&'static str>,
}

impl History {
    pub fn new(store: Arc<dyn Store>, seed: u64) -> Self {
        let (started, bodies) = mpsc::unbounded_channel();
        Self {
            store,
            scope: format!("seed {seed}"),
            tool: TOOLS[seed as usize % TOOLS.len()],
            random: fastrand::Rng::with_seed(seed),
            key: SeenKey::default(),
            started,
            bodies,
            first: First::Nothing,
            cents: 0,
            owner: None,
            forwarded: None,
            last_unknown: String::new(),
            waiting: Vec::new(),
            runs: Vec::new(),
            dead: Vec::new(),
            log: Vec::new(),
            seen: BTreeSet::new(),
        }
    }

    /// Returns the rules that were reached.
    pub async fn play(mut self, steps: usize) -> BTreeSet<&'static str> {
        for step in 0..steps {
            match if step == 0 { 0 } else { self.random.u8(..12) } {
                0..=3 => self.send_some(),
                4..=6 => self.end_a_body().await,
                7 => self.drop_a_caller().await,
                8 | 9 => self.let_time_run_out().await,
                _ => self.operate().await,
            }
            self.answer_waiting().await;
        }
        while !self.runs.is_empty() {
            self.end_a_body().await;
            self.answer_waiting().await;
        }
        assert!(self.bodies.is_empty(), "a body ran: {}", self.story());
        self.seen
    }

    fn story(&self) -> String {
        format!("{}, `{}`:\n{}", self.scope, self.tool, self.log.join("\n"))
    }

    fn reach(&mut self, rule: &'static str, reached: bool) {
        self.seen.extend(reached.then_some(rule));
    }

    /// A hasty call that takes the key may time out before its body starts, and give it back.
    /// No step shows that moment, so such a call has no rival to see it.
    fn send_some(&mut self) {
        let count = self.random.u8(1..=3);
        let free = repeat(&self.first, true, true, self.tool == "forwarding") == Repeat::Runs;
        (0..count).for_each(|_| self.send(count == 1 || !free));
    }

    fn send(&mut self, may_be_hasty: bool) {
        let (number, bare) = (self.log.len(), self.tool == "bare");
        let cents = if bare || self.random.u8(..5) > 0 {
            5
        } else {
            6
        };
        let patient = !may_be_hasty || self.random.bool();
        let call = ToolCall::new(self.tool, json!({"order": "A1", "cents": cents}));
        let mut call = call.with_id(format!("call {number}"));
        if self.tool == "plain" {
            call = call.with_idempotency_key("the host's key");
        }
        if !patient {
            call = call.with_timeout(Duration::from_millis(5));
        }
        let desk = Desk {
            caller: number,
            started: self.started.clone(),
        };
        let session = Session::new(desk).with_id("chat").with_scope(&self.scope);
        (self.log).push(format!("send {number}: {cents} cents, patient: {patient}"));
        let host = Host::send(self.store.clone(), self.key.clone(), session, call);
        self.waiting.push(Call {
            number,
            cents,
            patient,
            host,
        });
    }

    fn due(&self, call: &Call) -> Repeat {
        let forwards = self.tool == "forwarding";
        repeat(
            &self.first,
            call.cents == self.cents,
            call.patient,
            forwards,
        )
    }

    async fn answer_waiting(&mut self) {
        if (self.waiting.iter()).any(|call| self.due(call) == Repeat::Runs) {
            self.admit_one().await;
        }
        for mut call in std::mem::take(&mut self.waiting) {
            let (wanted, replay) = match self.due(&call) {
                Repeat::Replays(outcome) => (outcome, true),
                Repeat::Refused(kind) => {
                    self.reach(kind.as_str(), true);
                    (Outcome::Failure(kind, Effect::Possible), false)
                }
                _ => {
                    self.reach("wait", true);
                    self.waiting.push(call);
                    continue;
                }
            };
            self.reach("replay", replay);
            let envelope = self.expect(&mut call, &wanted).await;
            let got = (envelope.is_replay(), envelope.attempts());
            assert_eq!(got, (replay, 0), "{}", self.story());
            call.host.end().await;
        }
    }

    /// Of the calls that may run, one does. The model follows whichever won.
    async fn admit_one(&mut self) {
        let what = format!("a body to start: {}", self.story());
        let body = soon(&what, self.bodies.recv()).await.unwrap();
        let winner = (self.waiting.iter()).position(|call| call.number == body.caller);
        let mut call = self.waiting.remove(winner.expect(&what));
        assert_eq!(self.due(&call), Repeat::Runs, "{}", self.story());
        let heir = self.first == First::Unknown;
        self.reach("take-over", heir);
        assert!(
            !heir || body.forwarded == self.forwarded,
            "{}",
            self.story()
        );
        self.forwarded.clone_from(&body.forwarded);
        (self.first, self.cents, self.owner) = (First::Running, call.cents, Some(call.number));
        self.log.push(format!("{} runs", call.number));
        if !call.patient {
            let timeout = Outcome::Failure(ErrorKind::Timeout, Effect::Possible);
            self.expect(&mut call, &timeout).await;
        }
        self.runs.push(Run { call, body, heir });
    }

    async fn expect(&mut self, call: &mut Call, wanted: &Outcome) -> Envelope {
        self.log
            .push(format!("{} must get {wanted:?}", call.number));
        let story = self.story();
        let envelope = soon(&story, call.host.caller.take().unwrap())
            .await
            .unwrap();
        assert_eq!(&Outcome::of(&envelope), wanted, "{envelope:?}\n{story}");
        envelope
    }

    fn pick_a_run(&mut self) -> Option<usize> {
        self.random.choice(0..self.runs.len())
    }

    async fn end_a_body(&mut self) {
        let Some(index) = self.pick_a_run() else {
            return;
        };
        let Run {
            mut call,
            body,
            heir,
        } = self.runs.remove(index);
        let (returned, outcome, leaves) = Outcome::random(&mut self.random, heir);
        self.log.push(format!("{} ends: {outcome:?}", call.number));
        body.end.send(returned).unwrap();
        let (owns, heard) = (self.owner == Some(call.number), call.host.caller.is_some());
        self.reach("superseded owner", !owns);
        self.reach("late result", owns && !heard);
        self.reach("return after a stall", owns && self.first == First::Unknown);
        if heard {
            self.expect(&mut call, &outcome).await;
        }
        call.host.end().await;
        if owns {
            self.first = leaves;
        }
    }

    async fn drop_a_caller(&mut self) {
        let Some(index) = self.pick_a_run() else {
            return;
        };
        let call = &mut self.runs[index].call;
        if let Some(caller) = call.host.caller.take() {
            self.log.push(format!("{} is dropped", call.number));
            caller.abort();
            assert!(caller.await.unwrap_err().is_cancelled());
        }
    }

    fn key(&self) -> String {
        self.key.lock().unwrap().clone().unwrap()
    }

    async fn let_time_run_out(&mut self) {
        let key = self.key();
        let ending = Update::new(Purpose::Maintain, vec![key.clone()], move |rows| {
            if let Some(mut record) = rows.get(&key).cloned() {
                record.until = rows.now();
                rows.set(&key, Some(record));
            }
        });
        self.store.update(ending).await.unwrap();
        match self.first {
            First::Finished(_) if matches!(self.tool, "named" | "forwarding") => {
                self.log.push("the result expires".to_owned());
                self.first = First::DoneLongAgo;
                self.reach("expiry of a result", true);
            }
            First::Finished(_) => {
                self.log.push("the record expires".to_owned());
                self.first = First::Nothing;
                self.reach("expiry", true);
            }
            First::Running => {
                let dies = self.random.bool();
                self.log
                    .push(format!("the lease runs out; its owner died: {dies}"));
                self.first = First::Unknown;
                let lost = |run: &mut Run| dies && Some(run.call.number) == self.owner;
                self.dead.extend(self.runs.extract_if(.., lost));
            }
            First::Nothing | First::Unknown | First::DoneLongAgo => {}
        }
    }

    async fn operate(&mut self) {
        let operator = shop::builder(self.store.clone()).build().unwrap();
        let desk = operator.desk(&self.scope);
        let listed = desk.unknown(usize::MAX).await.unwrap();
        let unknown = self.first == First::Unknown;
        assert_eq!(listed.len(), usize::from(unknown), "{}", self.story());
        if let Some(call) = listed.first() {
            call.id().clone_into(&mut self.last_unknown);
        }

        let found = Outcome::Success("found".to_owned());
        let (resolution, first) = if self.random.bool() {
            (Resolution::Done(json!("found")), First::Finished(found))
        } else {
            (Resolution::NotDone, First::Nothing)
        };
        self.log.push(format!("an operator says {resolution:?}"));
        let resolved = desk
            .resolve(&self.last_unknown, resolution, "operator")
            .await;
        assert_eq!(resolved.is_ok(), unknown, "{resolved:?}: {}", self.story());
        if unknown {
            (self.first, self.owner) = (first, None);
            self.reach("resolution", true);
        }
    }
}
