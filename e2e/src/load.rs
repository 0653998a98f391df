//! The load generator's pod, and its own record of latencies.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::shop::{list, workload};
use crate::{Cluster, Namespace, wait_for};

/// A steady rate ends by itself, should the test that set it be killed.
const STEADY_SECONDS: usize = 900;

/// Open-loop Poisson load on a shop's `web`. Times are seconds on the generator's clock.
pub struct Load {
    cluster: Cluster,
    namespace: String,
}

/// What the generator has sent.
#[derive(Clone, Debug, Deserialize)]
pub struct Log {
    /// The time of reading.
    pub now: f64,
    /// In order of sending.
    pub requests: Vec<Request>,
}

/// One request.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Request {
    /// When it was due.
    pub sent: f64,
    /// Seconds from then to its end, or to now while it is pending.
    pub latency: f64,
    /// How it ended.
    pub outcome: Outcome,
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// With a good answer.
    Served,
    /// With 429.
    Refused,
    /// With an error or a broken connection.
    Failed,
    /// With no answer within the timeout.
    TimedOut,
    /// Not yet.
    Pending,
}

impl Load {
    /// When the generator gives a request up.
    pub const TIMEOUT: Duration = Duration::from_secs(10);

    /// Starts a generator that sends nothing until it has a plan.
    pub async fn deploy(namespace: &Namespace, seed: u64) -> Result<Self> {
        let timeout = Self::TIMEOUT.as_secs();
        let arguments = format!("load --calls=web --seed={seed} --timeout={timeout}s");
        let objects = workload("load", arguments.split(' ').map(String::from).collect());
        namespace.apply(&list(objects)).await?;
        namespace.await_rollout("load").await?;
        let load = Self {
            cluster: namespace.cluster().clone(),
            namespace: namespace.name().into(),
        };
        wait_for("the load generator", Duration::from_secs(60), async || {
            load.log(0.0).await.map(Some)
        })
        .await?;
        Ok(load)
    }

    /// Starts a generator at `rate` requests a second.
    pub async fn start(namespace: &Namespace, rate: f64) -> Result<Self> {
        let load = Self::deploy(namespace, 1).await?;
        load.set_rate(rate).await?;
        Ok(load)
    }

    /// Sends `rate` requests a second for the next 15 minutes. Gives the time of the change.
    pub async fn set_rate(&self, rate: f64) -> Result<f64> {
        self.follow(&[rate; STEADY_SECONDS]).await
    }

    /// Follows one rate for each second to come. Gives the time of the start.
    pub async fn follow(&self, rates: &[f64]) -> Result<f64> {
        self.call("/plan", Some(rates.into())).await
    }

    /// The requests sent from `since` on.
    pub async fn log(&self, since: f64) -> Result<Log> {
        self.call(&format!("/requests?since={since}"), None).await
    }

    /// Every request so far.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        Ok(self.log(0.0).await?.requests)
    }

    async fn call<T: serde::de::DeserializeOwned>(
        &self,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        self.cluster
            .call(&self.namespace, "load:8080", path, body)
            .await
    }
}

impl Log {
    /// Seconds for which the 95th percentile must meet a target to hold it.
    pub const HELD_FOR: f64 = 30.0;

    /// Whether the latest window holds the target, and lies wholly after `since`.
    pub fn holds(&self, target: Duration, since: f64) -> bool {
        let target = target.as_secs_f64();
        // A request this old that is still pending has missed the target already.
        let end = self.now - target;
        let start = end - Self::HELD_FOR;
        start >= since
            && self
                .percentile(0.95, start..end)
                .is_some_and(|latency| latency <= target)
    }

    /// The requests that were sent in a window.
    pub fn within(&self, window: Range<f64>) -> impl Iterator<Item = &Request> {
        self.requests
            .iter()
            .filter(move |request| window.contains(&request.sent))
    }

    /// The exact percentile of a window, by nearest rank. A failure counts as a timeout.
    pub fn percentile(&self, quantile: f64, window: Range<f64>) -> Option<f64> {
        let latency = |request: &Request| match request.outcome {
            Outcome::Failed | Outcome::Refused => Load::TIMEOUT.as_secs_f64(),
            _ => request.latency,
        };
        let mut latencies: Vec<_> = self.within(window).map(latency).collect();
        latencies.sort_by(f64::total_cmp);
        // The small term keeps rounding from lifting a whole rank to the next.
        let rank = (quantile * latencies.len() as f64 - 1e-9).ceil() as usize;
        latencies.get(rank.checked_sub(1)?).copied()
    }
}
