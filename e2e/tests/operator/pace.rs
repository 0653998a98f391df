//! When the operator steps and writes.

use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tailhold_api::ConditionType::{Ready, TargetMet};
use tailhold_e2e::wait_for;

use super::stage::{PATIENCE, Stage, inert, tier};

/// The guarantee `shop` at work on one pod of `web`.
async fn enforcing(name: &str) -> Result<Stage> {
    let stage = Stage::set(name, &[]).await?;
    stage
        .put(&[
            inert("web", 1),
            stage.guarantee("shop", json!({"tiers": [tier("web", 1)]})),
        ])
        .await?;
    stage.condition("shop", Ready, "True Enforcing").await?;
    Ok(stage)
}

#[tokio::test]
async fn edits_add_no_steps_and_a_steady_service_writes_once_a_minute() -> Result<()> {
    let stage = enforcing("pace").await?;
    let (leader, steps) = (stage.leader().await?, stage.steps_series("shop"));
    let count = async |series| stage.metric_of(&leader, series).await;

    stage.edit("shop", json!({"interval": "4s"})).await?;
    stage.condition("shop", Ready, "True Enforcing").await?;
    let (since, before) = (Instant::now(), count(&steps).await?);
    for edit in 0..20 {
        stage
            .edit("shop", json!({"violationBudget": format!("{}%", edit + 2)}))
            .await?;
    }
    stage.condition("shop", TargetMet, "True TargetMet").await?;
    let made = count(&steps).await? - before;
    // One step may have been under way at the start.
    assert!(
        made <= (since.elapsed().as_secs_f64() / 4.0).ceil() + 1.0,
        "{made} steps in {:?}",
        since.elapsed()
    );

    stage.leaves_alone("shop", "web", 1).await?;
    let (since, before) = (Instant::now(), count("tailhold_api_writes_total").await?);
    let wrote = async || {
        Ok(Some(count("tailhold_api_writes_total").await? - before).filter(|writes| *writes > 0.0))
    };
    let writes = wait_for("the minute's write", PATIENCE, wrote).await?;
    assert!(
        writes == 1.0 && since.elapsed() > Duration::from_secs(30),
        "{writes} writes in {:?}",
        since.elapsed()
    );
    Ok(())
}

#[tokio::test]
async fn a_schedule_raises_the_floor_in_its_time_zone_and_lets_it_sink() -> Result<()> {
    let stage = enforcing("schedule").await?;

    let start = Timestamp::now() + Duration::from_secs(5);
    let local =
        |time: Timestamp| anyhow::Ok(time.in_tz("Asia/Kathmandu")?.strftime("%T").to_string());
    let (from, until) = (local(start)?, local(start + Duration::from_secs(15))?);
    let bounds = json!([{"name": "web", "minReplicas": 3, "maxReplicas": 9}]);
    let schedule = json!({"timeZone": "Asia/Kathmandu", "start": from, "end": until, "release": "20s", "tiers": bounds});
    let mut capped = tier("web", 1);
    capped["maxReplicas"] = 1.into();
    stage
        .edit("shop", json!({"tiers": [capped], "schedules": [schedule]}))
        .await?;

    let back = |status: &tailhold_api::DelayGuaranteeStatus| {
        status.history.first().is_some_and(|change| change.to == 1)
    };
    let history = stage
        .status_where("shop", "the release", back)
        .await?
        .history;
    assert_eq!(
        history
            .iter()
            .rev()
            .map(|change| change.to)
            .collect::<Vec<_>>(),
        [3, 2, 1]
    );
    assert!(history[2].time.0.as_second() >= start.as_second());
    Ok(())
}
