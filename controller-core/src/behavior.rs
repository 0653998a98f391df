//! The user's limits on the speed of change, with the meaning that the HPA gives them.

use serde::{Deserialize, Serialize};

use crate::{Behavior, PolicyUnit, Rules, Select, smoothing::Peak};

/// The recent wishes and changes of one tier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pace {
    highest_wish: Peak,
    /// Holds the wishes negated.
    lowest_wish: Peak,
    /// Times and sizes of the changes that a policy's period still covers.
    changes: Vec<(f64, i64)>,
    last_count: Option<u32>,
}

impl Pace {
    /// The count nearest to `wish` that the behavior allows.
    pub(crate) fn limit(
        &mut self,
        now: f64,
        interval: f64,
        behavior: &Behavior,
        current: u32,
        wish: u32,
    ) -> u32 {
        let Behavior {
            scale_up,
            scale_down,
        } = behavior;
        let change = match self.last_count.replace(current) {
            Some(last) => i64::from(current) - i64::from(last),
            None => {
                // With no history, the live count stands for the wishes before it.
                self.stabilize(now, behavior, current, current);
                0
            }
        };
        // A change shows one step after it was made.
        self.changes.push((now - interval, change));
        let policies = scale_up.policies.iter().chain(&scale_down.policies);
        let longest = policies
            .map(|policy| policy.period)
            .max()
            .unwrap_or_default();
        self.changes
            .retain(|&(at, size)| size != 0 && now - at < longest.as_secs_f64());

        let wish = self.stabilize(now, behavior, current, wish);
        if wish > current {
            wish.min(current.saturating_add(self.room(now, scale_up, current, 1.0)))
        } else {
            wish.max(current.saturating_sub(self.room(now, scale_down, current, -1.0)))
        }
    }

    fn stabilize(&mut self, now: f64, behavior: &Behavior, current: u32, wish: u32) -> u32 {
        let window = |rules: &Rules| rules.stabilization.as_secs_f64();
        let lowest = -self
            .lowest_wish
            .add(now, -f64::from(wish), window(&behavior.scale_up));
        let highest = self
            .highest_wish
            .add(now, f64::from(wish), window(&behavior.scale_down));
        current.max(lowest as u32).min(highest as u32)
    }

    /// How many replicas may still be moved in the direction of `sign`.
    fn room(&self, now: f64, rules: &Rules, current: u32, sign: f64) -> u32 {
        let rooms = rules.policies.iter().map(|policy| {
            let in_period = self
                .changes
                .iter()
                .filter(|(at, _)| now - at < policy.period.as_secs_f64());
            let moved: f64 = in_period.map(|(_, size)| *size as f64).sum();
            let allowed = match policy.unit {
                PolicyUnit::Pods => f64::from(policy.value),
                PolicyUnit::Percent => {
                    ((f64::from(current) - moved) * f64::from(policy.value) / 100.0).ceil()
                }
            };
            (allowed - sign * moved) as u32
        });
        match rules.select {
            Select::Max => rooms.max().unwrap_or(u32::MAX),
            Select::Min => rooms.min().unwrap_or(u32::MAX),
            Select::Disabled => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Policy;

    fn run(behavior: &Behavior, mut current: u32, wishes: &[u32]) -> Vec<u32> {
        let mut pace = Pace::default();
        let step = |(step, wish): (usize, &u32)| {
            current = pace.limit(15.0 * step as f64, 15.0, behavior, current, *wish);
            current
        };
        wishes.iter().enumerate().map(step).collect()
    }

    fn policy(unit: PolicyUnit, value: u32) -> Policy {
        Policy {
            unit,
            value,
            period: Duration::from_secs(30),
        }
    }

    #[test]
    fn the_default_limits_nothing() {
        assert_eq!(run(&Behavior::default(), 5, &[90, 1]), [90, 1]);
    }

    #[test]
    fn a_policy_counts_what_changed_in_its_period() {
        let mut behavior = Behavior::default();
        behavior.scale_up.policies = vec![
            policy(PolicyUnit::Pods, 4),
            policy(PolicyUnit::Percent, 100),
        ];
        assert_eq!(run(&behavior, 2, &[50; 5]), [6, 6, 12, 12, 24]);
        behavior.scale_up.select = Select::Min;
        assert_eq!(run(&behavior, 2, &[50; 5]), [4, 4, 8, 8, 12]);
    }

    #[test]
    fn scale_in_waits_for_its_stabilization_window_or_is_disabled() {
        let mut behavior = Behavior::default();
        behavior.scale_down.stabilization = Duration::from_secs(45);
        assert_eq!(run(&behavior, 10, &[4, 6, 4, 4, 4]), [10, 10, 10, 6, 4]);
        behavior.scale_down.select = Select::Disabled;
        assert_eq!(run(&behavior, 10, &[4; 5]), [10; 5]);
    }
}
