//! Which series an endpoint has.

use std::{collections::BTreeMap, time::Duration};

use itertools::Itertools;

use crate::{
    MatchOperator, Matcher, Problem, Reader, Sought,
    selector::{equal, label_name, literal},
    store::Store,
};

impl Reader {
    /// What exists in the place of series that do not, nearest first: the label values that the
    /// metric has, or the names of other metrics if it is unknown.
    pub async fn alternatives(
        &self,
        endpoint: Option<&str>,
        sought: &Sought,
    ) -> Result<Vec<String>, Problem> {
        let store = self.store(endpoint, sought.at, Duration::ZERO)?;
        let sought = &sought.selector;
        let named = |pattern: String| Matcher::new("__name__", MatchOperator::Matches, pattern);
        let pod = sought.pods.as_ref().map(|pods| ("pod", &pods.stem));
        let wanted = sought
            .labels
            .iter()
            .map(|(name, value)| (name.as_str(), value))
            .chain(pod)
            .collect_vec();
        let by = wanted.iter().map(|(name, _)| *name).collect_vec();
        let metric = [named(format!("{}(_count)?", literal(&sought.metric)))];
        let same_metric = inventory(store, &metric, &by).await?;
        if !same_metric.is_empty() {
            let show = |pairs: Vec<Matcher>| format!("{{{}}}", pairs.iter().format(","));
            let found = same_metric
                .iter()
                .map(|labels| show(labels.iter().map(|(n, v)| equal(n, v)).collect()));
            return Ok(nearest(
                &show(wanted.iter().map(|(n, v)| equal(n, v)).collect()),
                found,
            ));
        }
        let histograms = [named(".+_bucket".into()), equal("le", "+Inf")];
        let mut series = inventory(store, &histograms, &["__name__"]).await?;
        if let Some(namespace) = sought.labels.get("namespace") {
            let neighbours = [equal("namespace", namespace)];
            series.extend(inventory(store, &neighbours, &["__name__"]).await?);
        }
        let names = series.iter().flat_map(BTreeMap::values).map(|name| {
            let stem = ["_bucket", "_count", "_sum"]
                .iter()
                .find_map(|end| name.strip_suffix(end));
            stem.unwrap_or(name).to_owned()
        });
        Ok(nearest(&sought.metric, names))
    }

    /// The combinations of the labels `by` among the current series that meet `matchers`.
    /// A metric's name is the label `__name__`.
    pub async fn inventory(
        &self,
        endpoint: Option<&str>,
        matchers: &[Matcher],
        by: &[&str],
    ) -> Result<Vec<BTreeMap<String, String>>, Problem> {
        inventory(
            self.store(endpoint, self.now(), Duration::ZERO)?,
            matchers,
            by,
        )
        .await
    }
}

async fn inventory(
    store: Store<'_>,
    matchers: &[Matcher],
    by: &[&str],
) -> Result<Vec<BTreeMap<String, String>>, Problem> {
    let endpoint = &store.batcher.endpoint;
    let own = endpoint.config.match_labels.iter();
    let own = own.map(|(name, value)| equal(name, value));
    let query = format!(
        "count by({})({{{}}})",
        by.iter().map(|label| label_name(label)).join(","),
        matchers.iter().cloned().chain(own).join(",")
    );
    let rows = endpoint.instant(&query, store.at).await?.data.result;
    Ok(rows
        .iter()
        .map(|row| {
            row.labels()
                .map(|(name, value)| (name.into(), value.into()))
                .collect()
        })
        .sorted()
        .collect())
}

fn nearest(wanted: &str, candidates: impl Iterator<Item = String>) -> Vec<String> {
    let candidates = candidates.unique();
    candidates
        .sorted_by_cached_key(|candidate| strsim::levenshtein(wanted, candidate))
        .collect()
}
