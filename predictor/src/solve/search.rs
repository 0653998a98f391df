//! A grid over the two settings, refined around its best cell, with a search over the rate in each.

use super::Objective;
use crate::{Model, Point, Prediction, Span};

/// Gaps in the first grid, for workers and for backlog.
const GRID: [u32; 2] = [6, 2];
const REFINEMENTS: i32 = 3;
/// The search over rates ends within this ratio.
const RATE_PRECISION: f64 = 1.01;
/// Blocking and throughput that miss by more than this share are not worth giving up a margin for.
const OUT_OF_REACH: f64 = 0.15;
/// Where the server loses more than this share, the few answers say nothing about its speed.
const COLLAPSED: f64 = 0.5;

// Costs are in unanswered shares of the highest rate that may be admitted.
/// Added for a request that the server loses. The limiter would have refused it at once.
const LOST_INSIDE: f64 = 0.25;
/// For using all of the allowed time. Among equals, the faster setting wins.
const SLOWNESS: f64 = 0.01;
/// For each factor of e in workers. Among equals, the setting that needs less memory wins.
const WORKERS: f64 = 0.003;
/// For each factor of e in backlog beyond what drains within the objective. Only requests that
/// are already late would use it.
const EXCESS_BACKLOG: f64 = 0.02;
/// Times within this many held-out errors of the objective are avoided, at a cost of 1 for each
/// factor of e. A search would otherwise end just where the model is too hopeful.
const MARGIN: f64 = 2.0;
/// Costs are also judged at this many times the admitted rate. Just below capacity a long backlog
/// looks free, and a small error in capacity would fill it.
const SURGE: f64 = 1.1;

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    /// Its rate is what the limit admits.
    pub(super) point: Point,
    pub(super) predicted: Prediction,
    /// Compared in order, lowest first: excess time, other shortfalls, cost.
    rank: (f64, f64, f64),
}

impl Candidate {
    fn too_slow(&self) -> bool {
        self.rank.0 > 0.0
    }

    fn or_better(self, other: Self) -> Self {
        if other.rank < self.rank { other } else { self }
    }
}

pub(super) struct Search<'a> {
    model: &'a Model,
    objective: Objective,
    /// The rates that may be admitted.
    rates: Span<f64>,
    comfortable_time: f64,
    throughput_error: f64,
}

impl<'a> Search<'a> {
    pub(super) fn new(model: &'a Model, objective: Objective) -> Self {
        let summary = model.summary();
        let error = summary.held_out_error.get(objective.statistic);
        Self {
            model,
            objective,
            rates: Span {
                min: summary.range.rate.min.min(objective.rate),
                max: summary.range.rate.max.min(objective.rate),
            },
            comfortable_time: objective.response_time / (1.0 + MARGIN * error.unwrap_or(0.0)),
            throughput_error: summary.held_out_error.throughput,
        }
    }

    pub(super) fn best(&self) -> Candidate {
        let mut best = self.judge(self.point([0.0; 2]));
        let mut centre = [0.0; 2];
        let mut tried = Vec::new();
        let mut visit = |place: [f64; 2], centre: &mut [f64; 2]| {
            let point = self.point(place);
            if !tried.contains(&point) {
                tried.push(point);
                let candidate = self.challenge(point, &best);
                if candidate.rank < best.rank {
                    (best, *centre) = (candidate, place);
                }
            }
        };
        let cell = GRID.map(|gaps| f64::from(gaps).recip());
        for row in 0..=GRID[0] {
            for column in 0..=GRID[1] {
                visit(
                    [f64::from(row) * cell[0], f64::from(column) * cell[1]],
                    &mut centre,
                );
            }
        }
        for round in 1..=REFINEMENTS {
            let from = centre;
            for row in [-1.0, 0.0, 1.0] {
                for column in [-1.0, 0.0, 1.0] {
                    let moved = |axis: usize, by: f64| {
                        (from[axis] + by * cell[axis] * 0.6_f64.powi(round)).clamp(0.0, 1.0)
                    };
                    visit([moved(0, row), moved(1, column)], &mut centre);
                }
            }
        }
        best
    }

    /// The rate that `best` admits, or if that is all, the most that its settings could take.
    pub(super) fn rate_limit(&self, best: &Candidate) -> f64 {
        if best.point.rate < self.objective.rate {
            return best.point.rate;
        }
        let flooded = Objective {
            rate: self.model.summary().range.rate.max,
            max_blocking: None,
            min_throughput: None,
            ..self.objective
        };
        Self::new(self.model, flooded)
            .best_rate(best.point, f64::INFINITY)
            .point
            .rate
    }

    /// The settings at a place in the unit square, which spans their logs, at the lowest rate.
    fn point(&self, [workers, backlog]: [f64; 2]) -> Point {
        let along = |span: Span<u32>, share: f64| {
            let [min, max] = [span.min, span.max].map(|end| f64::from(end) + 1.0);
            (min * (max / min).powf(share)).round() as u32 - 1
        };
        Point {
            workers: along(self.objective.workers, workers),
            backlog: along(self.objective.backlog, backlog),
            rate: self.rates.min,
        }
    }

    /// The best rate for `point`'s settings, among those high enough to beat `best`.
    fn challenge(&self, mut point: Point, best: &Candidate) -> Candidate {
        let (_, shortfall, cost) = best.rank;
        if best.too_slow() {
            return self.best_rate(point, f64::INFINITY);
        }
        point.rate = ((1.0 - cost) * self.rates.max).clamp(self.rates.min, self.rates.max);
        let near_miss = shortfall > 0.0 && shortfall < OUT_OF_REACH;
        self.best_rate(point, if near_miss { f64::INFINITY } else { cost })
    }

    /// Golden-section search from `point`'s rate upwards. It gives up once no rate that is left
    /// can cost less than `to_beat`. Time rises with the rate.
    fn best_rate(&self, point: Point, to_beat: f64) -> Candidate {
        const GOLDEN: f64 = 0.618_033_988_75;
        let at = |rate: f64| self.judge(Point { rate, ..point });
        let (mut low, mut high) = (at(point.rate), self.rates.max);
        // One more admitted request saves at most one unanswered request.
        let promising = |low: &Candidate, high: f64| {
            high / low.point.rate > RATE_PRECISION
                && low.rank.2 - (high - low.point.rate) / self.rates.max < to_beat
        };
        // A nearly idle server can be the slower one, as its caches go cold.
        let ends = low.or_better(at(high));
        if low.too_slow() || !promising(&low, high) {
            return ends;
        }
        let towards = |from: f64, to: f64| at(from * (to / from).powf(GOLDEN));
        let (mut left, mut right) = (towards(high, point.rate), towards(point.rate, high));
        while promising(&low, high) {
            if right.too_slow() || left.rank <= right.rank {
                high = right.point.rate;
                (left, right) = (towards(high, low.point.rate), left);
            } else {
                low = left;
                (left, right) = (right, towards(low.point.rate, high));
            }
        }
        ends.or_better(left).or_better(right)
    }

    fn judge(&self, point: Point) -> Candidate {
        let inside = self.model.predict(point);
        let admitted = point.rate / self.objective.rate;
        let predicted = Prediction {
            blocking: 1.0 - admitted * (1.0 - inside.blocking),
            ..inside
        };
        let [time, blocking, throughput] =
            (self.objective.shortfalls(&predicted)).map(|(_, shortfall)| shortfall.max(0.0));
        let time = if inside.blocking > COLLAPSED {
            f64::MAX * inside.blocking
        } else {
            time
        };
        let cost = if time > 0.0 {
            0.0
        } else {
            self.cost(point, &inside)
        };
        Candidate {
            point,
            predicted,
            rank: (time, blocking.max(throughput).min(OUT_OF_REACH), cost),
        }
    }

    fn cost(&self, point: Point, predicted: &Prediction) -> f64 {
        let objective = &self.objective;
        let rate = point.rate * SURGE;
        let surge = self.model.predict(Point { rate, ..point });
        let time = objective.time(predicted).max(objective.time(&surge));
        let lost = point.rate * predicted.blocking;
        // Blocking misses a queue that is still growing, and throughput is the noisier of the two.
        let sustained = predicted.throughput.min(surge.throughput) * (1.0 + self.throughput_error);
        let answered = sustained.min(point.rate - lost);
        let [workers, backlog, _] = point.values();
        let excess = |value: f64, allowed: f64| (value / allowed).ln().max(0.0);
        let drained =
            (point.rate * objective.response_time).max(f64::from(objective.backlog.min.max(1)));
        1.0 - (answered - LOST_INSIDE * lost) / self.rates.max
            + SLOWNESS * time / objective.response_time
            + WORKERS * excess(workers, objective.workers.min.into())
            + EXCESS_BACKLOG * excess(backlog, drained)
            + excess(time, self.comfortable_time)
    }
}
