//! The time of a control step, the memory of a controller, and the speed of the simulator.

use std::alloc::System;
use std::time::Instant;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use tailhold_core::Controller;
use tailhold_sim::{Autoscaler, Scenario, Simulation, Tailhold, View, pin_start};

use crate::Result;
use crate::report::{Report, mean, table};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Two days, so that whatever the controller remembers of a day is full.
const SCENARIO: &str = "
load: {points: [{at: 0h, rate: 40}, {at: 12h, rate: 200}, {at: 24h, rate: 40}], repeat: true, duration: 48h, noise: 0.05}
target: 600ms
tiers:
  - {name: web, serviceTime: 10ms, cv: 0.7}
  - {name: app, serviceTime: 60ms, cv: 0.8}
  - {name: db, serviceTime: 30ms}
";

pub(crate) fn measure(report: &mut Report) -> Result<()> {
    let mut scenario = Scenario::parse(SCENARIO)?;
    pin_start(&mut scenario)?;
    let mut controller = Controller::new(Tailhold::config(&scenario));
    let mut milliseconds = Vec::new();
    let timed = |view: &View| {
        let observation = view.observation();
        let start = Instant::now();
        let decision = controller.step(view.now, &observation);
        milliseconds.push(start.elapsed().as_secs_f64() * 1000.0);
        decision.into()
    };
    Simulation::new(&scenario, Box::new(timed), 1)?.finish();
    milliseconds.sort_by(f64::total_cmp);
    let slow = milliseconds[milliseconds.len() * 99 / 100];
    let step = mean(milliseconds);
    let measured = format!("{step:.3} ms; 99th percentile {slow:.3} ms");
    report.require("One step for three tiers", "1 ms", measured, step <= 1.0);

    let region = Region::new(ALLOCATOR);
    drop(controller);
    let bytes = size_of::<Controller>() + region.change().bytes_deallocated;
    let kibibytes = bytes as f64 / 1024.0 / scenario.tiers.len() as f64;
    report.require(
        "Memory a tier",
        "16 KiB",
        format!("{kibibytes:.1} KiB"),
        kibibytes <= 16.0,
    );

    let mut rows = Vec::new();
    for (name, blocking) in [("A plain chain", false), ("Blocking calls", true)] {
        for tier in &mut scenario.tiers {
            (tier.blocking, tier.replicas) = (blocking, None);
        }
        let run = Autoscaler::HpaCpu.start(&scenario, 0.5, 1)?;
        let start = Instant::now();
        let millions = run.finish().score.requests as f64 / 1e6;
        rows.push(vec![
            name.into(),
            format!("{:.1}", millions / start.elapsed().as_secs_f64()),
        ]);
    }
    table(
        "The simulator's speed",
        &["Three tiers", "Million requests a second on one core"],
        &rows,
    );
    Ok(())
}
