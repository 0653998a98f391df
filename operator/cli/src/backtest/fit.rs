//! Fits a pool of workers to each tier's history of load and delay.

use itertools::{Itertools, iproduct};
use tailhold_core::{Callee, Utilization};

use super::past::Past;

const WORKERS: [u32; 22] = [
    1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128, 200, 256, 512, 1024, 4096,
];
const MOST_POINTS: usize = 200;
/// Service times are tried in this many equal ratios, from the median own time down to a tenth.
const SERVICE_TIMES: u32 = 100;
/// Fits whose mean relative errors differ by less than this are equally good.
const TIE: f64 = 0.01;
/// A steady queue's formula says little of a pool that is nearly full.
const FULLEST: f64 = 0.95;
/// One window of an outage should not outweigh the rest.
const WORST_ERROR: f64 = 1.0;

/// How one pod of a tier serves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pool {
    pub(super) service_time: f64,
    pub(super) workers: u32,
    /// A worker is held while the callees serve.
    pub(super) blocking: bool,
    /// CPU use when every worker serves.
    pub(super) cpu_share: f64,
    /// Requests a second at which a pod is full.
    pub(super) capacity: f64,
}

struct Point {
    /// Requests a second at one pod.
    rate: f64,
    own_time: f64,
    callee_time: f64,
    utilization: Option<Utilization>,
}

/// `variability` is the mean of the squared coefficients of variation of arrivals and of service.
///
/// A history in which nothing queued fits any large pool. Of equal fits the smallest is taken, so
/// that no saving rests on capacity that was never seen.
pub(super) fn pool(past: &Past, tier: usize, variability: f64) -> Pool {
    let points = points(past, tier);
    let typical = median(points.iter().map(|point| point.own_time))
        .unwrap_or(0.0)
        .max(1e-5);
    let callee_time = median(points.iter().map(|point| point.callee_time)).unwrap_or(0.0);
    let times = (0..=SERVICE_TIMES)
        .map(|n| 1.1 * typical * 0.1_f64.powf(f64::from(n) / f64::from(SERVICE_TIMES)));
    let holding: &[bool] = if callee_time > 0.0 {
        &[false, true]
    } else {
        &[false]
    };
    let best_times = iproduct!(WORKERS, holding).filter_map(|(workers, &blocking)| {
        let pools = times.clone().map(|service_time| Pool {
            service_time,
            workers,
            blocking,
            cpu_share: 1.0,
            capacity: f64::from(workers)
                / (service_time + if blocking { callee_time } else { 0.0 }),
        });
        let scored = pools.map(|pool| (pool.error(&points, variability), pool));
        scored.min_by(|a, b| a.0.total_cmp(&b.0))
    });
    let fits = best_times
        .sorted_by(|a, b| a.0.total_cmp(&b.0))
        .collect_vec();
    let (least, best) = fits[0];
    let good = fits
        .iter()
        .take_while(|(error, _)| *error <= least + TIE)
        .map(|(_, pool)| *pool);
    let pool = good
        .min_by(|a, b| a.capacity.total_cmp(&b.capacity))
        .unwrap_or(best);
    let shares = points.iter().filter_map(|point| match point.utilization? {
        Utilization::Cpu(share) => {
            Some(share * f64::from(pool.workers) / (point.rate * pool.service_time))
        }
        Utilization::Workers(_) => None,
    });
    Pool {
        cpu_share: median(shares).unwrap_or(1.0).clamp(0.001, 10.0),
        ..pool
    }
}

/// An even sample, by load, of the windows in which the tier's pods did not change.
fn points(past: &Past, tier: usize) -> Vec<Point> {
    let steps = past.steps.iter().zip(past.callee_times(tier)).enumerate();
    let points = steps.filter_map(|(index, (step, callee_time))| {
        let timing = step.timing(Callee::Tier(tier));
        let settled = past.steps[index.saturating_sub(1)].pods[tier] == step.pods[tier];
        (settled && timing.count > 0.0).then(|| Point {
            rate: timing.count / step.metrics.window.as_secs_f64() / f64::from(step.pods[tier]),
            own_time: (timing.sum / timing.count - callee_time).max(1e-5),
            callee_time,
            utilization: step.metrics.tiers[tier].utilization,
        })
    });
    let points = points.sorted_by(|a, b| b.rate.total_cmp(&a.rate));
    let stride = points.len().div_ceil(MOST_POINTS).max(1);
    points.step_by(stride).collect()
}

impl Pool {
    /// The mean relative error of the delay, and of the share of busy workers where that is known.
    fn error(&self, points: &[Point], variability: f64) -> f64 {
        let workers = f64::from(self.workers);
        let apart = |a: f64, b: f64| (a / b).ln().abs().min(WORST_ERROR);
        let errors = points.iter().map(|point| {
            let held = self.service_time
                + if self.blocking {
                    point.callee_time
                } else {
                    0.0
                };
            let busy = point.rate * held / workers;
            // Sakasegawa's approximation of the wait in a queue with several servers.
            let full = busy.min(FULLEST);
            let wait = variability * held * full.powf((2.0 * (workers + 1.0)).sqrt() - 1.0)
                / (workers * (1.0 - full));
            let delay = apart(self.service_time + wait, point.own_time);
            match point.utilization {
                Some(Utilization::Workers(seen)) => delay + apart(busy, seen),
                _ => delay,
            }
        });
        errors.sum::<f64>() / points.len().max(1) as f64
    }
}

pub(super) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values = values.sorted_by(f64::total_cmp).collect_vec();
    values.get(values.len() / 2).copied()
}
