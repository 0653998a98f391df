//! One Apache pod at 70% and at three times its capacity, under an AdmissionPolicy and without.

use anyhow::Result;
use serde::Serialize;
use tailhold_api::AdmissionPolicyStatus;

use crate::{Load, Namespace, Site, Tally};

/// What a pod under a policy did.
#[derive(Clone, Debug, Serialize)]
pub struct Overload {
    /// At 70% of its capacity.
    pub ordinary: Tally,
    /// From the first moment at three times its capacity.
    pub flooded: Tally,
    /// The policy's status at the end.
    pub status: AdmissionPolicyStatus,
}

impl Overload {
    /// Requests a second at 70% of capacity.
    pub const ORDINARY: f64 = 0.7 * Site::CAPACITY;
    /// And at three times capacity.
    pub const FLOOD: f64 = 3.0 * Site::CAPACITY;

    /// Deploys the site with a model of `samples`, and plays each load for `seconds`.
    pub async fn with_policy(namespace: &Namespace, samples: &str, seconds: f64) -> Result<Self> {
        let site = Site::default();
        let (load, ()) = tokio::try_join!(
            Load::deploy(namespace, 1),
            site.deploy_managed(namespace, samples)
        )?;
        load.set_rate(Self::ORDINARY / 2.0).await?;
        namespace
            .apply(&Site::policy(namespace).to_string())
            .await?;
        Site::await_enforced(namespace).await?;
        let ordinary = Tally::measure(&load, Self::ORDINARY, 3.0, seconds).await?;
        let flooded = Tally::measure(&load, Self::FLOOD, 0.0, seconds).await?;
        let status = Site::await_enforced(namespace).await?;
        load.follow(&[]).await?;
        Ok(Self {
            ordinary,
            flooded,
            status,
        })
    }

    /// The same flood on Apache with Debian's settings and no limit.
    pub async fn stock(namespace: &Namespace, seconds: f64) -> Result<Tally> {
        let site = Site::default().stock();
        let (load, ()) = tokio::try_join!(Load::deploy(namespace, 1), site.deploy(namespace))?;
        Tally::measure(&load, Self::ORDINARY, 0.0, 5.0).await?;
        let flooded = Tally::measure(&load, Self::FLOOD, 0.0, seconds).await?;
        load.follow(&[]).await?;
        Ok(flooded)
    }
}
