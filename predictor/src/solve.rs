//! Searches a model for the settings and the rate limit that meet an objective.

mod search;

use serde::Serialize;

use crate::{Metric, Model, Point, Prediction, Span};
use search::Search;

/// Where no setting is fast enough, the answer may be this much slower than the fastest. The very
/// fastest would refuse nearly everything, for a gain that nobody could notice.
const NEARLY_FASTEST: f64 = 1.25;
/// Workers beyond this multiple of the knee serve no more, and let a burst tip the server into thrashing.
const PAST_KNEE: f64 = 1.5;

/// What one pod is to achieve.
#[derive(Clone, Copy, Debug)]
pub struct Objective {
    /// Offered requests a second, before the rate limit.
    pub rate: f64,
    /// The most seconds that `statistic` may be, for admitted requests.
    pub response_time: f64,
    /// [`Metric::ResponseTime`] for the mean, or a percentile.
    pub statistic: Metric,
    /// The largest share of offered requests that the limit and the server may lose together.
    pub max_blocking: Option<f64>,
    /// The fewest requests to answer in a second.
    pub min_throughput: Option<f64>,
    /// Narrows the worker limits that the model was trained on.
    pub workers: Span<u32>,
    /// Narrows the backlogs that the model was trained on.
    pub backlog: Span<u32>,
}

impl Objective {
    /// A mean response time at an offered rate, with no other demand.
    pub fn new(rate: f64, response_time: f64) -> Self {
        let any = Span {
            min: 0,
            max: u32::MAX,
        };
        Self {
            rate,
            response_time,
            statistic: Metric::ResponseTime,
            max_blocking: None,
            min_throughput: None,
            workers: any,
            backlog: any,
        }
    }

    /// By what share each part is missed. Zero or less is met.
    fn shortfalls(&self, predicted: &Prediction) -> [(Metric, f64); 3] {
        let blocking = self.max_blocking.map(|most| predicted.blocking - most);
        let throughput = (self.min_throughput).map(|least| 1.0 - predicted.throughput / least);
        [
            (
                self.statistic,
                self.time(predicted) / self.response_time - 1.0,
            ),
            (
                Metric::Blocking,
                blocking.map_or(0.0, |over| over - NEGLIGIBLE_BLOCKING),
            ),
            (Metric::Throughput, throughput.unwrap_or(0.0)),
        ]
    }

    fn time(&self, predicted: &Prediction) -> f64 {
        predicted.get(self.statistic).unwrap_or(f64::INFINITY)
    }
}

/// A model never predicts exactly no blocking, and no samples could tell this from none.
const NEGLIGIBLE_BLOCKING: f64 = 1e-4;

/// The settings that meet an objective, or come nearest to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Solution {
    /// Whether the prediction meets every part of the objective.
    pub feasible: bool,
    /// The parts that it misses.
    pub unmet: Vec<Metric>,
    /// Apache's `MaxRequestWorkers`.
    pub max_request_workers: u32,
    /// Apache's `ListenBacklog`.
    pub listen_backlog: u32,
    /// Requests a second to let through. Above the offered rate where there is room to spare.
    pub rate_limit: f64,
    /// Whether the limit is the highest rate that was measured, so the pod may manage more.
    pub limited_by_range: bool,
    /// At the offered rate. Its blocking includes what the limit refuses.
    pub predicted: Prediction,
}

/// Why an objective cannot be put to a model.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum SolveError {
    #[error("the model cannot predict {0}, as its samples had no such column")]
    MissingOutput(&'static str),
    #[error("the bounds on {setting} leave nothing of the model's range, {min} to {max}")]
    OutsideRange {
        setting: &'static str,
        min: u32,
        max: u32,
    },
}

impl Model {
    /// Finds the settings that answer the most requests within the objective. It stays inside the
    /// training range, and response time comes first where not everything can be met.
    pub fn solve(&self, objective: &Objective) -> Result<Solution, SolveError> {
        let range = self.summary.range;
        if !self.summary.outputs.contains(&objective.statistic) {
            return Err(SolveError::MissingOutput(objective.statistic.column()));
        }
        let mut workers = overlap("workers", range.workers, objective.workers)?;
        if let Some(knee) = self.knee() {
            workers.max = ((PAST_KNEE * knee).ceil() as u32).clamp(workers.min, workers.max);
        }
        let bounded = Objective {
            workers,
            backlog: overlap("backlog", range.backlog, objective.backlog)?,
            ..*objective
        };
        let mut search = Search::new(self, bounded);
        let mut best = search.best();
        let fastest = objective.time(&best.predicted);
        if fastest > objective.response_time {
            let relaxed = Objective {
                response_time: fastest * NEARLY_FASTEST,
                ..bounded
            };
            search = Search::new(self, relaxed);
            best = search.best();
        }
        let Point {
            workers, backlog, ..
        } = best.point;
        let rate_limit = search.rate_limit(&best);
        let unmet: Vec<Metric> = (objective.shortfalls(&best.predicted).into_iter())
            .filter_map(|(metric, shortfall)| (shortfall > 0.0).then_some(metric))
            .collect();
        Ok(Solution {
            feasible: unmet.is_empty(),
            unmet,
            max_request_workers: workers,
            listen_backlog: backlog,
            rate_limit,
            limited_by_range: rate_limit >= range.rate.max,
            predicted: best.predicted,
        })
    }
}

fn overlap(
    setting: &'static str,
    range: Span<u32>,
    bounds: Span<u32>,
) -> Result<Span<u32>, SolveError> {
    let (min, max) = (range.min.max(bounds.min), range.max.min(bounds.max));
    if min > max {
        let Span { min, max } = range;
        return Err(SolveError::OutsideRange { setting, min, max });
    }
    Ok(Span { min, max })
}
