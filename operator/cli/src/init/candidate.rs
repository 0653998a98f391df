//! Tells by their labels which series may be a workload's latency.

use std::collections::BTreeMap;

use itertools::Itertools;
use tailhold_api::{Latency, MatchOperator, Preset};
use tailhold_metrics::Workload;

/// Labels that often name a workload, best first.
pub(super) const WORKLOAD_LABELS: [&str; 4] = ["service", "app", "app_kubernetes_io_name", "job"];

pub(super) type Labels = BTreeMap<String, String>;

pub(super) fn with_preset(preset: Preset, labels: Labels) -> Latency {
    Latency {
        preset: Some(preset),
        labels,
        ..Latency::default()
    }
}

/// The workload's histograms that no preset knows, each selected by a label that is its alone.
pub(super) fn custom(series: &[Labels], workload: &Workload) -> Vec<Latency> {
    let is_own = |labels: &&Labels| labels.get("pod").is_some_and(|pod| workload.owns(pod));
    let names = series
        .iter()
        .filter(is_own)
        .filter_map(|labels| labels.get("__name__"));
    let latency = |name: &String| {
        let of_name = series
            .iter()
            .filter(|labels| labels.get("__name__") == Some(name));
        let (own, others): (Vec<_>, Vec<_>) = of_name.partition(is_own);
        let telling = WORKLOAD_LABELS.into_iter().find_map(|label| {
            let value = own
                .iter()
                .map(|labels| labels.get(label))
                .all_equal_value()
                .ok()??;
            let alone = others.iter().all(|labels| labels.get(label) != Some(value));
            // A job may come to cover other workloads, unless it is named after this one.
            (alone && value.contains(&workload.name)).then(|| (label.to_owned(), value.clone()))
        });
        let by_pod = telling.is_none().then(|| tailhold_api::Matcher {
            label: "pod".into(),
            operator: MatchOperator::Matches,
            value: workload.pod_pattern(),
        });
        Latency {
            histogram: Some(name.trim_end_matches("_count").into()),
            labels: [("namespace".into(), workload.namespace.clone())]
                .into_iter()
                .chain(telling)
                .collect(),
            matchers: by_pod.into_iter().collect(),
            ..Latency::default()
        }
    };
    names.dedup().map(latency).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn web() -> Workload {
        Workload {
            namespace: "shop".into(),
            kind: "Deployment".into(),
            name: "web".into(),
        }
    }

    fn labels(pairs: &[(&str, &str)]) -> Labels {
        pairs
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect()
    }

    #[test]
    fn an_unknown_histogram_is_selected_by_a_label_of_its_own_or_else_by_pod() {
        let series = |label, values: [&str; 2]| {
            let pods = ["web-7d9f8c6b54-x7k2p", "app-7d9f8c6b54-x7k2p"];
            let name = ("__name__", "request_seconds_count");
            [0, 1].map(|index| labels(&[name, ("pod", pods[index]), (label, values[index])]))
        };
        let found = custom(&series("app", ["web", "app"]), &web());
        assert_eq!(found[0].histogram.as_deref(), Some("request_seconds"));
        assert_eq!(
            found[0].labels,
            labels(&[("namespace", "shop"), ("app", "web")])
        );
        let found = custom(&series("job", ["web", "web"]), &web());
        assert_eq!(found[0].labels, labels(&[("namespace", "shop")]));
        assert_eq!(found[0].matchers[0].value, web().pod_pattern());
    }
}
