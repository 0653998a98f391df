//! A tier's pods, as Kubernetes starts, replaces and removes them.

use std::collections::VecDeque;
use std::time::Duration;

use tailhold_core::Replicas;

use super::NONE;
use crate::{Change, Tier};

/// A pod's workers and its first-in, first-out queue.
#[derive(Clone, Copy)]
pub(super) struct Pod {
    /// Calls that have a worker or wait for one.
    pub(super) present: u32,
    pub(super) first_waiting: u32,
    pub(super) last_waiting: u32,
    /// The factor on its service times.
    pub(super) slowness: f64,
}

const IDLE: Pod = Pod {
    present: 0,
    first_waiting: NONE,
    last_waiting: NONE,
    slowness: 1.0,
};

pub(crate) struct Deployment {
    pub(super) pods: Vec<Pod>,
    /// The pods that get new calls.
    pub(super) ready: Vec<u32>,
    /// The pods that have started, oldest first.
    running: VecDeque<u32>,
    /// Removed pods. They finish the calls that they hold, and are then used again.
    removed: Vec<u32>,
    /// When each starting pod is Ready, each cold one warm, and each removed one gone.
    starting: VecDeque<Duration>,
    cold: VecDeque<(Duration, u32)>,
    leaving: VecDeque<Duration>,
    /// How many of the oldest running pods a rollout has yet to replace.
    outdated: usize,
    wanted: usize,
    ready_at_most: usize,
    tier: Tier,
}

impl Deployment {
    pub(super) fn new(tier: &Tier, replicas: u32) -> Self {
        let running = replicas.min(tier.quota.unwrap_or(u32::MAX));
        Self {
            pods: vec![IDLE; running as usize],
            ready: (0..running).collect(),
            running: (0..running).collect(),
            removed: Vec::new(),
            starting: VecDeque::new(),
            cold: VecDeque::new(),
            leaving: VecDeque::new(),
            outdated: 0,
            wanted: replicas as usize,
            ready_at_most: usize::MAX,
            tier: tier.clone(),
        }
    }

    pub(crate) fn is_scaled(&self) -> bool {
        !self.tier.dependency
    }

    pub(crate) fn replicas(&self) -> Replicas {
        Replicas {
            wanted: self.wanted as u32,
            ready: self.ready.len() as u32,
            rolling_out: self.outdated > 0,
            ..Replicas::default()
        }
    }

    /// The pods that are paid for: starting, running or leaving.
    pub(crate) fn billed(&self) -> usize {
        self.starting.len() + self.running.len() + self.leaving.len()
    }

    /// Asks for `replicas` within the tier's bounds, and returns whether that is a change.
    pub(crate) fn scale(&mut self, replicas: u32) -> bool {
        let wanted = replicas.clamp(self.tier.min_replicas, self.tier.max_replicas) as usize;
        std::mem::replace(&mut self.wanted, wanted) != wanted
    }

    pub(super) fn apply(&mut self, change: &Change) {
        if let Some(limit) = change.ready_at_most {
            self.ready_at_most = limit as usize;
        }
        if change.rollout {
            self.outdated = self.running.len();
        }
    }

    /// When a pod next changes by itself.
    pub(crate) fn next_event(&self) -> Option<Duration> {
        let warm = self.cold.front().map(|(time, _)| time);
        let times = [self.starting.front(), warm, self.leaving.front()];
        times.into_iter().flatten().min().copied()
    }

    /// Moves the pods towards the wanted count.
    pub(crate) fn reconcile(&mut self, now: Duration) {
        let mut changed = false;
        while self.starting.pop_front_if(|ready| *ready <= now).is_some() {
            self.run_pod(now);
            changed = true;
        }
        while self.current() > self.wanted && self.starting.pop_back().is_some() {}
        while self.running.len() > self.wanted {
            self.remove_pod(now);
            changed = true;
        }
        let surge = self.outdated.min(self.wanted.div_ceil(4));
        let quota = self.tier.quota.map_or(usize::MAX, |quota| quota as usize);
        while self.current() + self.outdated < quota.min(self.wanted + surge) {
            self.starting.push_back(now + self.tier.startup);
        }
        while let Some((_, pod)) = self.cold.pop_front_if(|(warm, _)| *warm <= now) {
            self.pods[pod as usize].slowness = 1.0;
        }
        while self.leaving.pop_front_if(|gone| *gone <= now).is_some() {}
        if changed || self.ready.len() != self.running.len().min(self.ready_at_most) {
            self.ready = self
                .running
                .iter()
                .copied()
                .take(self.ready_at_most)
                .collect();
        }
    }

    /// The pods of the latest revision, Ready or not.
    fn current(&self) -> usize {
        self.starting.len() + self.running.len() - self.outdated
    }

    fn run_pod(&mut self, now: Duration) {
        let drained = |&pod: &u32| self.pods[pod as usize].present == 0;
        let pod = match self.removed.iter().position(drained) {
            Some(index) => self.removed.swap_remove(index),
            None => {
                self.pods.push(IDLE);
                self.pods.len() as u32 - 1
            }
        };
        self.pods[pod as usize].slowness = self.tier.cold_factor;
        self.cold.push_back((now + self.tier.cold_for, pod));
        self.running.push_back(pod);
    }

    /// Removes an outdated pod, or else the newest.
    fn remove_pod(&mut self, now: Duration) {
        let pod = if self.outdated > 0 {
            self.outdated -= 1;
            self.running.pop_front()
        } else {
            self.running.pop_back()
        };
        self.cold.retain(|&(_, cold)| Some(cold) != pod);
        self.removed.extend(pod);
        self.leaving.push_back(now + self.tier.shutdown);
    }
}
