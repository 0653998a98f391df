//! The rules that have the last word over any strategy, in the order that they apply.

use crate::{Config, Guard, Verdict, behavior::Pace, ledger::Standing, pods::Pods};

/// During a rollout, a wish within this share of the live count is put down to the rollout.
const ROLLOUT_TOLERANCE: f64 = 0.25;

/// What the guards know of one step.
pub(crate) struct Guards<'a> {
    pub(crate) now: f64,
    pub(crate) config: &'a Config,
    /// `None` while metrics are missing.
    pub(crate) standing: Option<&'a Standing>,
    /// A whole window of complete metrics lies behind this step.
    pub(crate) has_history: bool,
}

impl Guards<'_> {
    /// The replicas to ask for, and the last guard that changed `wish`.
    pub(crate) fn apply(
        &self,
        tier: usize,
        pods: &Pods,
        pace: &mut Pace,
        wish: u32,
    ) -> (u32, Option<Guard>) {
        let (tier, live) = (&self.config.tiers[tier], pods.live);
        if live.wanted == 0 {
            return (0, Some(Guard::Maintenance));
        }
        let mut outcome = (wish, None);
        let enforce = |outcome: &mut (u32, Option<Guard>), guard, replicas: u32| {
            if replicas != outcome.0 {
                *outcome = (replicas, Some(guard));
            }
        };

        let is_slow = self.standing.is_some_and(Standing::is_slow);
        let is_small = f64::from(wish.abs_diff(live.wanted))
            <= (ROLLOUT_TOLERANCE * f64::from(live.wanted)).max(1.0);
        if live.rolling_out && is_small && !is_slow {
            enforce(&mut outcome, Guard::Rollout, live.wanted);
        }
        if outcome.0 < live.wanted
            && let Some(guard) = self.forbids_scale_in(pods)
        {
            enforce(&mut outcome, guard, live.wanted);
        }
        if pods.is_stalled(self.now) {
            // A few more may be tried, in case the missing pods are broken and room is not short.
            let ceiling = live
                .wanted
                .max(live.ready.saturating_add((live.ready / 4).max(2)));
            let replicas = outcome.0.min(ceiling);
            enforce(&mut outcome, Guard::NoRoom, replicas);
        }
        let interval = self.config.interval.as_secs_f64();
        let paced = pace.limit(self.now, interval, &tier.behavior, live.wanted, outcome.0);
        enforce(&mut outcome, Guard::Behavior, paced);

        let fallback = tier.fallback_replicas.filter(|_| self.standing.is_none());
        for (guard, floor) in [
            (Guard::Fallback, fallback.unwrap_or(0)),
            (Guard::MinReplicas, tier.min_replicas),
        ] {
            let replicas = outcome.0.max(floor);
            enforce(&mut outcome, guard, replicas);
        }
        let replicas = outcome.0.min(tier.max_replicas);
        enforce(&mut outcome, Guard::MaxReplicas, replicas);
        outcome
    }

    fn forbids_scale_in(&self, pods: &Pods) -> Option<Guard> {
        let Some(standing) = self.standing.filter(|_| self.has_history) else {
            return Some(Guard::IncompleteData);
        };
        let is_missed = match standing.verdict {
            Verdict::Missed => true,
            Verdict::Unresolved => standing.is_slow(),
            // A trial's useless replicas go back.
            Verdict::Unreachable { .. } | Verdict::Met | Verdict::Idle | Verdict::Unknown(_) => {
                false
            }
        };
        let lacks_pods = pods.live.ready < pods.live.wanted && standing.is_slow();
        if pods.live.ready == 0 || pods.is_starting(self.now) || lacks_pods {
            Some(Guard::PodsNotReady)
        } else if standing.is_failing {
            Some(Guard::Failures)
        } else {
            is_missed.then_some(Guard::TargetMissed)
        }
    }
}
