//! Turns a window of metrics into what strategies need: demand, and each station's own delay.

use serde::{Deserialize, Serialize};

use crate::{
    Config, Gap, Metrics, Timing, Utilization,
    graph::{Graph, Station},
    own_time::{Delay, OwnTime, Window},
    pods::Pods,
    smoothing::Mean,
};

/// Data may be this many seconds older than two of its windows.
const STALE_AFTER: f64 = 90.0;
/// With fewer of a tier's pods scraped than this share, its figures are incomplete.
const ENOUGH_SCRAPED: f64 = 0.8;
const VISITS_MEMORY: f64 = 600.0;

/// One valid window.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub(crate) end: f64,
    pub(crate) window: f64,
    /// Seconds of the window that no earlier one covered.
    pub(crate) fresh: f64,
    /// Nothing is known to be missing from it.
    pub(crate) is_complete: bool,
    /// Requests a second that users sent.
    pub(crate) offered: f64,
    /// The part of those that was refused.
    pub(crate) refused: f64,
    /// Requests a second that got all the way through.
    pub(crate) served: f64,
    /// Seconds that the mean request took, end to end.
    pub(crate) mean: f64,
    pub(crate) graph: Graph,
    /// Calls to each node for one user request.
    pub(crate) visits: Vec<f64>,
    /// By node. `None` for a tier inside another's station, and where no request was timed.
    pub(crate) delays: Vec<Option<Delay>>,
    pub(crate) tiers: Vec<TierReading>,
}

impl Reading {
    /// The same warm pods served the whole window, in each of the station's tiers.
    pub(crate) fn is_settled(&self, station: &Station) -> bool {
        station
            .members
            .iter()
            .all(|tier| self.tiers[*tier].is_settled)
    }

    /// The station in which a user's request spends longest.
    pub(crate) fn slowest_station(&self) -> Option<&Station> {
        let time = |station: &&Station| {
            let delay = self.delays[station.head()].filter(|delay| !delay.is_masked);
            delay.map_or(0.0, |delay| delay.own * self.visits[station.head()])
        };
        self.graph
            .stations
            .iter()
            .max_by(|a, b| time(a).total_cmp(&time(b)))
    }

    /// The share of all stations' and dependencies' own time that is spent in one.
    pub(crate) fn delay_share(&self, node: usize) -> Option<f64> {
        let time = |node: usize| Some(self.delays[node]?.own * self.visits[node]);
        let total: f64 = (0..self.graph.nodes).filter_map(time).sum();
        Some(time(node)? / total.max(1e-12))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TierReading {
    /// The pods that served the window.
    pub(crate) ready: f64,
    /// The same warm pods served all of it.
    pub(crate) is_settled: bool,
    pub(crate) utilization: Option<Utilization>,
}

/// What one window must know of those before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reader {
    /// The end and the mean latency of the last window.
    last: Option<(f64, f64)>,
    /// Its completions a second, if it had a backlog.
    strained: Option<f64>,
    /// How fast latency was growing then, in seconds a second.
    growth: f64,
    /// By node.
    visits: Vec<Mean>,
    /// By tier.
    own_times: Vec<OwnTime>,
}

impl Reader {
    pub(crate) fn read(
        &mut self,
        now: f64,
        config: &Config,
        metrics: &Metrics,
        pods: &[Pods],
    ) -> Result<Reading, Gap> {
        if !metrics.is_valid() || metrics.tiers.len() != pods.len() {
            return Err(Gap::Invalid);
        }
        let (window, age) = (metrics.window.as_secs_f64(), metrics.age.as_secs_f64());
        if age > STALE_AFTER + 2.0 * window {
            return Err(Gap::Stale);
        }
        let end = now - age;
        let count = metrics.latency.count();
        let mean = metrics.latency.sum() / count.max(1e-9);
        let fresh = self.advance(end, window, mean);

        let mut is_complete = !metrics.partial;
        let mut timings: Vec<Option<Timing>> = Vec::new();
        let mut tiers = Vec::new();
        let mut front_coverage = 1.0;
        for (index, (seen, pods)) in metrics.tiers.iter().zip(pods).enumerate() {
            let (fewest, most) = pods.ready_between(end - window, end);
            let coverage = seen.scraped.map_or(1.0, |scraped| {
                (f64::from(scraped.max(1)) / f64::from(fewest.max(1))).min(1.0)
            });
            let is_front = index == 0 && !seen.timing_lost;
            let timing = seen.timing.or(is_front.then_some(Timing {
                count,
                sum: metrics.latency.sum(),
            }));
            // Equal counts mean that the first tier's pods report the end-to-end histogram.
            if is_front && timing.is_some_and(|own| (own.count - count).abs() <= 0.05 * count) {
                front_coverage = coverage;
            }
            // Workers that are busy with nothing completing have hung; that is not idleness.
            let has_hung = count == 0.0
                && matches!(seen.utilization, Some(Utilization::Workers(busy)) if busy > 0.5);
            is_complete &= coverage >= ENOUGH_SCRAPED && !seen.timing_lost && !has_hung;
            timings.push(timing.map(|own| Timing {
                count: own.count / coverage,
                sum: own.sum / coverage,
            }));
            let warm_from = end - window - config.tiers[index].warmup.as_secs_f64();
            tiers.push(TierReading {
                ready: (f64::from(fewest) + f64::from(most)).max(1.0) / 2.0,
                is_settled: fewest == most
                    && most > 0
                    && !pods.joined_since(warm_from)
                    && !pods.live.contested,
                utilization: seen.utilization,
            });
        }
        timings.extend(&metrics.dependencies);

        let completed = count / front_coverage;
        let is_slow = mean > config.target.as_secs_f64();
        // A pod that comes or goes takes some of its counts with it.
        let weight = match (is_complete, tiers.iter().all(|tier| tier.is_settled)) {
            (false, _) => 0.0,
            (true, false) => 0.1 * fresh,
            (true, true) => fresh,
        };
        let visits = self.count_visits(&timings, completed, weight, is_slow);
        let graph = Graph::new(config, metrics);
        let mut delays = vec![None; graph.nodes];
        for (delay, timing) in delays.iter_mut().zip(&timings).skip(graph.tiers) {
            *delay = timing
                .filter(|timing| timing.count > 0.0)
                .map(|timing| Delay {
                    rate: timing.count / window,
                    own: timing.sum / timing.count,
                    ..Delay::default()
                });
        }
        let seen = Window {
            graph: &graph,
            timings: &timings,
            visits: &visits,
            end,
            length: window,
            weight: if is_slow { 0.0 } else { weight },
            target: config.target.as_secs_f64(),
        };
        self.own_times.resize(graph.tiers, OwnTime::default());
        for station in &graph.stations {
            delays[station.head()] = self.own_times[station.head()].read(station, &seen);
        }

        // Histograms count completions. While a FIFO queue's delay grows by g seconds a second,
        // arrivals are completions / (1 - g).
        // g is measured from the last window to this one, and behind a backlog so are completions.
        let rate = completed / window;
        let before = std::mem::replace(&mut self.strained, is_slow.then_some(rate));
        let arrivals = rate.midpoint(before.unwrap_or(rate)) / (1.0 - self.growth.clamp(-1.0, 0.6));
        let turned_away = (metrics.refused + metrics.failed) / front_coverage;
        let passed = |node: usize| Some(delays[node]?.rate / visits[node].max(1e-9));
        let busy_tiers = (0..graph.tiers).filter(|tier| visits[*tier] > 0.5);
        Ok(Reading {
            end,
            window,
            fresh,
            is_complete,
            offered: arrivals + turned_away / window,
            refused: metrics.refused / front_coverage / window,
            served: busy_tiers.filter_map(passed).fold(rate, f64::min),
            mean,
            graph,
            visits,
            delays,
            tiers,
        })
    }

    /// Forgets the last window, after a gap.
    pub(crate) fn interrupt(&mut self) {
        (self.last, self.strained) = (None, None);
        self.growth = 0.0;
    }

    /// Moves on to a window, and returns the seconds of it that are new.
    fn advance(&mut self, end: f64, window: f64, mean: f64) -> f64 {
        let Some((last_end, last_mean)) = self.last else {
            self.last = Some((end, mean));
            return window;
        };
        let elapsed = end - last_end;
        if elapsed < 0.1 * window {
            return 0.0;
        }
        self.growth = if mean > 0.0 && last_mean > 0.0 {
            (mean - last_mean) / elapsed
        } else {
            0.0
        };
        self.last = Some((end, mean));
        elapsed.min(window)
    }

    fn count_visits(
        &mut self,
        timings: &[Option<Timing>],
        requests: f64,
        fresh: f64,
        is_slow: bool,
    ) -> Vec<f64> {
        self.visits.resize(timings.len(), Mean::default());
        for (visits, timing) in self.visits.iter_mut().zip(timings) {
            let Some(timing) = timing.filter(|_| requests >= 1.0) else {
                continue;
            };
            let seen = timing.count / requests;
            // Slow requests time out on the way, which is no sign that fewer calls are made.
            let (seen, weight) = if is_slow {
                (seen.max(visits.or(1.0)), 0.01)
            } else {
                (seen, 1.0)
            };
            visits.add(
                seen,
                fresh * weight * (requests / 100.0).min(1.0),
                VISITS_MEMORY,
            );
        }
        self.visits.iter().map(|visits| visits.or(1.0)).collect()
    }
}
