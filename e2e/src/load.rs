//! The load generator's pod.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::{Cluster, Log, Namespace, Request, list, wait_for, workload};

/// A steady rate ends by itself, should the test that set it be killed.
const STEADY_SECONDS: usize = 900;

/// Open-loop Poisson load on a shop's `web`. Times are seconds on the generator's clock.
pub struct Load {
    cluster: Cluster,
    namespace: String,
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
