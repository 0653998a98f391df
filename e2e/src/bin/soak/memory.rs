//! The operator's memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tailhold_e2e::Namespace;
use tokio::time::{Instant, sleep};

const SAMPLE_PERIOD: Duration = Duration::from_secs(10);
/// A leader's first minute fills its caches and connection pools.
const WARM_UP_SAMPLES: usize = 6;
const MIB: f64 = 1024.0 * 1024.0;
/// The allocator's noise.
const MOST_GROWTH: f64 = MIB;

pub(crate) struct Memory<'a> {
    namespace: &'a Namespace,
    out: &'a Path,
    /// Seconds and resident bytes, for each process while it led.
    samples: RefCell<BTreeMap<String, Vec<(f64, f64)>>>,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(namespace: &'a Namespace, out: &'a Path) -> Self {
        Self {
            namespace,
            out,
            samples: RefCell::default(),
        }
    }

    /// Runs until it is dropped.
    pub(crate) async fn sample(&self) -> Result<Infallible> {
        let mut file = csv::Writer::from_path(self.out.join("memory.csv"))?;
        file.write_record(["seconds", "container", "resident_bytes"])?;
        // cAdvisor's series outlive their container, hence the test of age.
        let own = format!("{{namespace={:?},container!=''}}", self.namespace.name());
        let query = format!(
            "container_memory_rss{own} and (time() - timestamp(container_memory_rss{own}) < 25) \
             and on (pod) tailhold_leader == 1"
        );
        let began = Instant::now();
        loop {
            sleep(SAMPLE_PERIOD).await;
            // Faults take the answer away at times. `judge` fails if too few remain.
            for mut sample in self.namespace.prometheus(&query).await.unwrap_or_default() {
                let container = sample
                    .labels
                    .remove("name")
                    .context("cAdvisor named no container")?;
                let seconds = began.elapsed().as_secs_f64();
                file.serialize((seconds.round(), &container, sample.value))?;
                self.samples
                    .borrow_mut()
                    .entry(container)
                    .or_default()
                    .push((seconds, sample.value));
            }
            file.flush()?;
        }
    }

    /// Judges the process that led longest.
    pub(crate) fn judge(&self) -> Result<String> {
        let memory = self.samples.borrow();
        judge(
            memory
                .values()
                .max_by_key(|samples| samples.len())
                .map_or(&[], Vec::as_slice),
        )
    }
}

/// Compares the medians of the first and the last quarter.
fn judge(samples: &[(f64, f64)]) -> Result<String> {
    let samples = samples.get(WARM_UP_SAMPLES..).unwrap_or_default();
    let quarter = samples.len() / 4;
    ensure!(
        quarter >= 2,
        "no operator led long enough to judge its memory"
    );
    let median = |samples: &[(f64, f64)]| {
        let mut bytes: Vec<_> = samples.iter().map(|(_, bytes)| *bytes).collect();
        bytes.sort_by(f64::total_cmp);
        bytes[bytes.len() / 2]
    };
    let (first, last) = (
        median(&samples[..quarter]),
        median(&samples[samples.len() - quarter..]),
    );
    let minutes = (samples[samples.len() - 1].0 - samples[0].0) / 60.0;
    let change = format!(
        "the leader's memory went from {:.1} to {:.1} MiB in {minutes:.0} minutes",
        first / MIB,
        last / MIB
    );
    ensure!(last - first <= MOST_GROWTH, change);
    Ok(change)
}

#[cfg(test)]
mod tests {
    use super::{MIB, judge};

    fn samples(count: u32, mebibytes: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
        (0..count)
            .map(f64::from)
            .map(|index| (10.0 * index, MIB * mebibytes(index)))
            .collect()
    }

    #[test]
    fn a_leak_fails_and_a_warm_up_does_not() {
        assert!(judge(&samples(100, |index| 8.0 + 0.02 * index)).is_err());
        assert!(judge(&samples(100, |index| 4.0 + index.min(4.0))).is_ok());
    }

    #[test]
    fn too_few_samples_fail() {
        assert!(judge(&samples(10, |_| 8.0)).is_err());
    }
}
