//! The simulated service: requests pass through tiers of pods, one event at a time.

mod agenda;
mod clients;
mod deployment;
mod station;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::score::Scorer;
use crate::{Change, Scenario};
use agenda::Agenda;
pub(crate) use clients::Answers;
use clients::Clients;
use station::Station;
pub(crate) use station::Usage;

/// Ends a list of calls, and stands for the client as a caller.
const NONE: u32 = u32::MAX;
/// Seconds that a refusal or a failure takes.
const REJECTION_TIME: f64 = 0.002;

/// How a call ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Served,
    Refused,
    Failed,
}

/// One request's visit to one tier.
#[derive(Clone, Copy)]
struct Call {
    /// When the client gives up.
    deadline: f64,
    entered: f64,
    request: u64,
    caller: u32,
    /// The next in its pod's queue, or among the unused calls.
    next: u32,
    pod: u32,
    /// Sequential calls: how many were made. Parallel calls: how many are open.
    progress: u16,
    tier: u8,
    /// Whether its next event is the answer, not the end of its service time.
    answering: bool,
    ending: Ending,
}

pub(crate) struct Service {
    pub(crate) stations: Vec<Station>,
    pub(crate) clients: Clients,
    agenda: Agenda,
    calls: Vec<Call>,
    unused: u32,
    random: Pcg64Mcg,
    now: f64,
}

impl Service {
    /// An empty service with `replicas` Ready in each tier. `peak` only tunes the agenda.
    pub(crate) fn new(scenario: &Scenario, replicas: &[u32], peak: f64, seed: u64) -> Self {
        let mut seeds = Pcg64Mcg::seed_from_u64(seed);
        let station = |(tier, &replicas)| Station::new(scenario, tier, replicas);
        Self {
            stations: replicas.iter().enumerate().map(station).collect(),
            // The clients draw apart, so that every scaler meets the same requests.
            clients: Clients::new(scenario, Pcg64Mcg::from_rng(&mut seeds)),
            agenda: Agenda::new(peak * scenario.calls_per_request().iter().sum::<f64>()),
            calls: Vec::new(),
            unused: NONE,
            random: Pcg64Mcg::from_rng(&mut seeds),
            now: 0.0,
        }
    }

    pub(crate) fn apply(&mut self, scenario: &Scenario, change: &Change) {
        if let Some(tier) = scenario.position(&change.tier) {
            self.stations[tier].apply(change);
        }
    }

    /// Plays requests at a steady `rate`, and scores those that are settled by `until`.
    pub(crate) fn advance(&mut self, until: f64, rate: f64, scorer: &mut Scorer) {
        for request in self.clients.plan(self.now, until, rate) {
            let sent = self.clients.sent(request);
            self.run_events(sent);
            if self.clients.send(request) {
                self.enter(0, NONE, request, sent + self.clients.timeout, sent);
            }
        }
        self.run_events(until);
        self.clients.settle(until, scorer);
        for station in &mut self.stations {
            station.account(self.now, until);
        }
        self.now = until;
    }

    #[inline(always)]
    fn run_events(&mut self, until: f64) {
        while let Some((id, now)) = self.agenda.pop_before(until) {
            let Call {
                tier,
                pod,
                answering,
                ..
            } = self.calls[id as usize];
            if !answering {
                let station = &mut self.stations[usize::from(tier)];
                station.serving.lower(now);
                if !station.blocking {
                    self.release(tier, pod, now);
                }
                if self.call_on(id, now) || self.conclude(id, now) {
                    continue;
                }
            }
            self.answer(id, now);
        }
    }

    /// A call reaches a tier. It never ends before its next event.
    #[inline(always)]
    fn enter(&mut self, tier: u8, caller: u32, request: u64, deadline: f64, now: f64) {
        let station = &mut self.stations[usize::from(tier)];
        let admitted = station.admit(&mut self.random);
        let call = Call {
            deadline,
            entered: now,
            request,
            caller,
            next: NONE,
            pod: admitted.unwrap_or(NONE),
            progress: 0,
            tier,
            answering: false,
            ending: admitted.err().unwrap_or(Ending::Served),
        };
        let mut id = self.unused;
        match self.calls.get_mut(id as usize) {
            Some(slot) => self.unused = std::mem::replace(slot, call).next,
            None => {
                id = self.calls.len() as u32;
                self.calls.push(call);
                self.agenda.grow();
            }
        }
        let Ok(pod) = admitted else {
            return self.answer_at(id, now + REJECTION_TIME);
        };
        station.present.raise(now);
        let pod = &mut station.deployment.pods[pod as usize];
        pod.present += 1;
        if pod.present <= station.workers {
            let slowness = pod.slowness;
            self.agenda
                .push(id, station.start(slowness, now, &mut self.random));
        } else {
            let last = std::mem::replace(&mut pod.last_waiting, id);
            if pod.first_waiting == NONE {
                pod.first_waiting = id;
            } else {
                self.calls[last as usize].next = id;
            }
        }
    }

    /// Frees a worker, which takes the first waiting call whose client is still there.
    #[inline(always)]
    fn release(&mut self, tier: u8, pod: u32, now: f64) {
        self.stations[usize::from(tier)].occupied.lower(now);
        loop {
            let station = &mut self.stations[usize::from(tier)];
            station.present.lower(now);
            let pod = &mut station.deployment.pods[pod as usize];
            pod.present -= 1;
            let id = pod.first_waiting;
            let Some(call) = self.calls.get(id as usize) else {
                return;
            };
            pod.first_waiting = call.next;
            if now < call.deadline {
                let slowness = pod.slowness;
                return self
                    .agenda
                    .push(id, station.start(slowness, now, &mut self.random));
            }
            self.answer_at(id, now);
        }
    }

    /// Makes a call's next calls. Returns whether it now waits for one.
    #[inline(always)]
    fn call_on(&mut self, id: u32, now: f64) -> bool {
        let Call {
            tier,
            progress,
            request,
            deadline,
            ending,
            ..
        } = self.calls[id as usize];
        if now >= deadline || ending != Ending::Served {
            return false;
        }
        let parallel = self.stations[usize::from(tier)].parallel;
        let (mut next, mut open) = (progress, 0);
        while let Some(&(callee, chance)) =
            self.stations[usize::from(tier)].plan.get(usize::from(next))
        {
            next += 1;
            if chance >= 1.0 || uniform(&mut self.random) < chance {
                self.enter(callee, id, request, deadline, now);
                open += 1;
                if !parallel {
                    break;
                }
            }
        }
        self.calls[id as usize].progress = if parallel { open } else { next };
        open > 0
    }

    /// Ends a call whose callees have all answered. Returns whether its own answer is delayed.
    #[inline(always)]
    fn conclude(&mut self, id: u32, now: f64) -> bool {
        let Call { tier, pod, .. } = self.calls[id as usize];
        if self.stations[usize::from(tier)].blocking {
            self.release(tier, pod, now);
        }
        let faults = &self.stations[usize::from(tier)].faults;
        let delayed = faults.extra_delay > 0.0 && uniform(&mut self.random) < faults.delayed_share;
        if delayed {
            self.answer_at(id, now + faults.extra_delay);
        }
        delayed
    }

    #[cold]
    fn answer_at(&mut self, id: u32, time: f64) {
        self.calls[id as usize].answering = true;
        self.agenda.push(id, time);
    }

    /// Hands an answer up the callers, as far as they have nothing left to do.
    #[inline(always)]
    fn answer(&mut self, mut id: u32, now: f64) {
        loop {
            let call = &mut self.calls[id as usize];
            call.next = std::mem::replace(&mut self.unused, id);
            let Call {
                tier,
                caller,
                entered,
                request,
                deadline,
                ending,
                ..
            } = *call;
            if ending == Ending::Served {
                let usage = &mut self.stations[usize::from(tier)].usage;
                usage.timing.count += 1.0;
                usage.timing.sum += if now < deadline { now } else { deadline } - entered;
            }
            let Some(waiting) = self.calls.get_mut(caller as usize) else {
                return self.clients.receive(request, now, ending);
            };
            if ending != Ending::Served {
                waiting.ending = ending;
            }
            let station = &self.stations[usize::from(waiting.tier)];
            let waits_on = if station.parallel {
                waiting.progress -= 1;
                waiting.progress > 0
            } else {
                usize::from(waiting.progress) < station.plan.len() && self.call_again(caller, now)
            };
            if waits_on || self.conclude(caller, now) {
                return;
            }
            id = caller;
        }
    }

    /// Kept out of line, as a plain chain never gets here.
    #[inline(never)]
    fn call_again(&mut self, id: u32, now: f64) -> bool {
        self.call_on(id, now)
    }
}

/// From 0 up to 1.
fn uniform(random: &mut Pcg64Mcg) -> f64 {
    f64::from(random.next_u32()) / (f64::from(u32::MAX) + 1.0)
}
