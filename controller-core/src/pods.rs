//! What a tier's replica counts show over time: who served a window, and how fast pods come.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Replicas, smoothing::Mean};

/// Assumed until a start has been measured.
const USUAL_STARTUP: f64 = 30.0;
const LONGEST_STARTUP: f64 = 900.0;
/// No window of metrics reaches further back.
const HISTORY: f64 = 600.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pods {
    pub(crate) live: Replicas,
    /// The wanted count one step earlier.
    pub(crate) wanted_before: u32,
    /// Times and Ready counts. A run of equal counts keeps only its two ends.
    history: VecDeque<(f64, u32)>,
    /// When more pods were asked for, and the Ready count that fills the order.
    orders: VecDeque<(f64, u32)>,
    startup: Mean,
    /// Since when pods have been missing with none arriving.
    short_since: Option<f64>,
    /// When new or replaced pods last joined.
    joined_at: Option<f64>,
}

impl Pods {
    pub(crate) fn observe(&mut self, now: f64, live: Replicas) {
        self.wanted_before = if self.history.is_empty() {
            live.wanted
        } else {
            self.live.wanted
        };
        if let Some(&(before, ready)) = self.history.back() {
            if live.wanted > self.live.wanted {
                let lost = if self.is_stalled(now) {
                    self.live.wanted.saturating_sub(ready)
                } else {
                    0
                };
                self.orders.push_back((before, live.wanted - lost));
            }
            if live.ready > ready {
                self.short_since = None;
            }
            if live.ready > ready || live.rolling_out {
                self.joined_at = Some(now);
            }
        }
        self.orders.retain(|&(at, count)| {
            if live.ready >= count && count <= live.wanted && !live.rolling_out {
                // They came at some time since the last step, which may be long ago.
                let unseen = self
                    .history
                    .back()
                    .map_or(0.0, |last| (now - last.0 - 15.0).max(0.0));
                self.startup
                    .add((now - at - unseen / 2.0).min(LONGEST_STARTUP), 1.0, 4.0);
            }
            live.ready < count && count <= live.wanted && now - at < LONGEST_STARTUP
        });
        self.short_since = (live.ready < live.wanted).then(|| self.short_since.unwrap_or(now));
        self.live = live;

        if self
            .history
            .iter()
            .rev()
            .take(2)
            .filter(|past| past.1 == live.ready)
            .count()
            == 2
        {
            self.history.pop_back();
        }
        self.history.push_back((now, live.ready));
        while self
            .history
            .get(1)
            .is_some_and(|next| now - next.0 > HISTORY)
        {
            self.history.pop_front();
        }
    }

    /// Forgets what happened around a break in the steps, as its timing is unknown.
    pub(crate) fn interrupt(&mut self) {
        self.history.clear();
        self.orders.clear();
    }

    /// Seconds from asking for a pod to seeing it Ready.
    pub(crate) fn startup(&self) -> f64 {
        self.startup.or(USUAL_STARTUP)
    }

    /// Pods that were asked for are refused, or long overdue.
    pub(crate) fn is_stalled(&self, now: f64) -> bool {
        let patience = (2.0 * self.startup()).max(180.0);
        self.short_since
            .is_some_and(|since| self.live.refused || now - since > patience)
    }

    /// Pods are on their way.
    pub(crate) fn is_starting(&self, now: f64) -> bool {
        self.live.ready < self.live.wanted && !self.is_stalled(now)
    }

    /// Whether pods joined at or after `time`.
    pub(crate) fn joined_since(&self, time: f64) -> bool {
        self.joined_at.is_some_and(|at| at >= time)
    }

    /// The fewest and the most pods that may have been Ready between two times.
    pub(crate) fn ready_between(&self, from: f64, to: f64) -> (u32, u32) {
        let first = self
            .history
            .iter()
            .rposition(|past| past.0 <= from)
            .unwrap_or(0);
        let mut range: Option<(u32, u32)> = None;
        for &(at, ready) in self.history.iter().skip(first) {
            range = Some(range.map_or((ready, ready), |(low, high)| {
                (low.min(ready), high.max(ready))
            }));
            if at >= to {
                break;
            }
        }
        range.unwrap_or((self.live.ready, self.live.ready))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(counts: &[(u32, u32)]) -> Pods {
        let mut pods = Pods::default();
        for (step, &(wanted, ready)) in counts.iter().enumerate() {
            pods.observe(
                15.0 * step as f64,
                Replicas {
                    wanted,
                    ready,
                    ..Replicas::default()
                },
            );
        }
        pods
    }

    #[test]
    fn startup_runs_from_the_decision_to_the_last_ready_pod() {
        assert_eq!(after(&[(2, 2), (4, 2), (4, 3), (4, 4)]).startup(), 45.0);
    }

    #[test]
    fn a_window_that_spans_a_change_has_two_counts() {
        let pods = after(&[(2, 2), (2, 2), (2, 2), (4, 4), (4, 4)]);
        assert_eq!(pods.ready_between(10.0, 25.0), (2, 2));
        assert_eq!(pods.ready_between(25.0, 40.0), (2, 4));
        assert_eq!(pods.ready_between(46.0, 55.0), (4, 4));
    }

    #[test]
    fn pods_that_never_come_are_stalled() {
        let pods = after(&[(12, 6); 20]);
        assert!(pods.is_starting(60.0) && pods.is_stalled(285.0));
    }
}
