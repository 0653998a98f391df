//! The operating points that a station has been seen at. Windows that are alike share a point.

use serde::{Deserialize, Serialize};

const MAX_POINTS: usize = 24;
/// A point's mean covers at most this many seconds of windows.
const MEMORY: f64 = 900.0;
/// A point this many seconds old has twice the error of a new one.
pub(super) const AGING: f64 = 7200.0;
const LIFETIME: f64 = 2.0 * 86_400.0;

/// The mean of some windows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Point {
    /// Requests a second for each replica.
    pub(crate) load: f64,
    /// Seconds that the mean request spent in the station.
    pub(crate) delay: f64,
    /// And in its callees.
    pub(crate) callees: f64,
    pub(crate) requests: f64,
    pub(crate) seconds: f64,
    /// When, on average.
    pub(crate) at: f64,
}

impl Point {
    fn distance(&self, other: &Self) -> f64 {
        let total = |point: &Self| point.callees + self.delay.min(other.delay);
        (self.load / other.load).ln().abs() + 0.15 * (total(self) / total(other)).ln().abs()
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        // Old windows give way to new ones faster than their count alone would have it.
        let (old, new) = if self.at <= other.at {
            (*self, *other)
        } else {
            (*other, *self)
        };
        let kept = (MEMORY / old.seconds).min(1.0) * (-(new.at - old.at) / (2.0 * AGING)).exp();
        let share = new.requests / (kept * old.requests + new.requests);
        let mix = |old: f64, new: f64| old + share * (new - old);
        *self = Self {
            load: mix(old.load, new.load),
            delay: mix(old.delay, new.delay),
            callees: mix(old.callees, new.callees),
            requests: kept * old.requests + new.requests,
            seconds: kept * old.seconds + new.seconds,
            at: mix(old.at, new.at),
        };
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Points(pub(super) Vec<Point>);

impl Points {
    /// Returns whether the window lies at a new operating point.
    pub(super) fn add(&mut self, window: Point) -> bool {
        let points = &mut self.0;
        points.retain(|point| (window.at - point.at).abs() < LIFETIME);
        let nearest = points
            .iter_mut()
            .map(|point| (point.distance(&window), point))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, point)) = nearest.filter(|(distance, _)| *distance < 0.025) {
            point.absorb(&window);
            return false;
        }
        points.insert(
            points.partition_point(|point| point.load < window.load),
            window,
        );
        if points.len() > MAX_POINTS {
            // The curve bends at high load, so points merge sooner at low load.
            let loss =
                |index: &usize| points[*index].distance(&points[index + 1]) * (*index as f64 + 4.0);
            if let Some(index) = (0..points.len() - 1).min_by(|a, b| loss(a).total_cmp(&loss(b))) {
                let next = points.remove(index + 1);
                points[index].absorb(&next);
            }
        }
        true
    }

    /// Restates every point for work that takes `factor` times as long, and trusts it less.
    pub(super) fn slow(&mut self, factor: f64) {
        for point in &mut self.0 {
            point.load /= factor;
            point.delay *= factor;
            point.at -= AGING;
        }
    }
}
