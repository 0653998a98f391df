//! An open-loop load generator: it sends on a seeded schedule, however slow the answers are.
//!
//! `POST /plan` takes a rate for each second to come, replaces the plan before it, and answers with
//! its start. Load ends when the plan does. `GET /requests?since=T` lists what was sent from `T` on.
//! Times are seconds since the generator started.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use humantime::parse_duration;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rand_pcg::Pcg64Mcg;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::{Caller, listen};

const HIGHEST_RATE: f64 = 2000.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Service of the first tier.
    #[arg(long)]
    calls: String,
    /// Equal seeds and plans give equal times of arrival.
    #[arg(long)]
    seed: u64,
    /// When a request is given up.
    #[arg(long, value_parser = parse_duration)]
    timeout: Duration,
}

struct Generator {
    args: Args,
    caller: Caller,
    epoch: Instant,
    sender: Mutex<Option<JoinHandle<()>>>,
    requests: Mutex<Vec<Request>>,
}

struct Request {
    /// When it was due. Latency counts from here, so a late generator hides no delay.
    sent: Instant,
    end: Option<(Instant, &'static str)>,
}

pub(crate) async fn serve(args: Args) -> Result<()> {
    let generator = Arc::new(Generator {
        caller: Caller::new(&args.calls).await?,
        epoch: Instant::now(),
        sender: Mutex::default(),
        requests: Mutex::default(),
        args,
    });
    let routes = Router::new()
        .route("/plan", post(plan))
        .route("/requests", get(requests));
    Ok(axum::serve(listen().await?, routes.with_state(generator)).await?)
}

/// Poisson arrivals, in seconds from the plan's start.
fn arrivals(rates: Vec<f64>, seed: u64) -> impl Iterator<Item = f64> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    rates
        .into_iter()
        .zip(0_u32..)
        .flat_map(move |(rate, second)| {
            let gaps = std::iter::repeat_with(|| random.sample::<f64, _>(Exp1) / rate);
            let offsets = gaps.scan(0.0, |offset, gap| {
                *offset += gap;
                (0.0..1.0).contains(offset).then_some(*offset)
            });
            offsets
                .map(|offset| f64::from(second) + offset)
                .collect::<Vec<_>>()
        })
}

async fn plan(
    State(generator): State<Arc<Generator>>,
    Json(rates): Json<Vec<f64>>,
) -> Result<Json<f64>, (StatusCode, String)> {
    if let Some(rate) = rates
        .iter()
        .find(|rate| !(0.0..=HIGHEST_RATE).contains(*rate))
    {
        let message = format!("a rate must be from 0 to {HIGHEST_RATE}, not {rate}");
        return Err((StatusCode::BAD_REQUEST, message));
    }
    let start = Instant::now();
    let sender = tokio::spawn(generator.clone().follow(rates, start));
    if let Some(previous) = generator.sender.lock().await.replace(sender) {
        previous.abort();
    }
    Ok(Json(generator.seconds(start)))
}

impl Generator {
    fn seconds(&self, time: Instant) -> f64 {
        (time - self.epoch).as_secs_f64()
    }

    async fn follow(self: Arc<Self>, rates: Vec<f64>, start: Instant) {
        for arrival in arrivals(rates, self.args.seed) {
            let sent = start + Duration::from_secs_f64(arrival);
            sleep_until(sent).await;
            let mut requests = self.requests.lock().await;
            tokio::spawn(self.clone().send(requests.len(), sent));
            requests.push(Request { sent, end: None });
        }
    }

    async fn send(self: Arc<Self>, index: usize, sent: Instant) {
        let outcome = match timeout_at(sent + self.args.timeout, self.caller.call()).await {
            Ok(Ok(())) => "served",
            Ok(Err(error)) if error.status() == Some(StatusCode::TOO_MANY_REQUESTS) => "refused",
            Ok(Err(error)) => {
                eprintln!("{:#}", anyhow::Error::from(error));
                "failed"
            }
            Err(_) => "timedOut",
        };
        let end = Some((Instant::now(), outcome));
        self.requests.lock().await[index].end = end;
    }
}

#[derive(Deserialize)]
struct Range {
    since: f64,
}

async fn requests(
    State(generator): State<Arc<Generator>>,
    Query(range): Query<Range>,
) -> Json<Value> {
    let requests = generator.requests.lock().await;
    let now = Instant::now();
    let first = requests.partition_point(|request| generator.seconds(request.sent) < range.since);
    let rows = requests[first..].iter().map(|request| {
        let (end, outcome) = request.end.unwrap_or((now, "pending"));
        json!([
            generator.seconds(request.sent),
            (end - request.sent).as_secs_f64(),
            outcome
        ])
    });
    Json(json!({"now": generator.seconds(now), "requests": rows.collect::<Value>()}))
}

#[cfg(test)]
mod tests {
    use super::arrivals;

    #[test]
    fn a_seed_fixes_the_arrivals() {
        let times = |seed| arrivals(vec![20.0; 5], seed).collect::<Vec<_>>();
        assert_eq!(times(1), times(1));
        assert_ne!(times(1), times(2));
    }

    #[test]
    fn arrivals_are_poisson_at_the_planned_rate() {
        let rates = [vec![0.0; 10], vec![40.0; 1000]].concat();
        let times: Vec<_> = arrivals(rates, 1).collect();
        assert!(times.is_sorted());
        assert!(times.iter().all(|time| (10.0..1010.0).contains(time)));
        assert!(times.len().abs_diff(40_000) < 600, "{}", times.len());
        // An exponential gap exceeds its mean with probability 1/e.
        let long = times
            .windows(2)
            .filter(|pair| pair[1] - pair[0] > 1.0 / 40.0)
            .count();
        assert!((long as f64 / times.len() as f64 - (-1.0_f64).exp()).abs() < 0.01);
    }
}
