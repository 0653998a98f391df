//! What goes wrong in a soak.

use std::time::Duration;

use anyhow::{Context, Result};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;
use tailhold_e2e::{Namespace, Shop, wait_for};
use tokio::time::sleep;

use crate::PATIENCE;
use crate::operators::Operators;
use crate::replicas::without_shrinking;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    KillLeader,
    KillApiServer,
    LosePrometheus,
    KillPod,
    Rollout,
}

impl Fault {
    pub(crate) const ALL: [Self; 5] = [
        Self::KillLeader,
        Self::KillApiServer,
        Self::LosePrometheus,
        Self::KillPod,
        Self::Rollout,
    ];

    /// Without the API server, the leader loses its lease.
    pub(crate) fn may_end_operator(self) -> bool {
        matches!(self, Self::KillLeader | Self::KillApiServer)
    }

    /// Returns when the cause is gone, and says what was done.
    pub(crate) async fn inject(
        self,
        namespace: &Namespace,
        shop: &Shop,
        operators: &Operators<'_>,
        random: &mut Pcg64Mcg,
    ) -> Result<String> {
        let cluster = namespace.cluster();
        let tier = &shop
            .tiers
            .choose(random)
            .context("the shop has no tier")?
            .name;
        match self {
            Self::KillLeader => {
                operators.kill(&operators.leader().await?).await?;
                Ok("killed the leading operator".into())
            }
            Self::KillApiServer => {
                cluster.manage(&["kill-api-server"]).await?;
                let ready = async || namespace.kubectl(&["get", "--raw=/readyz"]).await.map(Some);
                wait_for("the API server", PATIENCE, ready).await?;
                Ok("killed the API server".into())
            }
            Self::LosePrometheus => {
                lose_prometheus(namespace, shop, random.random_range(30..=90)).await
            }
            Self::KillPod => {
                let selector = format!("--selector=app={tier}");
                let ready = "--output=jsonpath={.items[?(@.status.containerStatuses[0].ready==true)].metadata.name}";
                // A pod that is being removed may end before the signal comes.
                wait_for("a pod to kill", PATIENCE, async || {
                    let pods = namespace
                        .kubectl(&["get", "pods", &selector, ready])
                        .await?;
                    let pod = pods.split_whitespace().next().context("no pod is Ready")?;
                    cluster
                        .manage(&["kill", namespace.name(), pod])
                        .await
                        .map(Some)
                })
                .await?;
                Ok(format!("killed a pod of {tier}"))
            }
            Self::Rollout => {
                namespace
                    .kubectl(&["rollout", "restart", "deployment", tier])
                    .await?;
                namespace.await_rollout(tier).await?;
                Ok(format!("rolled out {tier}"))
            }
        }
    }
}

/// Takes Prometheus and its history away, and fails if a tier shrinks meanwhile.
async fn lose_prometheus(namespace: &Namespace, shop: &Shop, seconds: u32) -> Result<String> {
    let monitoring = async |arguments: &str| {
        let arguments: Vec<_> = ["--namespace=monitoring"]
            .into_iter()
            .chain(arguments.split(' '))
            .collect();
        namespace.cluster().run("kubectl", &arguments, "").await
    };
    monitoring("scale deployment/prometheus --replicas=0").await?;
    let gone = async || {
        Ok(monitoring("get pods --output=name")
            .await?
            .is_empty()
            .then_some(()))
    };
    wait_for("Prometheus to end", PATIENCE, gone).await?;
    // A step that has its data already may still act on it.
    sleep(shop.interval).await;
    let outage = async {
        sleep(Duration::from_secs(seconds.into())).await;
        Ok(())
    };
    let ((), replicas) = without_shrinking(namespace, shop, outage).await?;
    monitoring("scale deployment/prometheus --replicas=1").await?;
    monitoring("rollout status --timeout=3m deployment/prometheus").await?;
    Ok(format!(
        "lost Prometheus for {seconds} s at replicas {replicas:?}"
    ))
}
