//! Watches that no tier shrinks.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use tailhold_e2e::{Namespace, Shop};
use tokio::time::sleep;

/// Far below the control period, so that no step's count is missed.
const SAMPLE_PERIOD: Duration = Duration::from_millis(500);

/// Fails if a tier shrinks before `work` ends. Gives its result, and the tiers' replicas then.
pub(crate) async fn without_shrinking<T>(
    namespace: &Namespace,
    shop: &Shop,
    work: impl Future<Output = Result<T>>,
) -> Result<(T, Vec<u32>)> {
    let mut counts = vec![0; shop.tiers.len()];
    let watch = async {
        loop {
            sample(namespace, shop, &mut counts).await?;
            sleep(SAMPLE_PERIOD).await;
        }
    };
    let done = tokio::select! {
        done = work => done?,
        Err::<Infallible, anyhow::Error>(shrunk) = watch => return Err(shrunk),
    };
    sample(namespace, shop, &mut counts).await?;
    Ok((done, counts))
}

async fn sample(namespace: &Namespace, shop: &Shop, counts: &mut [u32]) -> Result<()> {
    for (tier, last) in shop.tiers.iter().zip(counts) {
        let (name, replicas) = (&tier.name, namespace.replicas(&tier.name).await?);
        ensure!(replicas >= *last, "{name} shrank from {last} to {replicas}");
        *last = replicas;
    }
    Ok(())
}
