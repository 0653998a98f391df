//! Latency minute by minute, judged alike for recorded and for simulated requests.

use std::{collections::BTreeMap, time::Duration};

use tailhold_core::{Bucket, Config, Histogram, Metrics};

use super::fit::median;

#[derive(Default)]
pub(super) struct Minutes(BTreeMap<u64, Minute>);

#[derive(Default)]
struct Minute {
    served: Histogram,
    unserved: f64,
}

impl Minutes {
    /// Adds a window that ended `end` after the start.
    pub(super) fn add(&mut self, end: Duration, metrics: &Metrics) {
        let index = end.saturating_sub(metrics.window / 2).as_secs() / 60;
        let minute = self.0.entry(index).or_default();
        let buckets = [minute.served.buckets(), metrics.latency.buckets()].concat();
        minute.served = Histogram::new(buckets, minute.served.sum() + metrics.latency.sum());
        minute.unserved += metrics.refused + metrics.failed;
    }

    /// The share of minutes whose percentile was above the target. Refusals and failures are slow.
    pub(super) fn violation(&self, config: &Config) -> f64 {
        let missed = self.0.values().filter(|minute| {
            let unserved = Bucket {
                lower: f64::MAX,
                upper: f64::INFINITY,
                count: minute.unserved,
            };
            let all = Histogram::new([minute.served.buckets(), &[unserved]].concat(), 0.0);
            let target = config.target.as_secs_f64();
            all.percentile(config.quantile)
                .is_some_and(|p| p.value > target || p.lower >= target)
        });
        missed.count() as f64 / self.0.len().max(1) as f64
    }

    /// The median relative difference from `other`: of the percentile or of the mean, whichever is larger.
    pub(super) fn difference(&self, other: &Self, quantile: f64) -> f64 {
        let of = |figure: &dyn Fn(&Histogram) -> Option<f64>| {
            let pairs = self.0.iter().filter_map(|(index, minute)| {
                let (ours, theirs) = (
                    figure(&minute.served)?,
                    figure(&other.0.get(index)?.served)?,
                );
                (theirs > 0.0).then(|| (ours / theirs - 1.0).abs())
            });
            median(pairs).unwrap_or(1.0)
        };
        let percentile = of(&|served| Some(served.percentile(quantile)?.value));
        percentile.max(of(&|served| {
            (served.count() > 0.0).then(|| served.sum() / served.count())
        }))
    }
}
