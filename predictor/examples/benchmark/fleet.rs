//! Differently shaped servers, and the samples taken from them.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use tailhold_predictor::{Point, Sample};

use crate::server::{Measurement, Server};

const CPU_BOUND: Server = Server {
    name: "cpu-bound",
    work: (0.014, 1.0),
    slowdown: |busy, _| (busy / 4.0).max(1.0) * (1.0 + 0.001 * busy),
    timeout: 5.0,
    drops_abandoned: true,
    retries: false,
    somaxconn: 4096,
    burst: 1,
    warm_up: 15.0,
    // The paper's.
    ranges: [(25.0, 300.0), (25.0, 500.0), (25.0, 500.0)],
    logarithmic: false,
};

pub(crate) const THRASHING: Server = Server {
    name: "thrashing",
    work: (0.1, 0.7),
    slowdown: |busy, _| (busy / 32.0).max(1.0) * (1.0 + ((busy - 90.0).max(0.0) / 150.0).powi(2)),
    ranges: [(8.0, 256.0), (8.0, 512.0), (25.0, 600.0)],
    logarithmic: true,
    ..CPU_BOUND
};

pub(crate) const FLEET: [Server; 7] = [
    CPU_BOUND,
    THRASHING,
    Server {
        name: "io-bound",
        work: (0.4, 0.5),
        slowdown: |busy, _| 1.0 + busy / 400.0,
        timeout: 3.0,
        drops_abandoned: false,
        ..CPU_BOUND
    },
    Server {
        name: "locking",
        work: (0.02, 0.5),
        // The universal scalability law.
        slowdown: |busy, _| 1.0 + 0.12 * (busy - 1.0) + 0.002 * busy * (busy - 1.0),
        drops_abandoned: false,
        retries: true,
        warm_up: 1.0,
        ranges: [(2.0, 128.0), (4.0, 512.0), (20.0, 500.0)],
        logarithmic: true,
        ..CPU_BOUND
    },
    Server {
        name: "heavy-tailed",
        work: (0.03, 2.5),
        // Idle workers cost memory too.
        slowdown: |busy, limit| (busy / 12.0).max(1.0) * (1.0 + (limit / 250.0).powi(3)),
        timeout: 10.0,
        ..CPU_BOUND
    },
    Server {
        name: "bursty",
        work: (0.008, 1.2),
        slowdown: |busy, _| (1.0 + (busy / 8.0).powi(2)).sqrt() * (1.0 + busy / 500.0),
        timeout: 2.0,
        somaxconn: 128,
        burst: 8,
        warm_up: 3.0,
        ranges: [(4.0, 400.0), (8.0, 1024.0), (100.0, 2000.0)],
        logarithmic: true,
        ..CPU_BOUND
    },
    Server {
        name: "swapping",
        work: (0.15, 0.3),
        slowdown: |busy, _| (busy / 50.0).max(1.0) * if busy > 140.0 { 2.5 } else { 1.0 },
        timeout: 8.0,
        retries: true,
        warm_up: 8.0,
        ..CPU_BOUND
    },
];

/// Runs whose median is taken as the truth at a test point.
const REPEATS: u64 = 15;

impl Server {
    /// A samples file of single measurements at random points.
    pub(crate) fn samples(&self, count: usize) -> String {
        let mut random = ChaCha8Rng::seed_from_u64(count as u64);
        let runs: Vec<(Point, u64)> = (0..count)
            .map(|_| (self.random_point(&mut random), random.random()))
            .collect();
        let rows = (runs.par_iter()).map(|(point, seed)| (*point, self.measure(*point, *seed)));
        csv(&rows.collect::<Vec<_>>())
    }

    /// Other points, a third each below, near and above capacity: the truth at each, and one more
    /// measurement of each.
    pub(crate) fn test_samples(&self, count: usize) -> [String; 2] {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut points = Vec::new();
        for loads in [0.0..0.8, 0.8..1.2, 1.2..f64::INFINITY] {
            let drawn = std::iter::repeat_with(|| self.random_point(&mut random));
            let within =
                |point: &Point| loads.contains(&(point.rate / self.capacity(point.workers)));
            points.extend(drawn.filter(within).take(count / 3));
        }
        let (truth, once): (Vec<_>, Vec<_>) = (points.par_iter().enumerate())
            .map(|(at, &point)| {
                let seed = at as u64 * (REPEATS + 1);
                let once = self.measure(point, seed + REPEATS);
                ((point, self.truth(point, seed)), (point, once))
            })
            .unzip();
        [csv(&truth), csv(&once)]
    }

    pub(crate) fn truth(&self, point: Point, seed: u64) -> Measurement {
        let runs: Vec<_> = (0..REPEATS)
            .map(|run| self.measure(point, seed + run))
            .collect();
        let mut medians: Measurement = std::array::from_fn(|output| {
            let mut values: Vec<f64> = runs.iter().filter_map(|run| run[output]).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        });
        if medians[0] == Some(0.0) {
            medians = [Some(0.0), None, medians[2], None, None, None];
        }
        medians
    }

    /// The most requests a second that any number of busy workers within the limit completes.
    pub(crate) fn capacity(&self, workers: u32) -> f64 {
        let speed = |busy: f64| busy / (self.slowdown)(busy, workers.into());
        (1..=workers).map(f64::from).map(speed).fold(0.0, f64::max) / self.work.0
    }

    fn random_point(&self, random: &mut ChaCha8Rng) -> Point {
        let mut draw = |(min, max): (f64, f64), logarithmic: bool| match logarithmic {
            true => random.random_range(min.ln()..max.ln()).exp().round(),
            false => random.random_range(min..max).round(),
        };
        Point {
            workers: draw(self.ranges[0], self.logarithmic) as u32,
            backlog: draw(self.ranges[1], self.logarithmic) as u32,
            rate: draw(self.ranges[2], false),
        }
    }
}

pub(crate) fn read(csv: &str) -> Vec<Sample> {
    Sample::read_all(csv.as_bytes()).expect("simulated samples are valid")
}

fn csv(rows: &[(Point, Measurement)]) -> String {
    let mut text = Point::COLUMNS.join(",") + ",throughput,response_time,blocking,p50,p95,p99\n";
    for (point, measured) in rows {
        let rounded = measured.map(|value| value.map(|value| (value * 1e5).round() / 1e5));
        let cells = (point.values().map(Some).into_iter().chain(rounded))
            .map(|value| value.map(|value| value.to_string()).unwrap_or_default());
        text += &(cells.collect::<Vec<_>>().join(",") + "\n");
    }
    text
}
