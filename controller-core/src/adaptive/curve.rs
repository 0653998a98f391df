//! Learns a station's delay curve, and notices when a release changes it.

mod fit;
mod points;
mod shape;

use serde::{Deserialize, Serialize};

pub(super) use fit::Fit;
use fit::{Evidence, sampling_variance};
pub(super) use points::Point;
use points::Points;
pub(super) use shape::{FULL, Shape};

use crate::{Utilization, smoothing::Mean};

/// A settled curve is fitted again after this many seconds of windows.
const REFIT: f64 = 60.0;
/// A first failure is retried after this long, and each further one waits four times longer.
const FIRST_RETRY: f64 = 900.0;
/// Load may always go this many times beyond what is proven, and at most this many.
const EXPLORATION: (f64, f64) = (1.06, 1.4);
/// Between the two, it may go to this share of the lowest plausible capacity.
const SAFE: f64 = 0.93;
/// The error of a curve that is no sign of a release, as shares of the delay and of the wait.
const MISFIT: (f64, f64) = (0.03, 0.2);
/// Deviations that a window may be above and below the curve, as delay is skewed.
const SLACKS: [f64; 2] = [0.8, 1.4];
/// One window counts for at most this many deviations, so that a stall is no release.
const MOST_EVIDENCE: f64 = 2.5;
/// The sum of deviations that shows a release. After a backlog, half will do.
const RELEASE: f64 = 6.0;

/// A load at which the station was full.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Cliff {
    point: Point,
    /// Seconds after `point.at` for which it is believed.
    trust: f64,
    /// It comes from the window in which the backlog began, which was full for only a part of its time.
    is_provisional: bool,
}

/// Evidence that delay has left the curve in one direction (Page's cumulative sum).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Departure {
    sum: f64,
    /// The mean of the windows that built the sum.
    windows: Option<Point>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Curve {
    points: Points,
    cliff: Option<Cliff>,
    pub(super) fit: Option<Fit>,
    /// That of the latest window; see [`crate::own_time::Delay`].
    pub(super) skew: f64,
    /// Seconds of windows since the last fit.
    unfitted: f64,
    /// The usual time in callees.
    callees: Mean,
    /// Squared errors of single windows, over what sampling explains.
    noise: Mean,
    /// Seconds of calm windows that must follow a backlog before the curve is trusted.
    unconfirmed: f64,
    /// Upward and downward.
    departures: [Departure; 2],
}

impl Curve {
    /// Learns from a window with no backlog.
    pub(super) fn observe(&mut self, window: Point) {
        self.callees.add(window.callees, window.seconds, 300.0);
        self.unfitted += window.seconds;
        self.unconfirmed = (self.unconfirmed - window.seconds).max(0.0);
        let proven = self.proven(window.callees);
        if let Some(fit) = self
            .fit
            .filter(|_| window.load <= proven && self.is_mature())
            && self.watch_for_release(fit.likely, window)
        {
            return;
        }
        let is_new = self.points.add(window);
        if !self.is_mature() || (is_new && window.load > proven) {
            self.unfitted = REFIT;
        }
    }

    /// Learns from a window with a backlog. `offered` is the load that each replica was given.
    ///
    /// A backlog means "at capacity". Its delay says nothing of the base. Requests that time out
    /// are often counted too, so its load is only an upper bound on the capacity.
    pub(super) fn overflow(&mut self, mut served: Point, offered: f64, is_first: bool) {
        if is_first {
            served.load = served.load.max(offered);
        } else if let Some(cliff) = self.cliff.as_mut().filter(|cliff| cliff.is_provisional) {
            cliff.point.load = cliff.point.load.max(served.load);
            cliff.is_provisional = false;
            self.unfitted = REFIT;
        }
        let capacity = self
            .fit
            .filter(|_| self.is_mature())
            .map(|fit| fit.likely.capacity(served.callees));
        let is_proven = served.load < self.proven(served.callees);
        if capacity.is_some_and(|capacity| {
            offered > 0.95 * capacity && (is_proven || served.load > 1.1 * capacity)
        }) {
            return;
        }
        let mut cliff = Cliff {
            point: served,
            trust: if is_proven {
                FIRST_RETRY
            } else {
                4.0 * FIRST_RETRY
            },
            is_provisional: is_first,
        };
        if let Some(last) = self.cliff {
            let since = served.at - last.point.at;
            if since < 120.0 {
                cliff = Cliff {
                    point: Point {
                        at: served.at,
                        ..if last.point.load < served.load {
                            last.point
                        } else {
                            served
                        }
                    },
                    ..last
                };
            } else if since < 4.0 * last.trust {
                cliff.trust = (4.0 * last.trust).min(86_400.0);
            }
        }
        self.cliff = Some(cliff);
        self.unfitted = REFIT;
    }

    /// Brings the fit up to date, if it is due. `usage` is utilization for each request a second.
    pub(super) fn refit(&mut self, now: f64, usage: Option<Utilization>, tolerable_wait: f64) {
        if self.unfitted < REFIT {
            return;
        }
        self.unfitted = 0.0;
        // A load that has since been served with no backlog is no cliff.
        self.cliff = self.cliff.filter(|cliff| {
            let refutes = |point: &Point| {
                point.at > cliff.point.at
                    && point.load > 1.05 * cliff.point.load
                    && point.callees > 0.7 * cliff.point.callees - 1e-9
            };
            !self.points.0.iter().any(refutes)
        });
        let cliff = self.cliff.map(|cliff| cliff.point);
        let evidence = Evidence {
            now,
            points: &self.points.0,
            cliff,
            doubt: self
                .cliff
                .map_or(0.0, |cliff| (now - cliff.point.at) / cliff.trust),
            usage,
            callees: self.callees(),
            noise: self.noise(),
            skew: self.skew,
            tolerable_wait,
            previous: self.fit.map(|fit| fit.likely),
        };
        self.fit = evidence.fit().or(self.fit);
    }

    /// The usual seconds in callees.
    pub(super) fn callees(&self) -> f64 {
        self.callees
            .get()
            .or(self.cliff.map(|cliff| cliff.point.callees))
            .unwrap_or(0.0)
    }

    /// Requests a second at which a replica is most likely full.
    pub(super) fn capacity(&self) -> Option<f64> {
        Some(self.fit?.likely.capacity(self.callees()))
    }

    /// Distrusts the curve until four calm windows of so many `seconds` have tested it.
    pub(super) fn doubt(&mut self, seconds: f64) {
        self.unconfirmed = 4.0 * seconds;
    }

    /// Whether the station may have become slower than its curve says.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.unconfirmed > 0.0 || self.departures[0].sum > 2.0
    }

    /// The highest load for each replica that is safe to expect.
    ///
    /// A flat curve may hide a cliff, so new ground is taken in small steps.
    pub(super) fn reach(&self) -> f64 {
        let callees = self.callees();
        let proven = self.proven(callees);
        let Some(Fit { worst, .. }) = self.fit else {
            return proven;
        };
        // A pod can nearly always keep one worker half busy.
        let leap = if proven > 0.0 {
            (EXPLORATION.1 * proven).max(0.5 / worst.hold(callees))
        } else {
            f64::MAX
        };
        (SAFE * worst.capacity(callees))
            .min(leap)
            .max(EXPLORATION.0 * proven)
    }

    /// The highest load for each replica that was served with no backlog.
    fn proven(&self, callees: f64) -> f64 {
        let hold = |callees: f64| self.fit.map_or(1.0, |fit| fit.likely.hold(callees));
        self.points
            .0
            .iter()
            .map(|point| point.load * hold(point.callees) / hold(callees))
            .fold(0.0, f64::max)
    }

    /// Whether it rests on more than its first few windows.
    pub(super) fn is_mature(&self) -> bool {
        self.points.0.iter().map(|point| point.seconds).sum::<f64>() >= 120.0
    }

    fn noise(&self) -> f64 {
        self.noise.or(1.0).max(0.5)
    }

    /// Returns whether the window is held back as a possible outlier.
    fn watch_for_release(&mut self, shape: Shape, window: Point) -> bool {
        let wait = shape.wait(window.load, window.callees);
        let expected = Point {
            delay: shape.base + wait,
            ..window
        };
        let sampling = sampling_variance(&expected, Some(shape), self.skew);
        let error = (window.delay / expected.delay).ln() * expected.delay;
        let misfit = MISFIT.0 * expected.delay + MISFIT.1 * wait;
        let deviations = error / (self.noise() * sampling + misfit * misfit).sqrt();
        self.noise.add(
            (error * error / (sampling + misfit * misfit / 4.0)).min(4.0 * self.noise()),
            window.seconds,
            900.0,
        );

        let threshold = if self.unconfirmed > 0.0 {
            RELEASE / 2.0
        } else {
            RELEASE
        };
        for (side, sign) in [(0, 1.0), (1, -1.0)] {
            let slack = SLACKS[side];
            let departure = &mut self.departures[side];
            departure.sum =
                (departure.sum + (sign * deviations).min(MOST_EVIDENCE) - slack).max(0.0);
            if sign * deviations < 0.0 {
                departure.sum /= 2.0;
            }
            // One stall among the windows must not set the size of the change.
            if let Some(windows) = &mut departure.windows {
                windows.delay = windows.delay.min(2.0 * window.delay);
            }
            match &mut departure.windows {
                _ if departure.sum == 0.0 => departure.windows = None,
                Some(windows) => windows.absorb(&window),
                None => departure.windows = Some(window),
            }
            if let Some(windows) = departure.windows.filter(|_| departure.sum > threshold) {
                self.release(slowdown(shape, windows), window);
                return false;
            }
        }
        deviations.abs() > 4.0
    }

    fn release(&mut self, factor: f64, window: Point) {
        let now = window.at;
        self.points.slow(factor);
        // Capacity that a faster release should have is not proven until it has been used.
        if factor < 1.0 {
            self.points
                .0
                .retain(|point| point.load <= 1.05 * window.load);
        }
        if let Some(cliff) = self
            .cliff
            .as_mut()
            .filter(|cliff| now - cliff.point.at > 600.0)
        {
            cliff.point.load /= factor;
        }
        self.fit = self.fit.map(|fit| Fit {
            likely: fit.likely.slowed(factor),
            ..fit
        });
        self.departures = Default::default();
        self.unfitted = REFIT;
    }
}

/// How many times longer work must take for `shape` to pass through `point`.
fn slowdown(shape: Shape, point: Point) -> f64 {
    let (mut logarithm, mut step) = (0.0_f64, 2.0);
    for _ in 0..12 {
        let slowed = shape.slowed(logarithm.exp());
        let is_faster = slowed.delay(point.load, point.callees) < point.delay;
        logarithm += if is_faster { step } else { -step };
        step /= 2.0;
    }
    logarithm.exp()
}
