//! The operator's crashes and memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, LogParams};
use kube::{Api, ResourceExt};
use tailhold_e2e::Namespace;
use tokio::time::{Instant, sleep};

const SAMPLE_PERIOD: Duration = Duration::from_secs(10);
/// A leader's first minute fills its caches and connection pools.
const WARM_UP_SAMPLES: usize = 6;
const MIB: f64 = 1024.0 * 1024.0;
/// The allocator's noise.
const MOST_GROWTH: f64 = MIB;
/// A clean end, an end by a lost lease, and the soak's own SIGKILL.
const EXPECTED_EXITS: [i32; 3] = [0, 1, 137];

pub(crate) struct Health<'a> {
    namespace: &'a Namespace,
    out: &'a Path,
    /// Seconds and resident bytes, for each process while it led.
    memory: RefCell<BTreeMap<String, Vec<(f64, f64)>>>,
}

impl<'a> Health<'a> {
    pub(crate) fn new(namespace: &'a Namespace, out: &'a Path) -> Self {
        Self {
            namespace,
            out,
            memory: RefCell::default(),
        }
    }

    /// Saves the log of each operator process, and fails if one panicked or ran out of memory.
    pub(crate) async fn check_for_crashes(&self) -> Result<()> {
        let pods = Api::<Pod>::namespaced(self.namespace.client(), self.namespace.name());
        let operators = pods
            .list(&ListParams::default().labels("app.kubernetes.io/name=tailhold"))
            .await?;
        ensure!(!operators.items.is_empty(), "the operator has no pod");
        for pod in operators {
            let name = pod.name_any();
            let status = pod
                .status
                .and_then(|status| status.container_statuses?.pop());
            let status = status.with_context(|| format!("{name} has no container"))?;
            let ended = status.last_state.and_then(|state| state.terminated);
            for previous in [false].into_iter().chain(ended.as_ref().map(|_| true)) {
                let log = pods
                    .logs(
                        &name,
                        &LogParams {
                            previous,
                            ..Default::default()
                        },
                    )
                    .await?;
                let life = status.restart_count - i32::from(previous);
                let path = self.out.join(format!("{name}.{life}.log"));
                fs::write(&path, &log)?;
                ensure!(
                    !log.contains("panicked"),
                    "the operator panicked: see {}",
                    path.display()
                );
            }
            if let Some(end) = ended {
                let expected = EXPECTED_EXITS.contains(&end.exit_code)
                    && end.reason.as_deref() != Some("OOMKilled");
                ensure!(
                    expected,
                    "{name} ended with code {}: {:?}",
                    end.exit_code,
                    end.reason
                );
            }
        }
        Ok(())
    }

    /// Runs until it is dropped.
    pub(crate) async fn sample_memory(&self) -> Result<Infallible> {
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
            // Faults take the answer away at times. `judge_memory` fails if too few remain.
            for mut sample in self.namespace.prometheus(&query).await.unwrap_or_default() {
                let container = sample
                    .labels
                    .remove("name")
                    .context("cAdvisor named no container")?;
                let seconds = began.elapsed().as_secs_f64();
                file.serialize((seconds.round(), &container, sample.value))?;
                self.memory
                    .borrow_mut()
                    .entry(container)
                    .or_default()
                    .push((seconds, sample.value));
            }
            file.flush()?;
        }
    }

    /// Judges the process that led longest.
    pub(crate) fn judge_memory(&self) -> Result<String> {
        let memory = self.memory.borrow();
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
