//! The tuned peer: the cheapest stock autoscaler and setting that keeps violation within 1%.
//!
//! A lower setting holds more replicas. So each sweep runs downwards, and ends at the first setting
//! that is within 1%, or at the second in a row that costs more than the best so far.

use serde::{Deserialize, Serialize};
use tailhold_sim::{Autoscaler, Scenario, Score, Signals};

use crate::Result;
use crate::cache::cached;

pub(crate) const SEEDS: [u64; 3] = [1, 2, 3];
pub(crate) const ALLOWED_VIOLATION: f64 = 0.01;
/// Seeds differ in cost by far less than this, so one that is this much dearer settles the matter.
const SEED_SPREAD: f64 = 1.1;

/// One autoscaler at one setting, with the seeds pooled.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub(crate) name: String,
    pub(crate) score: Score,
}

impl Peer {
    /// Otherwise no peer is within 1%, and this is the one with the least violation.
    pub(crate) fn is_tuned(&self) -> bool {
        self.score.violation() <= ALLOWED_VIOLATION
    }
}

enum Verdict {
    Within(Score),
    Violates,
    Dearer,
}

/// The tuned peer, or else the peer with the least violation.
pub(crate) fn best_peer(scenario: &Scenario) -> Result<Peer> {
    let mut best = None;
    for autoscaler in Autoscaler::STOCK {
        let seen = as_seen_by(autoscaler, scenario);
        let cost = best.as_ref().map(|peer: &Peer| peer.score.replicas());
        let key = ("tuned", autoscaler, &seen, cost);
        best = cached(key, || {
            cheapest(autoscaler, &seen, cost.unwrap_or(f64::INFINITY))
        })?
        .or(best);
    }
    if let Some(tuned) = best {
        return Ok(tuned);
    }
    for autoscaler in Autoscaler::STOCK {
        let seen = as_seen_by(autoscaler, scenario);
        let bar = best.as_ref().map_or(1.0, |peer| peer.score.violation());
        let key = ("safest", autoscaler, &seen, bar);
        best = cached(key, || safest(autoscaler, &seen, bar))?.or(best);
    }
    Ok(best.ok_or("no peer ran")?)
}

/// A whole run of every seed.
pub(crate) fn pooled(autoscaler: Autoscaler, scenario: &Scenario, setting: f64) -> Result<Score> {
    let seen = as_seen_by(autoscaler, scenario);
    let run = |seed| {
        let key = ("run", autoscaler, &seen, setting, seed);
        cached(key, || Ok(autoscaler.run(&seen, setting, seed)?.score))
    };
    SEEDS.into_iter().map(run).sum()
}

pub(crate) fn floor(scenario: &Scenario) -> Result<f64> {
    let mut seen = as_seen_by(Autoscaler::HpaCpu, scenario);
    seen.scrape = seen.interval;
    for tier in &mut seen.tiers {
        tier.replicas = tier.replicas.filter(|_| tier.dependency);
    }
    cached(("floor", &seen), || Ok(tailhold_sim::floor(&seen)?))
}

/// The scenario less what `autoscaler` never reads, so that variants share their results.
fn as_seen_by(autoscaler: Autoscaler, scenario: &Scenario) -> Scenario {
    let mut seen = scenario.clone();
    seen.signals = Signals::default();
    for tier in &mut seen.tiers {
        tier.cpu_share = 1.0;
    }
    if autoscaler != Autoscaler::HpaLatency {
        seen.buckets = None;
    }
    seen
}

fn cheapest(autoscaler: Autoscaler, scenario: &Scenario, cost: f64) -> Result<Option<Peer>> {
    let mut dearer = 0;
    for setting in autoscaler.sweep().into_iter().rev() {
        match judge(autoscaler, scenario, setting, ALLOWED_VIOLATION, cost)? {
            Verdict::Within(score) => {
                let name = autoscaler.describe(setting);
                return Ok(Some(Peer { name, score }));
            }
            Verdict::Dearer if dearer == 1 => break,
            Verdict::Dearer => dearer += 1,
            Verdict::Violates => dearer = 0,
        }
    }
    Ok(None)
}

/// Sweeps upwards, for as long as violation is at most `bar` and does not rise.
fn safest(autoscaler: Autoscaler, scenario: &Scenario, mut bar: f64) -> Result<Option<Peer>> {
    let mut best = None;
    for setting in autoscaler.sweep() {
        let Verdict::Within(score) = judge(autoscaler, scenario, setting, bar, f64::INFINITY)?
        else {
            break;
        };
        bar = score.violation();
        let name = autoscaler.describe(setting);
        best = Some(Peer { name, score });
    }
    Ok(best)
}

/// Runs the seeds until they are done, or can no longer stay within `violation` and `cost`.
fn judge(
    autoscaler: Autoscaler,
    scenario: &Scenario,
    setting: f64,
    violation: f64,
    cost: f64,
) -> Result<Verdict> {
    let seconds = scenario.load.curve()?.seconds();
    let most_windows = (seconds / scenario.window.as_secs_f64()).ceil() * SEEDS.len() as f64;
    let mut total = Score::default();
    for seed in SEEDS {
        let mut run = autoscaler.start(scenario, setting, seed)?;
        while run.next().is_some() {
            if run.score().replica_seconds > SEED_SPREAD * cost * seconds {
                return Ok(Verdict::Dearer);
            }
            if (total.missed + run.score().missed) as f64 > violation * most_windows {
                return Ok(Verdict::Violates);
            }
        }
        total = [total, run.finish().score].into_iter().sum();
    }
    Ok(if total.replicas() >= cost {
        Verdict::Dearer
    } else if total.violation() > violation {
        Verdict::Violates
    } else {
        Verdict::Within(total)
    })
}
