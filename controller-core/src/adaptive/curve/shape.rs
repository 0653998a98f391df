//! One delay curve: a station's mean own delay against its load per replica.

use serde::{Deserialize, Serialize};

/// Beyond this utilization the curve goes on as a straight line, so that overload has a slope.
pub(crate) const FULL: f64 = 0.98;

/// delay = base + hold × k × ρ^γ / (1 - ρ), where ρ = load × hold / workers.
///
/// This is the form of Sakasegawa's approximation for the wait in a G/G/c queue.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    /// Seconds with no queue.
    pub(crate) base: f64,
    /// Seconds for which a request's own work holds a worker.
    pub(super) service: f64,
    /// A worker is also held while callees serve the request.
    pub(super) is_blocking: bool,
    pub(super) workers: f64,
    pub(super) k: f64,
    /// γ is 2 to this power.
    pub(super) sharpness: u8,
}

/// ρ^γ / (1 - ρ).
pub(super) fn congestion(utilization: f64, sharpness: u8) -> f64 {
    let capped = utilization.min(FULL);
    let idle = 1.0 / (1.0 - capped);
    let power = (0..sharpness).fold(capped, |power, _| power * power);
    power * idle * (1.0 + (utilization - capped) * idle)
}

impl Shape {
    /// Seconds for which a request holds a worker, when it spends `callees` seconds in callees.
    pub(super) fn hold(&self, callees: f64) -> f64 {
        self.service + if self.is_blocking { callees } else { 0.0 }
    }

    /// Requests a second at which a replica is full.
    pub(crate) fn capacity(&self, callees: f64) -> f64 {
        self.workers / self.hold(callees)
    }

    /// Mean seconds in the queue at `load` requests a second for each replica.
    pub(crate) fn wait(&self, load: f64, callees: f64) -> f64 {
        self.hold(callees) * self.k * congestion(load / self.capacity(callees), self.sharpness)
    }

    /// The wait and the base.
    pub(crate) fn delay(&self, load: f64, callees: f64) -> f64 {
        self.base + self.wait(load, callees)
    }

    /// The load at which the wait reaches `wait`.
    pub(super) fn load_at(&self, wait: f64, callees: f64) -> f64 {
        let congested = wait / (self.hold(callees) * self.k);
        let (mut utilization, mut step) = (0.5, 0.25);
        for _ in 0..10 {
            utilization += if congestion(utilization, self.sharpness) < congested {
                step
            } else {
                -step
            };
            step /= 2.0;
        }
        utilization * self.capacity(callees)
    }

    /// The curve after a release that makes all work take `factor` times as long.
    pub(super) fn slowed(self, factor: f64) -> Self {
        Self {
            base: self.base * factor,
            service: self.service * factor,
            ..self
        }
    }
}
