//! The application behind Apache. It sleeps, for longer the more requests it has in flight.

use std::hash::{BuildHasher, RandomState};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use humantime::parse_duration;
use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use rand_pcg::Pcg64Mcg;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

/// Apache has 8080.
const PORT: u16 = 8081;
/// Requests share this many cores.
const CORES: f64 = 5.0;
/// With this many in flight, half of the cores' time is lost to contention.
const CONTENTION: f64 = 40.0;
const CV: f64 = 0.3;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The mean time of a request that has the application to itself.
    #[arg(long, value_parser = parse_duration)]
    service_time: Duration,
    /// The time until the port opens.
    #[arg(long, value_parser = parse_duration)]
    startup: Duration,
}

struct Work {
    service_times: LogNormal<f64>,
    random: Pcg64Mcg,
    in_flight: f64,
    /// Seconds of all cores together, up to `counted`.
    busy_seconds: f64,
    counted: Instant,
}

/// How many times as long a request takes for sharing the cores.
fn sharing(in_flight: f64) -> f64 {
    (in_flight / CORES).hypot(1.0)
}

impl Work {
    fn account(&mut self, change: f64) {
        let now = Instant::now();
        self.busy_seconds +=
            self.in_flight / sharing(self.in_flight) * (now - self.counted).as_secs_f64();
        (self.in_flight, self.counted) = (self.in_flight + change, now);
    }
}

pub(crate) async fn serve(args: Args) -> Result<()> {
    sleep(args.startup).await;
    let work = Work {
        service_times: LogNormal::from_mean_cv(args.service_time.as_secs_f64(), CV)?,
        random: Pcg64Mcg::seed_from_u64(RandomState::new().hash_one(())),
        in_flight: 0.0,
        busy_seconds: 0.0,
        counted: Instant::now(),
    };
    // A task of its own, as work goes on when its caller hangs up.
    let answer = async |State(work)| drop(tokio::spawn(perform(work)).await);
    let routes = Router::new()
        .route("/", get(answer))
        .route("/metrics", get(metrics));
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, PORT)).await?;
    Ok(axum::serve(listener, routes.with_state(Arc::new(Mutex::new(work)))).await?)
}

async fn perform(work: Arc<Mutex<Work>>) {
    let seconds = {
        let work = &mut *work.lock().await;
        work.account(1.0);
        let slowdown = sharing(work.in_flight) * (1.0 + work.in_flight / CONTENTION);
        work.service_times.sample(&mut work.random) * slowdown
    };
    sleep(Duration::from_secs_f64(seconds)).await;
    work.lock().await.account(-1.0);
}

/// Under a tier's names, so that the adapter gives an HPA the share of the cores in use.
async fn metrics(State(work): State<Arc<Mutex<Work>>>) -> String {
    let mut work = work.lock().await;
    work.account(0.0);
    format!(
        "shop_worker_busy_seconds_total {}\nshop_workers {CORES}\n",
        work.busy_seconds
    )
}
