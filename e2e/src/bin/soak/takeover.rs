//! The leader is lost at peak load, and a standby takes over.

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::Timestamp;
use tailhold_e2e::{Namespace, Shop, wait_for};
use tokio::time::sleep;

use crate::PATIENCE;
use crate::logs::STEPPED;
use crate::operators::Operators;
use crate::replicas::without_shrinking;

const STEP_WITHIN_SECONDS: f64 = 30.0;
/// A new leader scales nothing in for at least this many intervals.
const HELD_INTERVALS: u32 = 3;

/// Gives the seconds from the signal to the standby's first step, and the replicas that were kept.
pub(crate) async fn take_over(
    namespace: &Namespace,
    shop: &Shop,
    operators: &Operators<'_>,
) -> Result<(f64, Vec<u32>)> {
    let leader = operators.leader().await?;
    let killed = operators.kill_for_good(&leader).await?;
    let succession = async {
        let stepping = async || {
            let successor = operators.leader().await?;
            ensure!(successor != leader, "{leader} still holds the Lease");
            let log = operators.log(&successor).await?;
            Ok(log.contains(STEPPED).then_some((successor, log)))
        };
        let (successor, log) = wait_for("a standby to step", PATIENCE, stepping).await?;
        let term = operators.logs.keep(&successor, &log)?;
        let first = term.context("the standby's step has no time")?.first;
        let passed = Timestamp::now().duration_since(first).unsigned_abs();
        // Halfway between two steps, so that the one that may scale in is not watched.
        let held = shop.interval * HELD_INTERVALS - shop.interval / 2;
        sleep(held.saturating_sub(passed)).await;
        Ok(first.duration_since(killed).as_secs_f64())
    };
    let (seconds, replicas) = without_shrinking(namespace, shop, succession).await?;
    ensure!(
        seconds <= STEP_WITHIN_SECONDS,
        "the standby's first step came {seconds:.1} s after the kill"
    );
    Ok((seconds, replicas))
}
