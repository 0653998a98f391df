//! Predicts the end-to-end percentile of any replica counts from the stations' curves.

use super::curve::Shape;
use crate::{CallMode, graph::Graph};

/// A percentile before calibration, as shares of the target.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tail {
    /// With no queue anywhere.
    pub(super) unloaded: f64,
    /// What queues add.
    pub(super) queueing: f64,
}

/// The mean and the variance of a time.
#[derive(Clone, Copy, Debug, Default)]
struct Time {
    mean: f64,
    variance: f64,
}

pub(super) struct Model<'a> {
    graph: &'a Graph,
    visits: &'a [f64],
    /// By tier, its share of its station's work.
    shares: &'a [f64],
    /// By node, the curve of the station that it heads.
    shapes: Vec<Option<Shape>>,
    /// By node, calls to it for each request of a caller.
    calls: Vec<f64>,
    /// By node, its time with its callees. Those of dependencies never change.
    times: Vec<Time>,
    /// The percentile lies this many deviations above the mean.
    deviations: f64,
    target: f64,
    unloaded: f64,
}

/// The load on a station's replicas as one number, which leans toward its busiest member.
pub(super) fn station_load(
    members: &[usize],
    shares: &[f64],
    load_each: impl Fn(usize) -> f64,
) -> f64 {
    match members {
        [only] => load_each(*only),
        _ => {
            let part = |tier: &usize| shares[*tier] * (shares[*tier] * load_each(*tier)).powi(8);
            members.iter().map(part).sum::<f64>().sqrt().sqrt().sqrt()
        }
    }
}

impl<'a> Model<'a> {
    /// `fixed` holds, by node, the usual delay of each dependency.
    pub(super) fn new(
        graph: &'a Graph,
        visits: &'a [f64],
        shares: &'a [f64],
        shapes: Vec<Option<Shape>>,
        fixed: &[f64],
        (quantile, target): (f64, f64),
    ) -> Self {
        let mut model = Self {
            graph,
            visits,
            shares,
            shapes,
            calls: (0..graph.nodes)
                .map(|node| graph.calls_each(node, visits))
                .collect(),
            times: fixed
                .iter()
                .map(|mean| Time {
                    mean: *mean,
                    variance: (0.8 * mean).powi(2),
                })
                .collect(),
            // As for an exponential distribution.
            deviations: (-(1.0 - quantile).ln() - 1.0).max(0.0),
            target,
            unloaded: 0.0,
        };
        model.unloaded = model.percentile(|_| 0.0);
        model
    }

    /// `load_each` gives, by tier, user requests a second over the tier's replicas.
    pub(super) fn tail(&mut self, load_each: impl Fn(usize) -> f64) -> Tail {
        Tail {
            unloaded: self.unloaded,
            queueing: self.percentile(load_each) - self.unloaded,
        }
    }

    fn percentile(&mut self, load_each: impl Fn(usize) -> f64) -> f64 {
        let mut whole = Time::default();
        for station in &self.graph.stations {
            let head = station.head();
            let callees = station
                .callees
                .iter()
                .map(|callee| (self.calls[*callee], self.times[*callee]));
            let mut time = Time {
                mean: station
                    .mode
                    .combine(callees.clone().map(|(calls, time)| (calls, time.mean))),
                variance: 0.0,
            };
            // A callee that only some requests visit adds the variance of that chance, too.
            let variances = callees.map(|(calls, time)| {
                calls * (time.variance + (1.0 - calls).max(0.0) * time.mean.powi(2))
            });
            time.variance = match station.mode {
                CallMode::Sequential => variances.sum(),
                CallMode::Parallel => variances.fold(0.0, f64::max),
            };
            if let Some(shape) = self.shapes[head] {
                let load =
                    self.visits[head] * station_load(&station.members, self.shares, &load_each);
                let wait = shape.wait(load, time.mean);
                time.mean += shape.base + wait;
                // Waits have a longer tail than service times do.
                time.variance += (0.6 * shape.base + 1.2 * wait).powi(2);
            }
            self.times[head] = time;
            if station.is_root {
                let calls = self.visits[head].min(1.0);
                whole.mean += calls * time.mean;
                whole.variance += calls * time.variance;
            }
        }
        (whole.mean + self.deviations * whole.variance.sqrt()) / self.target
    }
}
