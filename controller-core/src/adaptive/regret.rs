//! Remembers a scale-in that had to be taken back, so that it is retried ever more rarely.

use serde::{Deserialize, Serialize};

/// Growth within this many seconds of a scale-in takes it back. The first retry waits as long.
const SOON: f64 = 600.0;
const LONGEST_WAIT: f64 = 14_400.0;
/// Loads within this factor are the same load.
const SAME: f64 = 1.04;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Regret {
    /// When the tier last shrank, the load then, and the replicas that were left.
    shrank: Option<(f64, f64, u32)>,
    /// Whether its last change was growth.
    grew: Option<bool>,
    /// The load for each replica that did not last, since when, and for how long it is avoided.
    avoided: Option<(f64, f64, f64)>,
}

impl Regret {
    /// Notes a change from `before` to `after` replicas at `load` requests a second.
    pub(super) fn note(&mut self, now: f64, load: f64, before: u32, after: u32) {
        if after != before {
            self.grew = Some(after > before);
        }
        if after < before {
            self.shrank = Some((now, load, after));
        } else if after > before
            && let Some((at, then, replicas)) = self.shrank.take()
            // If load rose, the scale-in was right when it was made.
            && now - at < SOON && load < SAME * then
        {
            let last_wait = self
                .avoided
                .filter(|(_, since, wait)| now - since < 2.0 * wait + SOON);
            let wait = last_wait.map_or(SOON, |(_, _, wait)| (2.0 * wait).min(LONGEST_WAIT));
            self.avoided = Some((load / f64::from(replicas.max(1)), now, wait));
        }
    }

    /// Whether a change from `before` to `after` goes the other way than the last one.
    pub(super) fn is_reversed_by(&self, before: u32, after: u32) -> bool {
        after != before && self.grew == Some(after < before)
    }

    /// The fewest replicas to shrink to at `load`.
    pub(super) fn floor(&self, now: f64, load: f64) -> u32 {
        let avoided = self
            .avoided
            .filter(|(each, since, wait)| *each > 0.0 && (0.0..*wait).contains(&(now - since)));
        avoided.map_or(0, |(each, ..)| (SAME.sqrt() * load / each).ceil() as u32)
    }
}
