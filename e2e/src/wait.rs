//! Waiting for a condition.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep};

/// Asks once a second until `probe` gives a value. An error counts as "not yet", and the last is reported.
pub async fn wait_for<T>(
    what: &str,
    limit: Duration,
    mut probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let deadline = Instant::now() + limit;
    loop {
        let cause = match probe().await {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => anyhow!("the condition did not hold"),
            Err(error) => error,
        };
        if Instant::now() >= deadline {
            return Err(cause.context(format!("waited {limit:?} for {what}")));
        }
        sleep(Duration::from_secs(1)).await;
    }
}
