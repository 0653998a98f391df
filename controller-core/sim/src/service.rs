//! The simulated service: requests pass through tiers of pods.

mod agenda;
mod clients;
mod deployment;
mod events;
mod pipeline;
mod station;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::score::Scorer;
use crate::{Change, Scenario};
pub(crate) use clients::Answers;
use clients::Clients;
use events::Events;
use pipeline::Pipeline;
use station::Station;
pub(crate) use station::Usage;

/// Ends a list of calls, and stands for the client as a caller.
const NONE: u32 = u32::MAX;

/// How a call ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Served,
    Refused,
    Failed,
}

/// Both give each request the same latency. The pipeline is faster, but fits only plain chains.
enum Engine {
    Events(Box<Events>),
    Pipeline(Pipeline),
}

pub(crate) struct Service {
    pub(crate) stations: Vec<Station>,
    pub(crate) clients: Clients,
    engine: Engine,
    now: f64,
}

impl Service {
    /// An empty service with `replicas` Ready in each tier. `peak` affects only its speed.
    pub(crate) fn new(scenario: &Scenario, replicas: &[u32], peak: f64, seed: u64) -> Self {
        let mut seeds = Pcg64Mcg::seed_from_u64(seed);
        // The clients draw apart, so that every scaler meets the same requests.
        let clients = Clients::new(scenario, Pcg64Mcg::from_rng(&mut seeds));
        let station = |(tier, &replicas)| {
            Station::new(scenario, tier, replicas, Pcg64Mcg::from_rng(&mut seeds))
        };
        let calls: f64 = scenario.calls_per_request().iter().sum();
        Self {
            stations: replicas.iter().enumerate().map(station).collect(),
            clients,
            engine: match Pipeline::new(scenario) {
                Some(pipeline) => Engine::Pipeline(pipeline),
                None => Engine::Events(Box::new(Events::new(peak * calls))),
            },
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
        let (stations, clients) = (&mut self.stations, &mut self.clients);
        let requests = clients.plan(self.now, until, rate);
        match &mut self.engine {
            Engine::Events(events) => events.play(stations, clients, requests, until),
            Engine::Pipeline(pipeline) => {
                pipeline.play(stations, clients, requests, self.now..until)
            }
        }
        clients.settle(until, scorer);
        for station in stations {
            station.account(self.now, until);
        }
        self.now = until;
    }
}

/// From 0 up to 1.
fn uniform(random: &mut Pcg64Mcg) -> f64 {
    f64::from(random.next_u32()) / (f64::from(u32::MAX) + 1.0)
}

/// One instruction, where `f64::min` also has to handle NaN.
#[inline(always)]
fn earlier(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The whole number nearest to a `value` from 0 to 2⁵², several times faster than a cast.
#[inline(always)]
fn nearest(value: f64) -> usize {
    const SHIFT: f64 = (1_u64 << 52) as f64;
    ((value + SHIFT).to_bits() - SHIFT.to_bits()) as usize
}
