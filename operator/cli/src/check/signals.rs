//! Checks Prometheus's side, with the operator's own queries.

use itertools::Itertools;
use tailhold_api::{DelayGuaranteeSpec, Workload, latency_text};
use tailhold_core::{Histogram, Metrics, TierMetrics, Utilization};
use tailhold_metrics::{Cause, Problem, Reader, Request, UtilizationSource};

use super::finding::{Findings, Level};
use crate::phrase::{self, percent, rate};

/// A bound this far below the target proves it met, at the price of a few more replicas.
const NEAR_TARGET: f64 = 0.8;
const SUGGESTIONS: usize = 3;

pub(super) struct Service<'a> {
    pub(super) spec: &'a DelayGuaranteeSpec,
    pub(super) request: &'a Request,
    pub(super) workloads: &'a [Workload],
}

impl Service<'_> {
    /// `own_credentials`: the user has said how to reach Prometheus.
    pub(super) async fn examine(
        &self,
        reader: &Reader,
        own_credentials: bool,
        findings: &mut Findings,
    ) {
        let reading = reader.read(self.request).await;
        let metrics = match reading.metrics {
            Ok(metrics) => metrics,
            Err(problem) => {
                let mut message = self.with_nearest(reader, &problem).await;
                if !own_credentials
                    && matches!(
                        problem.cause,
                        Cause::Unauthorized | Cause::PrometheusUnreachable
                    )
                {
                    message += "; the operator's credentials stay in its pod, so pass any with --prometheus-config";
                }
                return findings.add(Level::Error, "latency", message);
            }
        };
        let (level, message) = traffic(self.spec, &metrics);
        findings.add(level, "latency", message);
        if let Some((level, message)) = buckets(&metrics.latency, self.spec.target.0.as_secs_f64())
        {
            findings.add(level, "buckets", message);
        }
        if self.spec.latency.preset.is_none() && self.spec.latency.outcomes.is_none() {
            let message =
                "fast errors count as good requests; set latency.preset or latency.outcomes";
            findings.add(Level::Warning, "outcomes", message);
        }
        for (index, tier) in metrics.tiers.iter().enumerate() {
            self.tier(index, tier, &metrics, findings);
        }
        for problem in &reading.warnings {
            let level = match problem.cause {
                Cause::ShortHistory | Cause::PartialReply => Level::Warning,
                _ => Level::Error,
            };
            findings.add(level, "metrics", self.with_nearest(reader, problem).await);
        }
    }

    fn tier(&self, index: usize, tier: &TierMetrics, metrics: &Metrics, findings: &mut Findings) {
        let subject = &format!("tier {}", self.spec.tiers[index].name());
        let timing = tier
            .timing
            .filter(|timing| timing.count > 0.0)
            .map(|timing| {
                let load = rate(timing.count / metrics.window.as_secs_f64());
                format!(
                    "{load} with a mean of {}",
                    latency_text(timing.sum / timing.count)
                )
            });
        let utilization = tier.utilization.map(|utilization| match utilization {
            Utilization::Cpu(share) => format!("CPU at {}", percent(share)),
            Utilization::Workers(share) => format!("{} of workers busy", percent(share)),
        });
        if timing.is_some() || utilization.is_some() {
            findings.add(
                Level::Ok,
                subject,
                timing.into_iter().chain(utilization).join(", "),
            );
        }
        let mut warn = |message: &str| findings.add(Level::Warning, subject, message);
        if tier.timing.is_none() && !tier.timing_lost {
            warn("its share of the delay is unknown; give it a latency histogram");
        }
        match (&self.request.tiers[index].utilization, tier.utilization) {
            // A workload that could not be read has its own finding, and nothing is known of its containers.
            _ if self.workloads[index] == Workload::default() => {}
            (UtilizationSource::Cpu(cores), _) if cores.is_empty() => {
                warn(
                    "no container that counts has a CPU request or limit; set one, or utilization.busy and capacity",
                );
            }
            (UtilizationSource::Cpu(_), None) => {
                warn(
                    "Prometheus has no container_cpu_usage_seconds_total for its pods; scrape cAdvisor",
                );
            }
            _ => {}
        }
        let ready = self.workloads[index].ready;
        if let Some(scraped) = tier.scraped.filter(|scraped| *scraped < ready) {
            warn(&format!(
                "only {scraped} of {ready} Ready pods report; unless they just started, check the scrape's targets"
            ));
        }
    }

    /// Adds what does exist to a problem of absent series.
    async fn with_nearest(&self, reader: &Reader, problem: &Problem) -> String {
        let nearest = match &problem.sought {
            Some(sought) => {
                reader
                    .alternatives(self.request.endpoint.as_deref(), sought)
                    .await
            }
            None => Ok(Vec::new()),
        };
        match nearest.unwrap_or_default() {
            nearest if nearest.is_empty() => problem.to_string(),
            nearest => format!(
                "{problem}. Nearest: {}",
                nearest.iter().take(SUGGESTIONS).join(", ")
            ),
        }
    }
}

fn traffic(spec: &DelayGuaranteeSpec, metrics: &Metrics) -> (Level, String) {
    let (seconds, percentile) = (metrics.window.as_secs_f64(), spec.percentile);
    let Some(observed) = metrics.latency.percentile(percentile / 100.0) else {
        return (
            Level::Warning,
            format!("the series are there, but no request was served in the last {seconds}s"),
        );
    };
    let message = format!(
        "p{percentile} is {} at {} served, {} refused and {} failed, over {seconds}s that ended {:.0}s ago",
        phrase::observed(observed),
        rate(observed.samples / seconds),
        rate(metrics.refused / seconds),
        rate(metrics.failed / seconds),
        metrics.age.as_secs_f64()
    );
    // Within the target's own bucket, nothing proves a miss.
    if observed.lower >= spec.target.0.as_secs_f64() {
        return (Level::Warning, format!("{message}; that misses the target"));
    }
    (Level::Ok, message)
}

/// Whether the buckets can tell a met target from a missed one. `None` with none to judge.
fn buckets(histogram: &Histogram, target: f64) -> Option<(Level, String)> {
    let bounds = histogram.buckets().iter().map(|bucket| bucket.upper);
    // A native histogram lists only the buckets in use, so its lack of a top bucket means nothing.
    let classic = bounds.clone().any(f64::is_infinite);
    let below = bounds
        .clone()
        .filter(|bound| *bound <= target)
        .reduce(f64::max);
    let above = bounds
        .filter(|bound| *bound > target)
        .reduce(f64::min)
        .filter(|_| classic)?;
    let text = latency_text(target);
    Some(match below {
        Some(bound) if bound >= NEAR_TARGET * target && above.is_finite() => (
            Level::Ok,
            format!(
                "a bound at {} tells whether the target is met",
                latency_text(bound)
            ),
        ),
        Some(bound) if above.is_infinite() => (
            if bound >= NEAR_TARGET * target {
                Level::Warning
            } else {
                Level::Error
            },
            format!(
                "the highest bound is {}, so overload looks flat; add bounds at {text} and above",
                latency_text(bound)
            ),
        ),
        Some(bound) => (
            Level::Warning,
            format!(
                "there is no bound between {} and {}, which is too coarse; add one at {text}",
                latency_text(bound),
                latency_text(above)
            ),
        ),
        None => (
            Level::Error,
            format!(
                "the lowest bound is {}, above the target; add one at {text}",
                latency_text(above)
            ),
        ),
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;
    use tailhold_api::Container;
    use tailhold_core::Timing;

    use super::*;

    fn spec(target: &str) -> DelayGuaranteeSpec {
        let tiers =
            [json!({"scaleTargetRef": {"name": "web"}, "minReplicas": 1, "maxReplicas": 5})];
        let spec = json!({"target": target, "latency": {"preset": "istio"}, "tiers": tiers});
        serde_json::from_value(spec).unwrap()
    }

    /// Every request took between 100 and 300 ms.
    fn metrics() -> Metrics {
        let counts = [(0.1, 0.0), (0.3, 100.0), (f64::INFINITY, 100.0)];
        Metrics {
            window: Duration::from_secs(15),
            age: Duration::ZERO,
            partial: false,
            latency: Histogram::from_cumulative(counts, 20.0),
            refused: 0.0,
            failed: 0.0,
            tiers: vec![TierMetrics {
                timing: Some(Timing {
                    count: 100.0,
                    sum: 20.0,
                }),
                ..Default::default()
            }],
            dependencies: Vec::new(),
        }
    }

    fn tier_warnings(workload: Workload) -> String {
        let (spec, metrics, workloads) = (&spec("300ms"), metrics(), &[workload]);
        let request = &spec.request("shop", workloads);
        let mut findings = Findings::default();
        Service {
            spec,
            request,
            workloads,
        }
        .tier(0, &metrics.tiers[0], &metrics, &mut findings);
        let warnings = findings.0.into_iter().filter(|f| f.level == Level::Warning);
        warnings.map(|finding| finding.message).join("\n")
    }

    #[test]
    fn a_target_that_the_counts_prove_missed_is_a_warning() {
        let levels = ["100ms", "200ms", "300ms"].map(|target| traffic(&spec(target), &metrics()).0);
        assert_eq!(levels, [Level::Warning, Level::Ok, Level::Ok]);
    }

    #[test]
    fn a_missing_workload_is_not_also_said_to_lack_a_cpu_request() {
        let workload = Workload {
            containers: vec![Container::default()],
            ..Default::default()
        };
        assert!(tier_warnings(workload).contains("CPU request or limit"));
        assert_eq!(tier_warnings(Workload::default()), "");
    }

    #[test]
    fn buckets_are_judged_by_the_bounds_around_the_target() {
        let histogram = [0.1, 0.3, 1.2, f64::INFINITY].map(|bound| (bound, 10.0));
        let histogram = Histogram::from_cumulative(histogram, 1.0);
        for (target, level, advice) in [
            (0.3, Level::Ok, "a bound at 300ms"),
            (0.6, Level::Warning, "add one at 600ms"),
            (0.05, Level::Error, "add one at 50ms"),
            (1.2, Level::Warning, "the highest bound is 1.20s"),
            (2.0, Level::Error, "add bounds at 2.00s and above"),
        ] {
            let (found, message) = buckets(&histogram, target).unwrap();
            assert!(
                found == level && message.contains(advice),
                "{found}: {message}"
            );
        }
    }
}
