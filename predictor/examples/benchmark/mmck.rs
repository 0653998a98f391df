//! The textbook M/M/c/K queue, fitted to samples.

use tailhold_predictor::{Metric, Point, Prediction, Sample};

#[derive(Clone, Copy)]
pub(crate) struct Mmck {
    service_time: f64,
    /// c is this or the worker limit, whichever is lower. K is workers and backlog together.
    most_servers: f64,
}

impl Mmck {
    /// Searches ever finer grids for the least absolute error.
    pub(crate) fn fit(samples: &[Sample]) -> Self {
        let samples = &samples[..samples.len().min(400)];
        let mut best = Self {
            service_time: 0.05,
            most_servers: 20.0,
        };
        for ratio in [2.0_f64, 1.3, 1.08, 1.02, 1.005] {
            let factors = (-5..=5).map(|step| ratio.powi(step));
            let grid = factors.clone().flat_map(|servers| {
                factors.clone().map(move |per_capacity| Self {
                    service_time: best.service_time * servers * per_capacity,
                    most_servers: best.most_servers * servers,
                })
            });
            let scored = grid.map(|queue| (queue.error(samples), queue));
            best = (scored.min_by(|a, b| a.0.total_cmp(&b.0))).map_or(best, |(_, queue)| queue);
        }
        best
    }

    pub(crate) fn predict(&self, point: Point) -> Prediction {
        let servers = self.most_servers.min(point.workers.into());
        // Adds one state at a time, and keeps the probabilities summing to 1.
        let (mut full, mut present) = (1.0, 0.0);
        for state in (1..=point.workers + point.backlog).map(f64::from) {
            let added = full * point.rate * self.service_time / state.min(servers);
            full = added / (1.0 + added);
            present += full * (state - present);
            if full < 1e-30 {
                break;
            }
        }
        let throughput = point.rate * (1.0 - full);
        Prediction {
            throughput,
            response_time: present / throughput,
            blocking: full,
            ..Prediction::default()
        }
    }

    fn error(&self, samples: &[Sample]) -> f64 {
        let errors = samples.iter().flat_map(|sample| {
            let predicted = self.predict(sample.point);
            Metric::REQUIRED.map(|metric| {
                let (predicted, measured) = predicted.get(metric).zip(sample.get(metric))?;
                match metric {
                    Metric::Throughput => Some((predicted - measured) / sample.point.rate),
                    Metric::Blocking => Some(predicted - measured),
                    _ => Some((predicted / measured).ln() / 3.0),
                }
            })
        });
        errors.flatten().map(f64::abs).sum()
    }
}
