//! Latency histograms, and percentiles read from their buckets.

use serde::{Deserialize, Serialize};

use crate::observation::is_amount;

/// The requests whose latency was above `lower` and at most `upper`, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredBucket", into = "StoredBucket")]
pub struct Bucket {
    /// Exclusive lower bound.
    pub lower: f64,
    /// Inclusive upper bound; infinite for the top bucket of a classic histogram.
    pub upper: f64,
    /// Requests in this bucket alone.
    pub count: f64,
}

/// JSON has no infinity, so the top bucket is stored with no upper bound.
type StoredBucket = (f64, Option<f64>, f64);

impl From<Bucket> for StoredBucket {
    fn from(
        Bucket {
            lower,
            upper,
            count,
        }: Bucket,
    ) -> Self {
        (lower, upper.is_finite().then_some(upper), count)
    }
}

impl From<StoredBucket> for Bucket {
    fn from((lower, upper, count): StoredBucket) -> Self {
        Self {
            lower,
            upper: upper.unwrap_or(f64::INFINITY),
            count,
        }
    }
}

/// Latencies counted in buckets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    buckets: Vec<Bucket>,
    sum: f64,
}

/// A percentile, and how closely the buckets pin it down. All in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percentile {
    /// Interpolated as Prometheus does for classic buckets.
    pub value: f64,
    /// The true value is above this.
    pub lower: f64,
    /// The true value is at most this. Infinite if the top bucket clips it.
    pub upper: f64,
    /// The requests that it was read from.
    pub samples: f64,
}

impl Percentile {
    /// Whether it lies above the highest finite bound, so that `value` understates it.
    pub fn is_clipped(&self) -> bool {
        self.upper.is_infinite()
    }
}

impl Histogram {
    /// From buckets in any order; `sum` is the total latency in seconds.
    pub fn new(mut buckets: Vec<Bucket>, sum: f64) -> Self {
        buckets.sort_by(|a, b| a.upper.total_cmp(&b.upper));
        buckets.dedup_by(|next, kept| {
            let same = (next.lower, next.upper) == (kept.lower, kept.upper);
            if same {
                kept.count += next.count;
            }
            same
        });
        Self { buckets, sum }
    }

    /// From classic `(le, cumulative count)` pairs in any order.
    ///
    /// As in Prometheus, equal bounds are added up and a count never falls as the bound rises.
    pub fn from_cumulative(pairs: impl IntoIterator<Item = (f64, f64)>, sum: f64) -> Self {
        let from_zero = pairs.into_iter().map(|(upper, count)| Bucket {
            lower: 0.0,
            upper,
            count,
        });
        let mut histogram = Self::new(from_zero.collect(), sum);
        let (mut lower, mut below) = (0.0, 0.0_f64);
        for bucket in &mut histogram.buckets {
            let cumulative = bucket.count;
            // A bad count stays as it is, for `is_valid` to find.
            if cumulative >= 0.0 {
                bucket.count = (cumulative - below).max(0.0);
                below = below.max(cumulative);
            }
            bucket.lower = lower;
            lower = bucket.upper;
        }
        histogram
    }

    /// The buckets, lowest first.
    pub fn buckets(&self) -> &[Bucket] {
        &self.buckets
    }

    /// The number of requests.
    pub fn count(&self) -> f64 {
        self.buckets.iter().map(|bucket| bucket.count).sum()
    }

    /// Their total latency in seconds.
    pub fn sum(&self) -> f64 {
        self.sum
    }

    /// Whether every count and bound is a number that latency can have.
    pub fn is_valid(&self) -> bool {
        is_amount(self.sum)
            && self.buckets.iter().all(|bucket| {
                is_amount(bucket.count) && is_amount(bucket.lower) && bucket.upper >= bucket.lower
            })
    }

    /// The latency that a share `quantile` of requests stayed within. `None` with no requests.
    pub fn percentile(&self, quantile: f64) -> Option<Percentile> {
        let samples = self.count();
        let rank = quantile * samples;
        let mut below = 0.0;
        let bucket = self.buckets.iter().find(|bucket| {
            let holds_rank = bucket.count > 0.0 && below + bucket.count >= rank;
            if !holds_rank {
                below += bucket.count;
            }
            holds_rank
        })?;
        let value = if bucket.upper.is_finite() {
            bucket.lower + (bucket.upper - bucket.lower) * (rank - below) / bucket.count
        } else {
            bucket.lower
        };
        Some(Percentile {
            value,
            lower: bucket.lower,
            upper: bucket.upper,
            samples,
        })
    }

    /// The best guess at a percentile, for steering.
    ///
    /// Linear interpolation overstates a percentile in a wide bucket and understates a clipped
    /// one. Latency tails fall off about exponentially, so this interpolates their logarithm.
    pub(crate) fn estimate(&self, quantile: f64) -> Option<f64> {
        let Percentile {
            lower,
            upper,
            samples,
            ..
        } = self.percentile(quantile)?;
        let beyond = (1.0 - quantile) * samples;
        let entering = self.count_where(|bucket| bucket.upper > lower);
        // The distance over which the tail falls by a factor of e, judged by the bucket below.
        let below = self
            .buckets
            .iter()
            .rfind(|bucket| bucket.upper <= lower && bucket.count > 0.0);
        let scale_below = below.map_or(f64::INFINITY, |bucket| {
            (lower - bucket.lower) / (bucket.count / entering).ln_1p()
        });
        // And judged by the sum: how far the requests of this bucket and above exceed `lower`.
        let finite = self.buckets.iter().filter(|bucket| bucket.upper <= lower);
        let sum_below: f64 = finite.map(|b| b.count * (b.lower + b.upper) / 2.0).sum();
        let scale_by_sum = (self.sum - sum_below) / entering - lower;
        let leaving = self.count_where(|bucket| bucket.upper > upper);
        let scale = if upper.is_infinite() {
            scale_by_sum.max(scale_below.min(lower))
        } else if leaving >= 2.0 {
            (upper - lower) / (entering / leaving).ln()
        } else {
            // Almost nothing leaves the bucket, so its width only bounds the scale.
            let by_width = (upper - lower) / (entering / leaving.max(beyond.min(1.0) / 2.0)).ln();
            let holds_most = entering > samples / 2.0 && scale_by_sum > 0.0;
            by_width.min(if holds_most {
                scale_by_sum
            } else {
                scale_below
            })
        };
        Some((lower + scale * (entering / beyond).ln().max(0.0)).min(upper))
    }

    pub(crate) fn count_where(&self, counts: impl Fn(&Bucket) -> bool) -> f64 {
        self.buckets
            .iter()
            .filter(|bucket| counts(bucket))
            .map(|bucket| bucket.count)
            .sum()
    }

    /// Keeps a share `kept` of these requests and adds a share `added` of the others.
    pub(crate) fn blend(&mut self, kept: f64, other: &Self, added: f64) {
        let scaled = |bucket: &Bucket, by: f64| Bucket {
            count: bucket.count * by,
            ..*bucket
        };
        let ours = self.buckets.iter().map(|bucket| scaled(bucket, kept));
        let theirs = other.buckets.iter().map(|bucket| scaled(bucket, added));
        let buckets = ours
            .chain(theirs)
            .filter(|bucket| bucket.count > 1e-6)
            .collect();
        *self = Self::new(buckets, self.sum * kept + other.sum * added);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A million exponential latencies with a mean of 0.2 s, whose p95 is 0.599 s.
    fn exponential(bounds: &[f64]) -> Histogram {
        let bounds = bounds.iter().copied().chain([f64::INFINITY]);
        Histogram::from_cumulative(bounds.map(|le| (le, 1e6 * (1.0 - (-le / 0.2).exp()))), 2e5)
    }

    #[test]
    fn the_estimate_sees_through_wide_and_clipped_buckets() {
        for bounds in [
            &[0.1, 0.3, 1.2, 5.0][..],
            &[0.1, 0.25],
            &[0.05, 0.25, 60.0],
            &[30.0],
        ] {
            let histogram = exponential(bounds);
            let linear = histogram.percentile(0.95).unwrap().value;
            assert!((linear / 0.599 - 1.0).abs() > 0.5, "{bounds:?}: {linear}");
            let estimate = histogram.estimate(0.95).unwrap();
            assert!(
                (estimate / 0.599 - 1.0).abs() < 0.05,
                "{bounds:?}: {estimate}"
            );
        }
    }

    #[test]
    fn a_clipped_percentile_says_so() {
        let percentile = exponential(&[0.1, 0.25]).percentile(0.95).unwrap();
        assert!(percentile.is_clipped());
        assert_eq!(percentile.value, 0.25);
    }

    #[test]
    fn no_requests_give_no_percentile() {
        let histogram = Histogram::from_cumulative([(1.0, 0.0), (f64::INFINITY, 0.0)], 0.0);
        assert_eq!(histogram.percentile(0.95), None);
    }

    #[test]
    fn a_bad_count_makes_the_histogram_invalid() {
        for count in [f64::NAN, f64::INFINITY, -1.0] {
            assert!(!Histogram::from_cumulative([(1.0, 5.0), (2.0, count)], 1.0).is_valid());
        }
    }
}
