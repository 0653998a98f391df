//! Latency histograms, and percentiles read from their buckets.

/// The requests whose latency was above `lower` and at most `upper`, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bucket {
    /// Exclusive lower bound.
    pub lower: f64,
    /// Inclusive upper bound; infinite for the top bucket of a classic histogram.
    pub upper: f64,
    /// Requests in this bucket alone.
    pub count: f64,
}

/// Latencies counted in buckets.
#[derive(Clone, Debug, Default, PartialEq)]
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
        let amount = |value: f64| value.is_finite() && value >= 0.0;
        amount(self.sum)
            && self.buckets.iter().all(|bucket| {
                amount(bucket.count) && amount(bucket.lower) && bucket.upper >= bucket.lower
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
}
