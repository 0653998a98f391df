//! A trial that is under way.

use serde::{Deserialize, Serialize};

use super::{Baseline, Failed, Trial, slow_dependency};
use crate::controller::{Moment, Wish};

const GROWTH: f64 = 2.0;
/// Progress is closing this share of the gap to the target, or new replicas taking on this share
/// of the work that the old ones each did...
const PROGRESS: f64 = 0.4;
/// ...or serving this many times the requests.
const MORE_SERVED: f64 = 1.2;
/// Clients seldom give up sooner than after this many seconds.
const SHORTEST_TIMEOUT: f64 = 4.0;
const MAX_BLIND_ROUNDS: u8 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Running {
    baseline: Baseline,
    /// Since when the slowest station has had all the pods that the trial allows.
    spent_since: Option<f64>,
    /// Doublings granted with no sign of progress.
    blind_rounds: u8,
}

impl Running {
    pub(super) fn new(moment: &Moment) -> Self {
        Self {
            baseline: Baseline::of(moment),
            spent_since: None,
            blind_rounds: 0,
        }
    }

    pub(super) fn advance(mut self, moment: &Moment) -> Trial {
        let Moment {
            now,
            config,
            reading,
            standing,
            pods,
        } = *moment;
        // No trial is needed to know that replicas do not speed up a dependency.
        if let Some(delay) = slow_dependency(moment) {
            return Trial::Failed(Failed::new(moment, self.baseline, delay, true));
        }
        let present = Baseline::of(moment);
        let before = |tier: usize| self.baseline.tiers.get(tier).map_or(1, |before| before.0);
        let has_grown = |tier: usize| pods[tier].live.ready > before(tier);
        let has_doubled = |tier: usize| {
            f64::from(pods[tier].live.wanted) >= self.growth() * f64::from(before(tier))
        };
        let is_capped = |tier: usize| {
            pods[tier].live.wanted >= config.tiers[tier].max_replicas && has_grown(tier)
        };
        let slowest = reading
            .slowest_station()
            .map_or(&[][..], |station| &station.members);
        let (is_doubled, is_capped) = (
            slowest.iter().copied().any(has_doubled),
            slowest.iter().copied().any(is_capped),
        );
        let is_spent = (is_doubled || is_capped)
            && pods.iter().all(|pods| pods.live.ready >= pods.live.wanted);
        if !(0..pods.len()).any(has_grown) && present.pressure > self.baseline.pressure {
            self.baseline.pressure = present.pressure;
            self.baseline.served = self.baseline.served.min(present.served);
            self.baseline
                .tiers
                .iter_mut()
                .zip(&present.tiers)
                .for_each(|(before, now)| before.1 = now.1);
        }
        self.spent_since = is_spent.then(|| self.spent_since.unwrap_or(now));

        // Queues take about as long to clear as they delay a request.
        let settling = moment.lag() + reading.window + 3.0 * reading.mean;
        if self.spent_since.is_none_or(|since| now - since < settling) {
            return Trial::Running(self);
        }
        if self.has_progress(&present) {
            return Trial::Running(Self::new(moment));
        }
        // Behind a deep backlog every request times out, until capacity passes the load.
        // Only utilization shows progress there.
        let may_time_out =
            present.pressure > 3.0 && (reading.mean > SHORTEST_TIMEOUT || !standing.was_ever_met);
        let is_blind = may_time_out && present.tiers.iter().any(|(_, busy)| busy.is_none());
        if is_blind && (is_capped || self.blind_rounds < MAX_BLIND_ROUNDS) {
            self.blind_rounds += u8::from(!is_capped);
            self.spent_since = None;
            return Trial::Running(self);
        }
        Trial::Failed(Failed::new(moment, self.baseline, present.pressure, false))
    }

    pub(super) fn limit(&self, moment: &Moment, wishes: &mut [Wish]) {
        let unserved = (moment.reading.offered / self.baseline.served.max(1e-9)).clamp(1.0, 10.0);
        for ((wish, (before, _)), pods) in
            wishes.iter_mut().zip(&self.baseline.tiers).zip(moment.pods)
        {
            let ceiling = (self.growth() * unserved * f64::from(*before)).round() as u32;
            wish.replicas = wish.replicas.min(ceiling.max(pods.live.wanted));
        }
    }

    fn growth(&self) -> f64 {
        GROWTH.powi(i32::from(self.blind_rounds.min(MAX_BLIND_ROUNDS)) + 1)
    }

    fn has_progress(&self, present: &Baseline) -> bool {
        let before = &self.baseline;
        let does_more = before.tiers.iter().zip(&present.tiers).any(|pair| {
            let (&(replicas, Some(busy)), &(grown, Some(busier))) = pair else {
                return false;
            };
            let added = f64::from(grown) / f64::from(replicas.max(1)) - 1.0;
            added > 0.0 && busier > busy.max(0.1) * (1.0 + PROGRESS * added.min(1.0))
        });
        does_more
            || present.pressure - 1.0 < (1.0 - PROGRESS) * (before.pressure - 1.0)
            || present.served > MORE_SERVED * before.served
    }
}
