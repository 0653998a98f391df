//! Asks a model what pods of a given speed can carry.

use tailhold_predictor::{Metric, Model, Objective, Point, Span};

use crate::{Settings, bounds::nearest};

/// The share of the objective's time that the limit aims at.
const AIM: f64 = 0.9;
/// A pod keeps pace while it serves this share of its arrivals. The rest is noise in the samples.
const KEEPING_PACE: f64 = 0.96;
/// The ratio between the rates, or the slowdowns, that a search tries.
pub(crate) const RESOLUTION: f64 = 1.005;

/// A model of pods that take `slowdown` times as long over everything. Such pods behave as the
/// measured ones do at that multiple of the rate, with every time stretched by it.
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub(crate) model: &'a Model,
    pub(crate) slowdown: f64,
    pub(crate) statistic: Metric,
    pub(crate) response_time: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub(crate) settings: Settings,
    /// Requests a second for one pod.
    pub(crate) limit: f64,
    pub(crate) feasible: bool,
    /// The model was not trained on these settings, or on enough load to fill them.
    pub(crate) outside_range: bool,
}

impl Planner<'_> {
    /// The settings that carry the most load. `None` if the model lacks the statistic.
    pub(crate) fn best(&self, workers: Span<u32>, backlog: Span<u32>) -> Option<Plan> {
        let range = self.model.summary().range;
        let trained = |wanted: Span<u32>, range| Span {
            min: nearest(range, wanted.min),
            max: nearest(range, wanted.max),
        };
        let solution = self.model.solve(&Objective {
            statistic: self.statistic,
            workers: trained(workers, range.workers),
            backlog: trained(backlog, range.backlog),
            ..Objective::new(range.rate.max, self.response_time / self.slowdown)
        });
        let solution = solution.ok()?;
        let settings = Settings {
            workers: nearest(workers, solution.max_request_workers),
            backlog: nearest(backlog, solution.listen_backlog),
        };
        let limit = self.stretch(Point {
            workers: solution.max_request_workers,
            backlog: solution.listen_backlog,
            rate: solution.rate_limit,
        });
        // Fewer workers than were ever measured serve at least their share.
        let share = f64::from(settings.workers) / f64::from(solution.max_request_workers);
        Some(Plan {
            settings,
            limit: limit * share.min(1.0) / self.slowdown,
            feasible: solution.feasible,
            outside_range: limit * RESOLUTION > range.rate.max
                || settings.workers != solution.max_request_workers
                || settings.backlog != solution.listen_backlog,
        })
    }

    /// `solve` leaves room for the model's error, as its answer may never be checked. Here measured
    /// latency checks it at every step, so the rate goes on up for as long as the pod keeps pace.
    fn stretch(&self, solved: Point) -> f64 {
        let holds = |rate: &f64| {
            let predicted = self.model.predict(Point {
                rate: *rate,
                ..solved
            });
            let time = predicted.get(self.statistic).unwrap_or(f64::INFINITY);
            *rate <= self.model.summary().range.rate.max
                && self.slowdown * time <= AIM * self.response_time
                && predicted.throughput >= KEEPING_PACE * rate
        };
        let rates = std::iter::successors(Some(solved.rate), |rate| Some(rate * RESOLUTION));
        rates.take_while(holds).last().unwrap_or(solved.rate)
    }

    pub(crate) fn at(&self, settings: Settings) -> Option<Plan> {
        self.best(only(settings.workers), only(settings.backlog))
    }
}

pub(crate) fn only(value: u32) -> Span<u32> {
    Span {
        min: value,
        max: value,
    }
}

/// The seconds that `metric` would be in a pod of this slowdown, at `rate` requests a second.
pub(crate) fn time(
    model: &Model,
    slowdown: f64,
    settings: Settings,
    rate: f64,
    metric: Metric,
) -> Option<f64> {
    let range = model.summary().range;
    let point = Point {
        workers: nearest(range.workers, settings.workers),
        backlog: nearest(range.backlog, settings.backlog),
        rate: (rate * slowdown).clamp(range.rate.min, range.rate.max),
    };
    Some(slowdown * model.predict(point).get(metric)?)
}
