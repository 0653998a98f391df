//! Ninety days of one daily cycle, in which nothing should change.

use std::cell::RefCell;

use tailhold_core::Controller;
use tailhold_sim::{Scenario, Score, Simulation, Tailhold, View};

use crate::Result;
use crate::report::{Report, mean, percent, table};

const MONTH: f64 = 30.0 * 24.0 * 3600.0;
const SCENARIO: &str = "
load: {points: [{at: 0h, rate: 3}, {at: 12h, rate: 15}, {at: 24h, rate: 3}], repeat: true, duration: 90d, noise: 0.05}
target: 2500ms
balancer: leastLoaded
tiers:
  - {name: web, serviceTime: 60ms, cv: 0.6}
  - {name: app, serviceTime: 500ms, cv: 0.6}
";

pub(crate) fn measure(report: &mut Report) -> Result<()> {
    let scenario = Scenario::parse(SCENARIO)?;
    let controller = RefCell::new(Controller::new(Tailhold::config(&scenario)));
    let scaler = |view: &View| {
        controller
            .borrow_mut()
            .step(view.now, &view.observation())
            .into()
    };
    let mut run = Simulation::new(&scenario, Box::new(scaler), 1)?;
    let (mut rows, mut months, mut before) = (Vec::new(), Vec::new(), Score::default());
    for month in 1..=3 {
        let steps = run
            .by_ref()
            .take_while(|step| step.time < f64::from(month) * MONTH);
        let capacity = mean(steps.filter_map(|step| step.decision?.tiers[1].capacity));
        let after = run.score();
        let violation =
            (after.missed - before.missed) as f64 / (after.windows - before.windows) as f64;
        let replicas = (after.replica_seconds - before.replica_seconds) / MONTH;
        let state = serde_json::to_vec(&controller.borrow().save())?.len() as f64 / 1024.0;
        rows.push(vec![
            format!("{} to {}", 30 * month - 29, 30 * month),
            percent(violation),
            format!("{replicas:.2}"),
            format!("{capacity:.2}"),
            format!("{state:.1} KiB"),
        ]);
        months.push((violation, [replicas, capacity, state]));
        before = after;
    }
    let header = [
        "Days",
        "Violation",
        "Replicas",
        "Learned capacity of app (truly 2/s)",
        "Stored state",
    ];
    table("Ninety days", &header, &rows);

    let ((first_violation, first), (last_violation, last)) = (months[0], months[2]);
    let shifts = first
        .iter()
        .zip(last)
        .map(|(first, last)| (last / first - 1.0).abs());
    let shift = shifts.max_by(f64::total_cmp).unwrap_or(f64::NAN);
    let rise = last_violation - first_violation;
    report.require(
        "Drift from the first month to the third",
        "violation within 0.25 points; replicas, capacity and state within 5%",
        format!("{:+.2} points; at most {}", rise * 100.0, percent(shift)),
        rise <= 0.0025 && shift <= 0.05,
    );
    Ok(())
}
