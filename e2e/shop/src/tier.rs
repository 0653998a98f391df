//! One tier: a request waits for a worker, takes a drawn time, and then calls the next tier.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::routing::get;
use cpu_time::ThreadTime;
use humantime::parse_duration;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::{Family, MetricConstructor};
use prometheus_client::metrics::{counter::ConstCounter, gauge::ConstGauge, histogram::Histogram};
use prometheus_client::registry::Registry;
use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use rand_pcg::Pcg64Mcg;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::pool::Pool;
use crate::{Caller, listen};

/// Connections still arrive after SIGTERM, until kube-proxy has dropped the pod.
const DRAIN: Duration = Duration::from_secs(5);
/// What OpenTelemetry advises for `http.server.request.duration`, in seconds.
const BUCKETS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0,
];
/// nginx's code for a client that gave up.
const ABANDONED: u16 = 499;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The mean time for which a request holds a worker.
    #[arg(long, value_parser = parse_duration)]
    service_time: Duration,
    /// The standard deviation of that time over its mean. It is lognormal.
    #[arg(long)]
    cv: f64,
    /// Requests that are served at once.
    #[arg(long)]
    workers: u16,
    /// The time until the port opens.
    #[arg(long, value_parser = parse_duration)]
    startup: Duration,
    /// Spend the service time on the CPU, not asleep.
    #[arg(long)]
    burn: bool,
    /// The Service of the next tier.
    #[arg(long)]
    calls: Option<String>,
}

struct Tier {
    args: Args,
    pool: Pool,
    service_times: LogNormal<f64>,
    random: Mutex<Pcg64Mcg>,
    callee: Option<Caller>,
    durations: Family<Labels, Histogram, Buckets>,
}

type Labels = [(&'static str, String); 2];

#[derive(Clone)]
struct Buckets;

impl MetricConstructor<Histogram> for Buckets {
    fn new_metric(&self) -> Histogram {
        Histogram::new(BUCKETS)
    }
}

fn labels(status: u16) -> Labels {
    [
        ("http_route", "/".into()),
        ("http_response_status_code", status.to_string()),
    ]
}

/// Records on drop, since a handler is dropped when its client hangs up.
struct Timer<'a> {
    tier: &'a Tier,
    start: Instant,
    status: u16,
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let histogram = self.tier.durations.get_or_create(&labels(self.status));
        histogram.observe(self.start.elapsed().as_secs_f64());
    }
}

pub(crate) async fn serve(
    args: Args,
    terminated: impl Future<Output = ()> + Send + 'static,
) -> Result<()> {
    sleep(args.startup).await;
    let tier = Tier {
        pool: Pool::new(args.workers),
        service_times: LogNormal::from_mean_cv(args.service_time.as_secs_f64(), args.cv)?,
        random: Mutex::new(Pcg64Mcg::seed_from_u64(RandomState::new().hash_one(()))),
        callee: match &args.calls {
            Some(service) => Some(Caller::new(service).await?),
            None => None,
        },
        durations: Family::new_with_constructor(Buckets),
        args,
    };
    // Prometheus cannot see the increase that brings a series into being.
    for status in [200, ABANDONED, 502] {
        drop(tier.durations.get_or_create(&labels(status)));
    }
    let routes = Router::new()
        .fallback(answer)
        .route("/metrics", get(metrics));
    // A bare router would be rebuilt for each connection.
    let service = routes.with_state(Arc::new(tier)).into_make_service();
    let server = axum::serve(listen().await?, service);
    let drained = async {
        terminated.await;
        sleep(DRAIN).await;
    };
    Ok(server.with_graceful_shutdown(drained).await?)
}

async fn answer(State(tier): State<Arc<Tier>>) -> StatusCode {
    let mut timer = Timer {
        tier: &tier,
        start: Instant::now(),
        status: ABANDONED,
    };
    let status = match tier.work().await {
        Ok(()) => StatusCode::OK,
        Err(error) => {
            eprintln!("{error:#}");
            StatusCode::BAD_GATEWAY
        }
    };
    timer.status = status.as_u16();
    status
}

impl Tier {
    async fn work(&self) -> Result<()> {
        let seconds = self.service_times.sample(&mut *self.random.lock().await);
        let time = Duration::try_from_secs_f64(seconds)?;
        let worker = self.pool.worker().await?;
        if self.args.burn {
            tokio::task::spawn_blocking(move || burn(time)).await?;
        } else {
            sleep(time).await;
        }
        drop(worker);
        if let Some(callee) = &self.callee {
            callee.call().await?;
        }
        Ok(())
    }
}

/// Counts CPU time, so that a throttled pod takes longer.
fn burn(time: Duration) {
    let start = ThreadTime::now();
    while start.elapsed() < time {}
}

async fn metrics(State(tier): State<Arc<Tier>>) -> Result<impl IntoResponse, StatusCode> {
    let mut registry = Registry::default();
    let durations = tier.durations.clone();
    registry.register(
        "http_server_request_duration_seconds",
        "Time to answer",
        durations,
    );
    let busy = ConstCounter::new(tier.pool.busy_seconds());
    registry.register(
        "shop_worker_busy_seconds",
        "Time that workers were busy",
        busy,
    );
    let workers = ConstGauge::new(i64::from(tier.args.workers));
    registry.register("shop_workers", "Size of the pool", workers);
    let mut text = String::new();
    encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok((
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    ))
}
