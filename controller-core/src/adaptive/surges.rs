//! Keeps capacity on standby for surges that come too fast to scale for, and too often to miss.

use serde::{Deserialize, Serialize};

/// Seconds for which a surge is remembered.
const MEMORY: f64 = 43_200.0;
/// A young service is judged as if it had run this long.
const SHORTEST_RECORD: f64 = 21_600.0;
/// A surge is followed for its peak until this many seconds after it began.
const DURATION: f64 = 300.0;
/// A minute's mean understates a surge's height by about this factor.
const HEADROOM: f64 = 1.1;
const MAX_SURGES: usize = 24;

/// Load that rose well beyond its forecast's margin. It counts even if standby replicas served it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Surge {
    at: f64,
    /// The load before it.
    from: f64,
    /// The highest mean of a minute in it.
    peak: f64,
    /// The minutes that it would miss with no standby.
    minutes: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Surges {
    surges: Vec<Surge>,
    /// Seconds that have been watched.
    record: f64,
}

impl Surges {
    /// `surprise` is the load that was forecast for now, if the real load is far beyond it.
    pub(super) fn add(&mut self, now: f64, seconds: f64, load: f64, surprise: Option<f64>) {
        self.record = (self.record + seconds).min(MEMORY);
        self.surges
            .retain(|surge| (0.0..MEMORY).contains(&(now - surge.at)));
        match (
            self.surges
                .last_mut()
                .filter(|surge| now - surge.at < DURATION),
            surprise,
        ) {
            (Some(surge), _) => {
                surge.peak = surge.peak.max(load);
                surge.minutes += if surprise.is_some() {
                    seconds / 60.0
                } else {
                    0.0
                };
            }
            // Even a short surge spoils the minute that it falls in.
            (None, Some(from)) => self.surges.push(Surge {
                at: now,
                from,
                peak: load,
                minutes: 1.0,
            }),
            (None, None) => {}
        }
        if self.surges.len() > MAX_SURGES {
            self.surges.remove(0);
        }
    }

    /// The load to stay ready for, so that surges fit in the `budget` less the minutes of `debt`.
    pub(super) fn standby(&self, level: f64, budget: f64, debt: f64) -> f64 {
        let mut loads: Vec<(f64, f64)> = (self.surges.iter())
            .map(|surge| {
                (
                    surge.peak.min(level + surge.peak - surge.from),
                    surge.minutes,
                )
            })
            .collect();
        loads.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut allowance = budget * self.record.max(SHORTEST_RECORD) / 60.0 - debt;
        let too_many = loads.iter().position(|(_, minutes)| {
            allowance -= minutes;
            allowance < 0.0
        });
        // What happened once is no pattern.
        too_many
            .and_then(|rank| loads.get(rank.max(1)))
            .map_or(0.0, |(load, _)| HEADROOM * load)
    }
}
