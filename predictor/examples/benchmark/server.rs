//! A simulated web server: workers that share a processor, a finite backlog, impatient clients.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Exp1, LogNormal};
use tailhold_predictor::Point;

/// Seconds of each measurement. Two hundred of them take 15 minutes.
const WINDOW: f64 = 4.5;

#[derive(Clone, Copy)]
pub(crate) struct Server {
    pub(crate) name: &'static str,
    /// Mean seconds of work in a request, and its coefficient of variation.
    pub(crate) work: (f64, f64),
    /// How many times longer work takes, given the busy workers and the worker limit.
    pub(crate) slowdown: fn(f64, f64) -> f64,
    pub(crate) timeout: f64,
    /// Whether the server notices that a waiting client has left.
    pub(crate) drops_abandoned: bool,
    /// Whether a client that finds the backlog full tries again after 1, 2, 4... seconds.
    pub(crate) retries: bool,
    /// The kernel's cap on the backlog.
    pub(crate) somaxconn: u32,
    /// Requests that arrive together.
    pub(crate) burst: u32,
    /// Seconds of load before the measurement.
    pub(crate) warm_up: f64,
    /// The lowest and highest workers, backlog and rate to measure.
    pub(crate) ranges: [(f64, f64); 3],
    /// Whether points are spread evenly over the logs of the two settings.
    pub(crate) logarithmic: bool,
}

/// Throughput, mean response time, blocking, p50, p95 and p99.
pub(crate) type Measurement = [Option<f64>; 6];

/// Events by time. The bits of floats that are not negative sort as the floats do.
#[derive(Default)]
struct Agenda(BinaryHeap<Reverse<(u64, u64)>>);

impl Agenda {
    fn push(&mut self, due: f64, arrival: f64) {
        self.0.push(Reverse((due.to_bits(), arrival.to_bits())));
    }

    fn due(&self) -> f64 {
        (self.0.peek()).map_or(f64::INFINITY, |next| f64::from_bits(next.0.0))
    }

    fn pop_arrival(&mut self) -> f64 {
        f64::from_bits(self.0.pop().expect("an event is due").0.1)
    }
}

impl Server {
    pub(crate) fn measure(&self, point: Point, seed: u64) -> Measurement {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let work = LogNormal::from_mean_cv(self.work.0, self.work.1).expect("valid work");
        let window = self.warm_up..self.warm_up + WINDOW;
        let places = point.backlog.min(self.somaxconn) as usize;
        // All busy workers advance alike, so each is due at a value of one shared `progress`.
        let (mut running, mut retrying) = (Agenda::default(), Agenda::default());
        let mut backlog = VecDeque::new();
        let (mut now, mut progress, mut next_arrival) = (0.0, 0.0, 0.0);
        let (mut arrivals, mut offered, mut answered) = (0, 0_u32, 0_u32);
        let mut times = Vec::new();
        while now < window.end + self.timeout {
            let busy = running.0.len();
            let slowdown = (self.slowdown)(busy.max(1) as f64, point.workers.into());
            let next_done = now + (running.due() - progress).max(0.0) * slowdown;
            let next = next_done.min(next_arrival).min(retrying.due());
            progress += (next - now) / slowdown;
            now = next;
            while self.drops_abandoned && backlog.front().is_some_and(|at| now - at > self.timeout)
            {
                backlog.pop_front();
            }
            if now == next_done {
                let arrival = running.pop_arrival();
                if now - arrival <= self.timeout {
                    answered += u32::from(window.contains(&now));
                    times.extend(window.contains(&arrival).then_some(now - arrival));
                }
            } else {
                let arrival = if now == next_arrival {
                    arrivals += 1;
                    offered += u32::from(window.contains(&now));
                    if arrivals % self.burst == 0 {
                        let gap: f64 = Exp1.sample(&mut random);
                        next_arrival += gap * f64::from(self.burst) / point.rate;
                    }
                    now
                } else {
                    retrying.pop_arrival()
                };
                let retry_age = 2.0 * (now - arrival) + 1.0;
                if backlog.len() <= places {
                    backlog.push_back(arrival);
                } else if self.retries && retry_age < self.timeout {
                    retrying.push(arrival + retry_age, arrival);
                }
            }
            while running.0.len() < point.workers as usize
                && let Some(arrival) = backlog.pop_front()
            {
                running.push(progress + work.sample(&mut random), arrival);
            }
        }
        summarize(times, offered, answered)
    }
}

fn summarize(mut times: Vec<f64>, offered: u32, answered: u32) -> Measurement {
    times.sort_by(f64::total_cmp);
    let count = times.len() as f64;
    let percentile = |share: f64| times.get((share * count) as usize).copied();
    let any = !times.is_empty();
    [
        Some(if any {
            f64::from(answered) / WINDOW
        } else {
            0.0
        }),
        any.then(|| times.iter().sum::<f64>() / count),
        Some(1.0 - count / f64::from(offered.max(1))),
        percentile(0.5),
        percentile(0.95),
        percentile(0.99),
    ]
}
