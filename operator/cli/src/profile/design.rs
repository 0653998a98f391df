//! Which points to measure. A grid would spend most of its time on idle or hopeless servers; a
//! model needs most points where load meets capacity, and where more workers stop helping.

use std::fmt;

use tailhold_admission::realisable;
use tailhold_predictor::{Point, Span};

/// The loads of one setting, as shares of its capacity. They rise, so the longest queue comes last.
/// Light load is easy to predict and overload is not, so it gets half of the points.
const LOADS: [(f64, f64); 4] = [(0.25, 0.85), (0.8, 1.1), (1.1, 1.5), (1.5, 2.8)];
/// More workers than it takes to get within this share of the most throughput add only waiting.
const KNEE: f64 = 0.92;
/// Steps of a sequence that fills a cube evenly at any length: powers of 1/g, where g⁴ = g + 1.
const STEPS: [f64; 3] = [0.819_172_513_4, 0.671_043_606_7, 0.549_700_477_9];

pub(super) struct Design {
    workers: Span<u32>,
    backlog: Span<u32>,
    /// Requests a second with this many in flight, by rising concurrency.
    capacities: Vec<(u32, f64)>,
    max_rate: f64,
}

impl Design {
    pub(super) fn new(
        workers: Span<u32>,
        backlog: Span<u32>,
        capacities: Vec<(u32, f64)>,
        max_rate: f64,
    ) -> Self {
        Self {
            workers,
            backlog,
            capacities,
            max_rate,
        }
    }

    /// The point of this number. It keeps the running `backlog` unless it may restart the pod.
    pub(super) fn point(&self, number: usize, backlog: u32, may_restart: bool) -> Point {
        let (setting, turn) = (number / LOADS.len(), number % LOADS.len());
        let [first, second, third] = STEPS.map(|step| (0.5 + step * setting as f64).fract());
        let knee = f64::from(self.knee());
        // A model is trusted only inside its range, so the first two settings are its corners.
        let (workers, fresh) = match setting {
            0 => (self.workers.max, self.backlog.max),
            1 => (self.workers.min, self.backlog.min),
            _ if setting % 3 != 2 => (spread(self.workers, first), spread(self.backlog, second)),
            _ => {
                let near = between((0.7 * knee, 3.0 * knee), first).round() as u32;
                (
                    near.clamp(self.workers.min, self.workers.max),
                    spread(self.backlog, second),
                )
            }
        };
        let keeps = (self.backlog.min..=self.backlog.max).contains(&backlog)
            && (turn > 0 || setting > 1 && !may_restart);
        let load = between(LOADS[turn], (third + turn as f64 * STEPS[0]).fract());
        Point {
            workers: realisable(workers),
            backlog: if keeps { backlog } else { fresh },
            rate: (load * self.capacity(workers)).min(self.max_rate),
        }
    }

    /// The most that any concurrency up to `workers` served.
    fn capacity(&self, workers: u32) -> f64 {
        let within = self
            .capacities
            .windows(2)
            .filter(|pair| pair[0].0 < workers)
            .map(|pair| {
                let ((fewer, low), (more, high)) = (pair[0], pair[1]);
                low + (high - low) * f64::from(workers.min(more) - fewer) / f64::from(more - fewer)
            });
        within.fold(
            self.capacities.first().map_or(0.0, |(_, rate)| *rate),
            f64::max,
        )
    }

    fn knee(&self) -> u32 {
        let most = self.capacity(self.workers.max);
        (1..=self.workers.max)
            .find(|workers| self.capacity(*workers) >= KNEE * most)
            .unwrap_or(1)
    }
}

impl fmt::Display for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let most = self.capacity(self.workers.max);
        write!(
            f,
            "It serves about {most:.0} requests a second, from {} workers on",
            self.knee()
        )?;
        if most * LOADS[2].0 > self.max_rate {
            write!(f, "; --max-rate keeps it from being overloaded")?;
        }
        Ok(())
    }
}

/// On a logarithmic scale.
fn between((low, high): (f64, f64), share: f64) -> f64 {
    low * (high / low).powf(share)
}

fn spread(span: Span<u32>, share: f64) -> u32 {
    between((span.min.into(), span.max.into()), share).round() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(max_rate: f64, may_restart: bool) -> Vec<Point> {
        let capacities = vec![
            (1, 10.0),
            (2, 20.0),
            (4, 40.0),
            (8, 80.0),
            (16, 100.0),
            (32, 60.0),
        ];
        let design = Design::new(
            Span { min: 2, max: 250 },
            Span { min: 8, max: 512 },
            capacities,
            max_rate,
        );
        let next = |backlog: &mut u32, number| {
            let point = design.point(number, *backlog, may_restart);
            *backlog = point.backlog;
            Some(point)
        };
        (0..80).scan(511, next).collect()
    }

    #[test]
    fn points_span_the_ranges_and_crowd_around_the_knee_and_capacity() {
        let points = points(1000.0, true);
        assert_eq!(
            Span::of(points.iter().map(|p| p.workers)),
            Some(Span { min: 2, max: 250 })
        );
        assert_eq!(
            Span::of(points.iter().map(|p| p.backlog)),
            Some(Span { min: 8, max: 512 })
        );
        let crowd = points
            .iter()
            .filter(|p| (9..=40).contains(&p.workers) && (55.0..=150.0).contains(&p.rate));
        assert!(crowd.count() >= 20);
    }

    #[test]
    fn no_point_is_above_the_highest_rate() {
        assert!(points(90.0, true).iter().all(|point| point.rate <= 90.0));
    }

    #[test]
    fn slow_restarts_leave_only_the_corners_backlogs() {
        assert!(
            points(1000.0, false)
                .iter()
                .all(|point| [8, 512].contains(&point.backlog))
        );
    }
}
