//! A first DelayGuarantee, with comments on what was measured and what was guessed.

use std::{collections::BTreeMap, fmt::Write, time::Duration};

use itertools::Itertools;
use serde::Serialize;
use tailhold_api::Span;
use tailhold_metrics::Workload;

use super::survey::{Service, Tier};
use crate::phrase;

/// Room between the present percentile and a suggested target.
const HEADROOM: f64 = 1.25;
const TARGET_WITHOUT_TRAFFIC: f64 = 0.5;

/// Where a tier's replica bounds come from.
#[derive(Clone, Copy)]
pub(super) enum Bounds {
    Autoscaler(i32, i32),
    /// The present replicas.
    Around(i32),
}

pub(super) struct Draft {
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) endpoint: Option<String>,
    pub(super) percentile: f64,
    pub(super) target: Option<Span>,
    pub(super) service: Service,
    pub(super) bounds: BTreeMap<String, Bounds>,
    pub(super) guessed_order: bool,
    pub(super) left_out: Vec<Workload>,
}

impl Draft {
    pub(super) fn yaml(&self) -> anyhow::Result<String> {
        let (target, basis) = self.target();
        let mut yaml = String::from(
            "# Next: tailhold check FILE, tailhold backtest FILE, then kubectl apply -f FILE.\n\
             apiVersion: tailhold.io/v1alpha1\nkind: DelayGuarantee\nmetadata:\n",
        );
        yaml += &field(2, "name", &self.name)?;
        yaml += &field(2, "namespace", &self.namespace)?;
        yaml += "spec:\n  # Recommend only gives advice. Change it to Enforce when you agree with `tailhold status`.\n";
        writeln!(yaml, "  mode: Recommend\n  percentile: {}", self.percentile)?;
        writeln!(yaml, "  # {basis}\n  target: {target}")?;
        if let Some(endpoint) = &self.endpoint {
            yaml += &field(2, "prometheus", endpoint)?;
        }
        yaml += "  # End-to-end latency, measured where requests enter.\n";
        yaml += &field(2, "latency", &self.service.entry.latency)?;
        if self.guessed_order && self.service.tiers.len() > 1 {
            yaml += "  # Each tier calls the next. This order is a guess, from their mean times.\n";
        }
        yaml += "  tiers:\n";
        for (index, tier) in self.service.tiers.iter().enumerate() {
            yaml += &self.tier(index, tier)?;
        }
        if !self.left_out.is_empty() {
            let names = self.left_out.iter().map(|workload| &workload.name);
            writeln!(
                yaml,
                "  # Left out, as no latency histogram was found: {}.",
                names.format(", ")
            )?;
        }
        Ok(yaml)
    }

    fn target(&self) -> (Span, String) {
        let histogram = &self.service.entry.histogram;
        let observed = histogram.percentile(self.percentile / 100.0);
        let now = match observed {
            Some(observed) => format!(
                "p{} is now {}.",
                self.percentile,
                phrase::observed(observed)
            ),
            None => "No requests were seen.".into(),
        };
        if let Some(target) = self.target {
            return (target, now);
        }
        let wanted = observed.map_or(TARGET_WITHOUT_TRAFFIC, |observed| observed.value * HEADROOM);
        // At a bucket's bound, the counts prove whether the target is met.
        let mut bounds = histogram.buckets().iter().map(|bucket| bucket.upper);
        let seconds = bounds
            .find(|bound| *bound >= wanted && bound.is_finite())
            .unwrap_or(wanted);
        let target = Span(Duration::from_millis(
            (seconds * 1e3 - 1e-6).ceil().max(1.0) as u64,
        ));
        (
            target,
            format!("{now} This target is a suggestion: set what your users need."),
        )
    }

    fn tier(&self, index: usize, tier: &Tier) -> anyhow::Result<String> {
        let Workload { kind, name, .. } = &tier.workload;
        let mut yaml = String::from("    - scaleTargetRef:\n");
        if kind != "Deployment" {
            yaml += &field(8, "kind", kind)?;
        }
        yaml += &field(8, "name", name)?;
        let (min, max, basis) = match self.bounds[name] {
            Bounds::Autoscaler(min, max) => (
                min.max(1),
                max,
                "its HorizontalPodAutoscaler's bounds".into(),
            ),
            Bounds::Around(now) => (
                now.clamp(1, 2),
                (4 * now).max(10),
                format!("it now has {now}"),
            ),
        };
        writeln!(
            yaml,
            "      minReplicas: {min}\n      maxReplicas: {max} # {basis}"
        )?;
        let entry = &self.service.entry.latency;
        // A preset with no labels selects each tier's own pods, so later tiers inherit it.
        let implied = |latency| latency == entry && (index == 0 || entry.labels.is_empty());
        match &tier.own {
            Some(own) if !implied(&own.latency) => yaml += &field(6, "latency", &own.latency)?,
            None if index > 0 => yaml += "      # No latency histogram was found for it.\n",
            _ => {}
        }
        Ok(yaml)
    }
}

/// The serializer quotes what needs it, so names and labels stay text.
fn field(indent: usize, name: &str, value: &impl Serialize) -> anyhow::Result<String> {
    let yaml = serde_saphyr::to_string(&BTreeMap::from([(name, value)]))?;
    Ok(yaml
        .lines()
        .map(|line| format!("{:indent$}{line}\n", ""))
        .join(""))
}
