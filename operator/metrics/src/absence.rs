//! Says why a selector matches nothing.

use futures::future::join_all;
use itertools::Itertools;

use crate::{
    Cause, Problem, Sought,
    question::{Part, Question},
    selector::Selector,
    store::Store,
};

/// Labels that a scrape attaches. An application's own label of such a name gets `exported_`.
const TARGET_LABELS: [&str; 4] = ["namespace", "service", "job", "pod"];

/// `suffixes` name the series that would show the metric to be there.
pub(crate) async fn explain(store: Store<'_>, selector: &Selector, suffixes: &[&str]) -> Problem {
    let exists = async |selector: &Selector| {
        let probes = suffixes.iter().map(async |suffix| {
            let series = selector.with_suffix(suffix);
            let latest = store.ask(&series, Question::Latest).await;
            latest.is_ok_and(|latest| latest.max(Part::Newest).is_some())
        });
        join_all(probes).await.contains(&true)
    };
    let seen = |suffix: &&str| store.has_seen(&selector.with_suffix(suffix));
    let advice = if store.archive.is_some() {
        // Nobody reads advice on a gap in the past, and finding it takes queries over every service.
        "there were none at the time".into()
    } else if suffixes.iter().any(seen) {
        "they were there before, so check that the pods run and are scraped".into()
    } else if !exists(&Selector::default().with_metric(selector.metric.clone())).await {
        "the metric is unknown, so check its name and that the pods are scraped".into()
    } else {
        let clashing = TARGET_LABELS.into_iter();
        let clashing = clashing.filter(|label| selector.labels.contains_key(*label));
        let trials = clashing
            .powerset()
            .skip(1)
            .map(async |labels| exists(&exported(selector, &labels)).await.then_some(labels));
        match join_all(trials).await.into_iter().flatten().next() {
            Some(labels) => format!(
                "the scrape renamed a label, so select by {}",
                labels.iter().map(|l| format!("exported_{l}")).join(" and ")
            ),
            None => "the metric exists with other labels, so check those".into(),
        }
    };
    let message = format!("no series match {selector}: {advice}");
    Problem {
        sought: Some(Sought {
            selector: Box::new(selector.clone()),
            at: store.at,
        }),
        ..Problem::new(Cause::NoSeries, message)
    }
}

fn exported(selector: &Selector, labels: &[&str]) -> Selector {
    let mut renamed = selector.clone();
    for label in labels {
        let value = renamed.labels.remove(*label).unwrap_or_default();
        renamed.labels.insert(format!("exported_{label}"), value);
    }
    renamed
}
