//! The load, which swings so that faults meet both rises and falls.

use std::f64::consts::TAU;
use std::time::Duration;

const PERIOD: u64 = 420;
/// This long after its peak, the load is still within 2% of it.
const PEAK_LASTS: u64 = 15;

/// Requests a second, at a second from the start.
pub(crate) fn rate(second: u64) -> f64 {
    20.0 - 10.0 * (TAU * second as f64 / PERIOD as f64).cos()
}

/// The wait for the next peak, or none during one.
pub(crate) fn until_peak(elapsed: Duration) -> Duration {
    match (elapsed.as_secs() + PERIOD / 2) % PERIOD {
        past if past <= PEAK_LASTS => Duration::ZERO,
        past => Duration::from_secs(PERIOD - past),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_any_time_the_wait_ends_at_a_peak() {
        for second in 0..3 * PERIOD {
            let wait = until_peak(Duration::from_secs(second)).as_secs();
            assert!(
                wait < PERIOD && rate(second + wait) > 0.98 * 30.0,
                "{second}"
            );
        }
    }
}
