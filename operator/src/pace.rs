//! When steps are due. Steps that are due in the same second share their Prometheus queries.

use std::time::Duration;

use tokio::time::Instant;

/// More than this in one second would make some of them late.
const STEPS_A_SECOND: u32 = 100;
/// First steps are put off by less than this many seconds, which keeps a failover short.
const SPREAD: u32 = 10;

/// Hands out the times of first steps.
pub(crate) struct Pacer {
    origin: Instant,
    /// A second, counted from the origin, and the first steps that are due in it or later.
    burst: (u64, u32),
}

impl Pacer {
    pub(crate) fn new(origin: Instant) -> Self {
        Self {
            origin,
            burst: (0, 0),
        }
    }

    pub(crate) fn first_step(&mut self, now: Instant) -> Instant {
        let next_second = now.duration_since(self.origin).as_secs() + 1;
        let (start, steps) = self.burst;
        let passed = u32::try_from(next_second - start).unwrap_or(u32::MAX);
        let waiting = steps.saturating_sub(passed.saturating_mul(STEPS_A_SECOND));
        self.burst = (next_second, waiting + 1);
        self.origin
            + Duration::from_secs(next_second + u64::from(waiting / STEPS_A_SECOND % SPREAD))
    }
}

/// The first time after `now` that is a whole number of intervals after `last`. Missed steps are dropped.
pub(crate) fn next_step(last: Instant, interval: Duration, now: Instant) -> Instant {
    let missed = now.duration_since(last).div_duration_f64(interval) as u32;
    last + interval * (missed + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_large_fleet_is_spread_evenly_over_ten_seconds() {
        let origin = Instant::now();
        let mut pacer = Pacer::new(origin);
        let mut steps = [0; 10];
        for _ in 0..2000 {
            steps[(pacer.first_step(origin) - origin).as_secs() as usize - 1] += 1;
        }
        assert_eq!(steps, [200; 10]);
    }

    #[test]
    fn a_lone_resource_starts_at_the_next_whole_second() {
        let origin = Instant::now();
        let mut pacer = Pacer::new(origin);
        (0..500).for_each(|_| _ = pacer.first_step(origin));
        assert_eq!(
            pacer.first_step(origin + SECOND * 121 / 2),
            origin + SECOND * 61
        );
    }

    #[test]
    fn a_slow_step_keeps_the_phase_and_is_not_made_up_for() {
        let last = Instant::now();
        assert_eq!(
            next_step(last, 15 * SECOND, last + SECOND),
            last + 15 * SECOND
        );
        assert_eq!(
            next_step(last, 15 * SECOND, last + 31 * SECOND),
            last + 45 * SECOND
        );
    }
}
