//! The settings that a policy and its pods allow.

use tailhold_predictor::{Model, Span};

use crate::{Clamp, Config, Fleet, realisable};

/// The rest of the memory limit is left to httpd's parent, and to old workers during a reload.
const MEMORY_FOR_WORKERS: f64 = 0.8;

/// A span, and what set each of its ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub(crate) span: Span<u32>,
    floor: Clamp,
    ceiling: Clamp,
}

impl Bounds {
    pub(crate) fn workers(config: &Config, model: &Model, fleet: &Fleet) -> Self {
        let per_worker = model.summary().conditions.memory_per_worker;
        let affordable = (fleet.memory_limit.zip(per_worker))
            .map(|(limit, each)| (MEMORY_FOR_WORKERS * limit / each as f64) as u32);
        // Ceilings come last and so win: to pass one kills a pod, or has no effect.
        Self::new(config.workers)
            .at_least(fleet.probes.map(|probes| probes.count + 1), Clamp::Probes)
            .at_most(affordable, Clamp::Memory)
            .at_most(
                fleet.reports().map(|pod| pod.max_workers).min(),
                Clamp::ServerLimit,
            )
    }

    pub(crate) fn backlog(allowed: Span<u32>, fleet: &Fleet) -> Self {
        let somaxconn = fleet.reports().map(|pod| pod.somaxconn).min();
        Self::new(allowed).at_most(somaxconn, Clamp::Somaxconn)
    }

    fn new(span: Span<u32>) -> Self {
        Self {
            span,
            floor: Clamp::PolicyBounds,
            ceiling: Clamp::PolicyBounds,
        }
    }

    fn at_least(mut self, least: Option<u32>, cause: Clamp) -> Self {
        if let Some(least) = least.filter(|least| *least > self.span.min) {
            (self.span.min, self.floor) = (least.min(self.span.max), cause);
        }
        self
    }

    fn at_most(mut self, most: Option<u32>, cause: Clamp) -> Self {
        if let Some(most) = most.filter(|most| *most < self.span.max) {
            (self.span.max, self.ceiling) = (most.max(1), cause);
            if self.span.min > self.span.max {
                (self.span.min, self.floor) = (self.span.max, cause);
            }
        }
        self
    }

    /// What rules `value` out.
    pub(crate) fn excludes(&self, value: u32) -> Option<Clamp> {
        let below = (value < self.span.min).then_some(self.floor);
        below.or((value > self.span.max).then_some(self.ceiling))
    }

    /// The worker count nearest to `workers` that Apache can run, inside the bounds if any is.
    pub(crate) fn realise(&self, workers: u32) -> u32 {
        let mut upwards = (nearest(self.span, workers)..=self.span.max).map(realisable);
        let inside = upwards.find(|count| *count >= self.span.min);
        inside.unwrap_or_else(|| realisable(self.span.max))
    }
}

pub(crate) fn nearest(span: Span<u32>, value: u32) -> u32 {
    value.max(span.min).min(span.max)
}
