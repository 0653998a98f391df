//! Which series an endpoint has.

use std::{collections::BTreeMap, time::Duration};

use itertools::Itertools;

use crate::{
    Matcher, Problem, Reader,
    selector::{equal, label_name},
};

impl Reader {
    /// The combinations of the labels `by` among the current series that meet `matchers`.
    /// A metric's name is the label `__name__`.
    pub async fn inventory(
        &self,
        endpoint: Option<&str>,
        matchers: &[Matcher],
        by: &[&str],
    ) -> Result<Vec<BTreeMap<String, String>>, Problem> {
        let store = self.store(endpoint, self.now(), Duration::ZERO)?;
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
            .map(|row| (*row.metric).clone())
            .sorted()
            .collect())
    }
}
