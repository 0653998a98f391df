//! One replica leads at a time, and the next carries on from what it learned.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;
use tailhold_api::ConditionType::Ready;
use tailhold_e2e::{Load, Namespace, Shop, wait_for};

use super::stage::{PATIENCE, Stage, assert_names};

async fn leader_other_than(stage: &Stage, former: &str) -> Result<String> {
    let probe = async || {
        Ok(Some(stage.leader().await?).filter(|leader| !leader.is_empty() && leader != former))
    };
    wait_for("a new leader", PATIENCE, probe).await
}

#[tokio::test]
async fn a_new_leader_has_the_learned_state_and_waits_before_it_scales_in() -> Result<()> {
    let stage = Stage(Namespace::create("failover").await?);
    let mut shop = Shop::single();
    shop.tiers[0].replicas = 2;
    tokio::try_join!(
        shop.deploy(&stage),
        stage.install_operator(&["replicaCount=2"])
    )?;
    let _load = Load::start(&stage, 20.0).await?;
    stage.put(&[shop.guarantee(&stage)]).await?;
    stage.condition("shop", Ready, "True Enforcing").await?;
    let first = stage.leader().await?;
    let pods = stage.run("get pods --selector=app.kubernetes.io/name=tailhold --output=jsonpath={.items[*].metadata.name}").await?;
    let standby = pods
        .split(' ')
        .find(|pod| *pod != first)
        .context("no standby")?;
    assert_eq!(stage.metric_of(standby, "tailhold_steps_total").await?, 0.0);

    // On SIGTERM the leader saves its state and hands over.
    stage.run(&format!("delete pod {first}")).await?;
    let second = leader_other_than(&stage, &first).await?;
    let stepped =
        async || Ok((stage.metric_of(&second, "tailhold_steps_total").await? > 0.0).then_some(()));
    wait_for("the new leader's step", PATIENCE, stepped).await?;
    assert_names(
        &stage.run(&format!("logs {second}")).await?,
        &["restored the learned state"],
    );

    // A holder that never renews is what the others see of a leader that was killed.
    let taken = Instant::now();
    let lease = stage.run("get lease --output=name").await?;
    stage
        .run(&format!(
            "patch {} --type=merge --patch={{\"spec\":{{\"holderIdentity\":\"killed\"}}}}",
            lease.trim()
        ))
        .await?;
    let exit = "{.status.containerStatuses[0].lastState.terminated.message}";
    let last_words = async || {
        Ok(Some(
            stage
                .run(&format!("get pod {second} --output=jsonpath={exit}"))
                .await?,
        )
        .filter(|words| !words.is_empty()))
    };
    assert_names(
        &wait_for("the deposed leader to exit", PATIENCE, last_words).await?,
        &["lost the lease"],
    );
    stage.run("scale deployment web --replicas=6").await?;
    leader_other_than(&stage, "killed").await?;
    assert!(
        taken.elapsed() >= Duration::from_secs(15),
        "the lease was taken before it ran out"
    );

    let acquired: Timestamp = stage
        .run("get lease --output=jsonpath={.items[0].spec.acquireTime}")
        .await?
        .parse()?;
    let shrunk = |status: &tailhold_api::DelayGuaranteeStatus| {
        status
            .history
            .iter()
            .rfind(|c| c.from == 6 && c.to < 6)
            .cloned()
    };
    let status = stage
        .status_where("shop", "a scale-in", |status| shrunk(status).is_some())
        .await?;
    let waited = shrunk(&status).context("no scale-in")?.time.0.as_second() - acquired.as_second();
    assert!(
        waited >= 3 * shop.interval.as_secs() as i64,
        "scaled in {waited} s after taking over"
    );
    Ok(())
}
