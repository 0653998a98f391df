//! One route's requests, as the proxies in front of it count them.

use std::time::Duration;

use tailhold_core::Metrics;

use crate::{Latency, Problem, Reader, latency, preset::Source};

/// The latest window of a route.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// It has no tiers.
    pub metrics: Metrics,
    /// The pods that its series came from. `None` if they name none.
    pub proxies: Option<u32>,
    /// What is wrong, although there is a window.
    pub warning: Option<Problem>,
}

impl Reader {
    /// Reads one histogram, in the same batches as [`Self::read`].
    pub async fn route(
        &self,
        endpoint: Option<&str>,
        interval: Duration,
        histogram: &Latency,
    ) -> Result<Route, Problem> {
        let store = self.store(endpoint, self.now(), interval)?;
        let source = Source::new(histogram, None)?;
        let mut read = Box::pin(latency::end_to_end(store, &source)).await?;
        Ok(Route {
            proxies: Some(read.rates.pods.len() as u32).filter(|count| *count > 0),
            warning: read.warning.take(),
            metrics: read.into_metrics(),
        })
    }
}
