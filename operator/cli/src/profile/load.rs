//! Load on one URL, timed at the client: Apache's own clock leaves out the listen queue.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::future::try_join_all;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use reqwest::{Client, StatusCode, redirect};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout_at},
};
use url::Url;

/// How long a pod has to work off a queue, or a proxy to find a new pod.
const SETTLE_WITHIN: Duration = Duration::from_secs(180);
/// A pod is idle once this many requests in a row take at most this many times their first time.
const SETTLED: (usize, f64) = (3, 2.5);
/// The sweep ends once this many doublings in a row have served no more.
const FLAT_DOUBLINGS: usize = 2;
const SWEEP_STEP: Duration = Duration::from_secs(2);
const MAX_REQUESTS: f64 = 5e6;

#[derive(Clone)]
pub(super) struct Generator {
    client: Client,
    url: Url,
    timeout: Duration,
    /// The time of a request to the idle pod.
    idle: Duration,
}

/// One window.
pub(super) struct Measurement {
    pub(super) rate: f64,
    pub(super) throughput: f64,
    pub(super) blocking: f64,
    /// Seconds, ascending, of the answered requests that were due in the window.
    latencies: Vec<f64>,
}

impl Measurement {
    pub(super) fn mean(&self) -> Option<f64> {
        let count = self.latencies.len();
        (count > 0).then(|| self.latencies.iter().sum::<f64>() / count as f64)
    }

    /// By nearest rank.
    pub(super) fn percentile(&self, percent: usize) -> Option<f64> {
        let rank = (percent * self.latencies.len()).div_ceil(100);
        self.latencies.get(rank.checked_sub(1)?).copied()
    }
}

impl Generator {
    pub(super) fn new(url: Url, timeout: Duration) -> anyhow::Result<Self> {
        // A redirect, or a proxy from the environment, would put load where the user did not.
        let client = Client::builder()
            .redirect(redirect::Policy::none())
            .no_proxy()
            .build()?;
        Ok(Self {
            client,
            url,
            timeout,
            idle: timeout,
        })
    }

    /// When the whole answer was there.
    async fn get(&self, due: Instant) -> anyhow::Result<Result<Instant, StatusCode>> {
        let answer = async {
            let mut response = self.client.get(self.url.clone()).send().await?;
            while response.chunk().await?.is_some() {}
            Ok::<_, reqwest::Error>(response.status())
        };
        let status = timeout_at(due + self.timeout, answer)
            .await
            .context("no answer within --timeout")?;
        let status = status.map_err(|error| anyhow::Error::new(error.without_url()))?;
        Ok(if status.is_success() {
            Ok(Instant::now())
        } else {
            Err(status)
        })
    }

    async fn probe(&self) -> anyhow::Result<Duration> {
        let start = Instant::now();
        match self.get(start).await? {
            Ok(end) => Ok(end - start),
            Err(status) => bail!("the answer is {status}"),
        }
    }

    /// `None` for a request that is blocked. An error is one that says nothing about the pod.
    async fn attempt(&self, due: Instant) -> anyhow::Result<Option<Instant>> {
        match self.get(due).await {
            Ok(Err(StatusCode::TOO_MANY_REQUESTS)) => {
                bail!("--url answers 429: profile through a route with no rate limit")
            }
            Err(error) if is_local(&error) => Err(error.context(
                "this machine cannot open more connections; raise `ulimit -n` or lower --max-rate",
            )),
            answer => Ok(answer.ok().and_then(Result::ok)),
        }
    }

    /// Checks the URL, and learns how fast the idle pod is.
    pub(super) async fn calibrate(&mut self) -> anyhow::Result<()> {
        let mut times = [Duration::ZERO; 7];
        for time in &mut times {
            *time = self.probe().await.context("--url does not work")?;
        }
        times.sort();
        self.idle = times[times.len() / 2];
        Ok(())
    }

    /// Waits until the pod is reached, and has no queue left from earlier load.
    pub(super) async fn settle(&self) -> anyhow::Result<()> {
        let (deadline, mut quick) = (Instant::now() + SETTLE_WITHIN, 0);
        let limit = self.idle.mul_f64(SETTLED.1) + Duration::from_millis(10);
        while quick < SETTLED.0 {
            let answer = self.probe().await;
            if answer.as_ref().is_ok_and(|time| *time <= limit) {
                quick += 1;
                continue;
            }
            if Instant::now() > deadline {
                let time = answer.context("--url has stopped working")?;
                bail!(
                    "the idle pod now takes {time:?}, not {:?}; is there other load on it?",
                    self.idle
                );
            }
            quick = 0;
            sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }

    /// The throughput of 1, 2, 4... clients that each wait for their answer. It only places the points.
    pub(super) async fn sweep(
        &self,
        most_clients: u32,
        max_rate: f64,
    ) -> anyhow::Result<Vec<(u32, f64)>> {
        self.settle().await?;
        let (mut curve, mut best, mut flat) = (Vec::new(), 0.0, 0);
        let doublings = std::iter::successors(Some(1), |clients| {
            (*clients < most_clients).then(|| most_clients.min(2 * clients))
        });
        for clients in doublings {
            let (start, spacing) = (
                Instant::now(),
                Duration::from_secs_f64(f64::from(clients) / max_rate),
            );
            let client = async |index: u32| {
                let (mut due, mut served) = (start + spacing * index / clients, 0);
                let first = due;
                while due < first + SWEEP_STEP {
                    sleep_until(due).await;
                    served += u32::from(self.attempt(due).await?.is_some());
                    due = Instant::now().max(due + spacing);
                }
                anyhow::Ok(f64::from(served) / (due - first).as_secs_f64())
            };
            let rate: f64 = try_join_all((0..clients).map(client))
                .await?
                .into_iter()
                .sum();
            curve.push((clients, rate));
            flat = if rate > 1.05 * best { 0 } else { flat + 1 };
            best = rate.max(best);
            if flat == FLAT_DOUBLINGS {
                break;
            }
        }
        ensure!(curve[0].1 > 0.0, "no request was answered within --timeout");
        Ok(curve)
    }

    /// Open-loop load. A request is timed from when it was due, so a late sender hides no delay.
    pub(super) async fn measure(
        &self,
        rate: f64,
        window: Duration,
        seed: u64,
    ) -> anyhow::Result<Measurement> {
        ensure!(
            rate * window.as_secs_f64() <= MAX_REQUESTS,
            "a window may hold at most {MAX_REQUESTS} requests; shorten --window"
        );
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let warm_up = Instant::now();
        let (start, end) = (warm_up + window / 3, warm_up + window / 3 + window);
        let mut requests = JoinSet::new();
        for (from, length) in [(warm_up, window / 3), (start, window)] {
            for offset in arrivals(rate, length, &mut random) {
                let (generator, due) = (self.clone(), from + offset);
                sleep_until(due).await;
                requests.spawn(async move { anyhow::Ok((due, generator.attempt(due).await?)) });
            }
        }
        let (mut sent, mut completed, mut latencies) = (0.0, 0.0, Vec::new());
        for request in requests.join_all().await {
            let (due, answered) = request?;
            if answered.is_some_and(|at| (start..end).contains(&at)) {
                completed += 1.0;
            }
            if due >= start {
                sent += 1.0;
                latencies.extend(answered.map(|at| (at - due).as_secs_f64()));
            }
        }
        latencies.sort_by(f64::total_cmp);
        // The last answers of the warm-up are no throughput of a server that has stopped keeping up.
        let completed = if latencies.is_empty() { 0.0 } else { completed };
        Ok(Measurement {
            rate: sent / window.as_secs_f64(),
            throughput: completed / window.as_secs_f64(),
            blocking: 1.0 - latencies.len() as f64 / sent,
            latencies,
        })
    }
}

/// Poisson arrivals, given their number: that keeps their bursts, and takes the noise out of the rate.
fn arrivals(rate: f64, length: Duration, random: &mut Pcg64Mcg) -> Vec<Duration> {
    let count = (rate * length.as_secs_f64()).round().max(1.0) as usize;
    let mut offsets = Vec::from_iter((0..count).map(|_| length.mul_f64(random.random())));
    offsets.sort();
    offsets
}

/// Out of file descriptors (EMFILE), or of ports.
fn is_local(error: &anyhow::Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| {
        cause.raw_os_error() == Some(24) || cause.kind() == std::io::ErrorKind::AddrNotAvailable
    })
}
