//! What goes wrong for people who scale on latency, and what `Adaptive` must do on its defaults.
//!
//! Unless a test says otherwise, web calls app calls db, with a p95 target of 300 ms. Their pods
//! serve 200, 40 and 133 requests a second. The first twenty minutes are calm. Times are minutes.

mod latency;
mod metrics;
mod pods;

use std::fmt::Write;
use std::ops::Range;
use std::time::Duration;

use tailhold_core::{Controller, Decision, Observation};
use tailhold_sim::{
    Change, Load, Outcome, Point, Scaling, Scenario, Simulation, Step, Tailhold, View,
};

const WEB: usize = 0;
const APP: usize = 1;
const DB: usize = 2;
/// When the trouble starts.
const ONSET: f64 = 20.0;
/// The end of the calm, once the controller has settled.
const CALM: Range<f64> = 15.0..ONSET;

fn minutes(count: f64) -> Duration {
    Duration::from_secs_f64(count * 60.0)
}

/// The shop at 200 requests a second.
fn shop(length: f64) -> Scenario {
    let yaml = "{load: {rate: 200, duration: 1h}, target: 300ms, balancer: leastLoaded, tiers: [
        {name: web, serviceTime: 10ms, cv: 0.5, workers: 2, maxReplicas: 100},
        {name: app, serviceTime: 50ms, cv: 0.5, workers: 2, maxReplicas: 100},
        {name: db, serviceTime: 15ms, cv: 0.5, workers: 2, maxReplicas: 100}]}";
    let mut scenario = Scenario::parse(yaml).expect("a valid scenario");
    scenario.load.duration = Some(minutes(length));
    scenario
}

/// Sets the load to `first`, and then to each rate at its minute.
fn plateaus(scenario: &mut Scenario, first: f64, later: &[(f64, f64)]) {
    let mut load = Load::default();
    load.duration = scenario.load.duration;
    let mut rate = first;
    for &(minute, next) in [(0.0, first)].iter().chain(later) {
        let at = minutes(minute);
        load.points
            .extend([Point { at, rate }, Point { at, rate: next }]);
        rate = next;
    }
    scenario.load = load;
}

/// Adds a change that does nothing until a key is set.
fn change<'a>(scenario: &'a mut Scenario, minute: f64, tier: &str) -> &'a mut Change {
    scenario.changes.push_mut(Change {
        at: minutes(minute),
        tier: tier.into(),
        ..Change::default()
    })
}

/// A finished run. If a test fails while it holds one, the timeline is printed.
struct Run {
    outcome: Outcome,
    target: f64,
}

impl Run {
    fn of(scenario: &Scenario) -> Self {
        Self::tampered(scenario, |_, _| {})
    }

    /// `tamper` gets the minute, and may alter what the controller sees then.
    fn tampered(scenario: &Scenario, mut tamper: impl FnMut(f64, &mut Observation)) -> Self {
        let mut controller = Controller::new(Tailhold::config(scenario));
        Self::driven(scenario, |minute, view| {
            let mut observation = view.observation();
            tamper(minute, &mut observation);
            controller.step(view.now, &observation).into()
        })
    }

    fn driven(scenario: &Scenario, mut decide: impl FnMut(f64, &View) -> Scaling) -> Self {
        let scaler = |view: &View| decide(view.now.as_secs_f64() / 60.0, view);
        let simulation = Simulation::new(scenario, Box::new(scaler), 1).expect("a valid scenario");
        Self {
            outcome: simulation.finish(),
            target: scenario.target.as_secs_f64(),
        }
    }

    fn steps(&self, during: Range<f64>) -> &[Step] {
        let steps = &self.outcome.steps;
        let [from, to] = [during.start, during.end]
            .map(|minute| steps.partition_point(|step| step.time < minute * 60.0));
        assert!(from < to, "no step in {during:?}");
        &steps[from..to]
    }

    fn decisions(&self, during: Range<f64>) -> impl Iterator<Item = &Decision> {
        self.steps(during)
            .iter()
            .map(|step| step.decision.as_ref().expect("Tailhold's step"))
    }

    /// The last decision before `minute`.
    fn before(&self, minute: f64) -> &Decision {
        self.decisions(0.0..minute).last().expect("a step")
    }

    fn fewest(&self, tier: usize, during: Range<f64>) -> u32 {
        self.steps(during)
            .iter()
            .map(|step| step.replicas[tier].wanted)
            .fold(u32::MAX, u32::min)
    }

    fn most(&self, tier: usize, during: Range<f64>) -> u32 {
        self.steps(during)
            .iter()
            .map(|step| step.replicas[tier].wanted)
            .fold(0, u32::max)
    }

    fn most_in_all(&self, during: Range<f64>) -> u32 {
        let total = |step: &Step| step.replicas.iter().map(|tier| tier.wanted).sum();
        self.steps(during).iter().map(total).fold(0, u32::max)
    }

    /// Whether no decision removed a replica.
    fn never_shrinks(&self, during: Range<f64>) -> bool {
        self.decisions(during)
            .flat_map(|decision| &decision.tiers)
            .all(|tier| tier.replicas >= tier.previous)
    }

    /// Whether no decision changed a count.
    fn holds(&self, during: Range<f64>) -> bool {
        self.decisions(during)
            .flat_map(|decision| &decision.tiers)
            .all(|tier| tier.replicas == tier.previous)
    }

    /// The windows that ended in `during` and truly missed the target.
    fn misses(&self, during: Range<f64>) -> usize {
        let windows = self
            .outcome
            .windows
            .iter()
            .filter(|window| during.contains(&(window.end / 60.0)));
        assert!(windows.clone().count() > 0, "no window in {during:?}");
        windows
            .filter(|window| window.latency > self.target)
            .count()
    }

    fn capacity(&self, tier: usize, minute: f64) -> f64 {
        self.before(minute).tiers[tier]
            .capacity
            .expect("a learned capacity")
    }

    #[track_caller]
    fn assert_capacity_kept(&self, tier: usize, minute: f64) {
        let ratio = self.capacity(tier, minute) / self.capacity(tier, ONSET);
        assert!(
            (0.85..=1.15).contains(&ratio),
            "the learned capacity changed by a factor of {ratio}"
        );
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let mut shown = String::new();
        for step in &self.outcome.steps {
            let Some(decision) = &step.decision else {
                continue;
            };
            let mut line = format!("{:.0}/s {:.2?}", step.rate, decision.verdict);
            for (tier, live) in decision.tiers.iter().zip(&step.replicas) {
                let guard = tier.guard.map_or("", <&str>::from);
                let _ = write!(
                    line,
                    " | {}/{} {:?} {guard}",
                    live.ready, tier.replicas, tier.reason
                );
            }
            if line != shown {
                println!("{:6.2} {line}", step.time / 60.0);
                shown = line;
            }
        }
    }
}
