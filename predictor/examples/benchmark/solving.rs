//! Times `solve`, and runs its answers on the servers that the models were learned from.

use anyhow::Context;
use cpu_time::ThreadTime;
use tailhold_predictor::{Metric, Objective, Options, Point, train};

use crate::fleet::{FLEET, read};

const MILLISECONDS_TARGET: f64 = 5.0;
const TIMED_RUNS: u32 = 10;

/// Returns whether every search was fast enough.
pub(crate) fn run() -> anyhow::Result<bool> {
    println!("| Server | Load | Objective | Feasible | Settings | p95 | Served | CPU ms |");
    println!("|---|---|---|---|---|---|---|---|");
    let (mut slowest, mut promised, mut kept) = (0.0_f64, 0, 0);
    for server in FLEET {
        let model = train(&read(&server.samples(200)), Options::default())?.model;
        let range = model.summary().range;
        let capacities = (range.workers.min..=range.workers.max).map(|w| server.capacity(w));
        let capacity = capacities.fold(0.0, f64::max).min(range.rate.max);
        // The objective is a multiple of the mean work in a request. No server meets the last.
        for (load, multiple) in [(0.7, 10.0), (3.0, 10.0), (3.0, 5.0), (3.0, 0.5)] {
            let objective = Objective {
                statistic: Metric::P95,
                ..Objective::new(load * capacity, multiple * server.work.0)
            };
            let start = ThreadTime::now();
            for _ in 1..TIMED_RUNS {
                std::hint::black_box(model.solve(&objective)?);
            }
            let solution = model.solve(&objective)?;
            let milliseconds = (start.elapsed() / TIMED_RUNS).as_secs_f64() * 1e3;
            let point = Point {
                workers: solution.max_request_workers,
                backlog: solution.listen_backlog,
                rate: solution.rate_limit.min(objective.rate),
            };
            let truth = server.truth(point, 0);
            let (throughput, p95) = (truth[Metric::Throughput as usize])
                .zip(truth[Metric::P95 as usize])
                .context("the server answered nothing")?;
            println!(
                "| {} | {load} | {:.3} | {} | {}, {}, {:.0}/s | {p95:.3} | {:.0}% | {milliseconds:.1} |",
                server.name,
                objective.response_time,
                solution.feasible,
                point.workers,
                point.backlog,
                solution.rate_limit,
                100.0 * throughput / capacity.min(objective.rate),
            );
            slowest = slowest.max(milliseconds);
            promised += u32::from(solution.feasible);
            kept += u32::from(solution.feasible && p95 <= objective.response_time);
        }
    }
    println!(
        "\n{kept} of {promised} feasible answers held; the slowest took {slowest:.1} CPU ms\n"
    );
    Ok(slowest <= MILLISECONDS_TARGET)
}
