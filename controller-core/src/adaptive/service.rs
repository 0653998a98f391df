//! What has been learned of the service: a delay curve for each station, and their calibration.

use serde::{Deserialize, Serialize};

use super::{
    curve::{Curve, Fit, Point, Shape},
    link::Link,
    model::{Model, station_load},
};
use crate::{Utilization, controller::Moment, graph::Station, reading::Delay, smoothing::Mean};

/// A station whose own delay is this many targets, and this many of its bases, has a backlog.
const BACKLOG: (f64, f64) = (1.3, 3.0);
/// Seconds after pods join for which high delay may be theirs alone.
const COLD: f64 = 60.0;
const USAGE_MEMORY: f64 = 240.0;

/// What has been learned of one tier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct TierKnowledge {
    /// The curve of the station that it heads, and the number of tiers that that covers.
    pub(super) curve: Curve,
    members: usize,
    /// Busy replicas by its utilization, and requests a second, over the same windows.
    usage: (Mean, Mean),
    /// Its replicas when first seen: the only word on its work where it has no utilization.
    first_replicas: Option<f64>,
    /// The last window's own delay.
    last_delay: f64,
    pub(super) has_backlog: bool,
    /// It holds a good part of the delay above the bases, so a miss may be its fault.
    pub(super) is_suspect: bool,
    /// Its workers are counted, so its capacity needs no exploring.
    pub(super) is_exact: bool,
    /// Seconds above its curve, summed over the running minute.
    excess: f64,
    /// Recent minutes in which it put the percentile far above the model, as rare long requests do.
    pub(super) stalls: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Service {
    pub(super) tiers: Vec<TierKnowledge>,
    /// The usual delay of each dependency.
    dependencies: Vec<Mean>,
    pub(super) link: Link,
    /// The running minute had a backlog, or pods whose figures mislead.
    is_spoilt: bool,
}

impl Service {
    pub(super) fn learn(&mut self, moment: &Moment) {
        let Moment {
            config,
            reading,
            standing,
            pods,
            ..
        } = *moment;
        self.dependencies
            .resize(reading.graph.nodes - reading.graph.tiers, Mean::default());
        for (usual, delay) in self
            .dependencies
            .iter_mut()
            .zip(&reading.delays[reading.graph.tiers..])
        {
            // An outage of a dependency is not its usual delay.
            if let Some(delay) = delay.filter(|_| !standing.is_slow()) {
                usual.add(delay.own, reading.fresh, 120.0);
            }
        }
        for station in &reading.graph.stations {
            self.learn_usage(moment, station);
        }
        let shares = self.shares(moment);
        for station in &reading.graph.stations {
            if let Some(delay) = reading.delays[station.head()] {
                self.learn_curve(moment, station, &shares, delay);
            }
        }

        let waits = self.waits(moment);
        let longest = waits.iter().copied().fold(0.0, f64::max);
        let is_queueing = longest > 0.25 * config.target.as_secs_f64();
        for (tier, wait) in self.tiers.iter_mut().zip(waits) {
            tier.is_suspect = !is_queueing || wait > 0.25 * longest;
        }

        self.is_spoilt |= self.tiers.iter().any(|tier| tier.has_backlog)
            || pods.iter().any(|pods| pods.live.rolling_out);
        let mut model = self.model(moment, &shares, |fit| fit.likely);
        let mut at =
            |scale: f64| model.tail(|tier| scale * reading.served / reading.tiers[tier].ready);
        let (tail, lighter) = (at(1.0), at(0.97));
        let elasticity = (self.link.pressure(tail) / self.link.pressure(lighter).max(1e-9))
            .max(1.0)
            .ln()
            / 0.03;
        self.link
            .expect(tail, elasticity, reading.served * reading.fresh);
        if let Some(minute) = standing.minute {
            let is_stall = self.link.learn(
                minute,
                config.quantile,
                std::mem::take(&mut self.is_spoilt) || minute.pressure > 2.0,
            );
            let worst = self
                .tiers
                .iter()
                .map(|tier| tier.excess)
                .fold(0.0, f64::max);
            for tier in &mut self.tiers {
                let is_to_blame = is_stall && worst > 0.0 && tier.excess == worst;
                tier.stalls = tier.stalls * (1.0 - 1.0 / 360.0) + f64::from(is_to_blame);
                tier.excess = 0.0;
            }
        }
    }

    /// By tier, the seconds that a user's request waits in the station that it heads.
    pub(super) fn waits(&self, moment: &Moment) -> Vec<f64> {
        let Moment {
            config,
            reading,
            standing,
            ..
        } = *moment;
        let wait = |(head, tier): (usize, &TierKnowledge)| {
            let base = tier.curve.fit.map_or(0.0, |fit| fit.likely.base);
            let delay = reading.delays[head].filter(|delay| !delay.is_masked(config, standing));
            delay.map_or(0.0, |delay| {
                (delay.own - 0.9 * base).max(0.0) * reading.visits[head]
            })
        };
        self.tiers.iter().enumerate().map(wait).collect()
    }

    /// By tier, its share of its station's work.
    pub(super) fn shares(&self, moment: &Moment) -> Vec<f64> {
        let mut shares = vec![1.0; self.tiers.len()];
        for station in moment
            .reading
            .graph
            .stations
            .iter()
            .filter(|station| station.members.len() > 1)
        {
            let members = || station.members.iter().map(|tier| &self.tiers[*tier]);
            let measured: Option<Vec<f64>> = members()
                .map(|tier| tier.usage.0.get().filter(|busy| *busy > 0.0))
                .collect();
            let work = measured.unwrap_or_else(|| {
                members()
                    .map(|tier| tier.first_replicas.unwrap_or(1.0))
                    .collect()
            });
            for (tier, part) in station.members.iter().zip(&work) {
                shares[*tier] = part / work.iter().sum::<f64>();
            }
        }
        shares
    }

    /// The share of extra load that a station is planned for, because it has stalled.
    ///
    /// Each stall buys the same share of the whole cost, so a cheap station gets much room. For a
    /// dear one, the margins of the whole service do the same job.
    pub(super) fn room_for_stalls(&self, moment: &Moment, station: &Station) -> f64 {
        let cost = |station: &Station| {
            let (head, curve) = (station.head(), &self.tiers[station.head()].curve);
            let capacity = curve
                .fit
                .map_or(f64::MAX, |fit| fit.likely.capacity(curve.callees.or(0.0)));
            moment.config.tiers[head].cost * moment.reading.visits[head] / capacity
        };
        let whole: f64 = moment.reading.graph.stations.iter().map(cost).sum();
        let cheapness = (whole / cost(station).max(1e-12) - 3.0).max(0.0);
        (0.015 * self.tiers[station.head()].stalls * cheapness).min(2.0)
    }

    /// The model on one of each station's curves.
    pub(super) fn model<'a>(
        &self,
        moment: &Moment<'a>,
        shares: &'a [f64],
        pick: fn(Fit) -> Shape,
    ) -> Model<'a> {
        let Moment {
            config, reading, ..
        } = *moment;
        let shapes = self
            .tiers
            .iter()
            .map(|tier| tier.curve.fit.map(pick))
            .collect();
        let usual = |node: usize| {
            self.dependencies
                .get(node.checked_sub(reading.graph.tiers)?)?
                .get()
        };
        let fixed: Vec<f64> = (0..reading.graph.nodes)
            .map(|node| usual(node).unwrap_or(0.0))
            .collect();
        Model::new(
            &reading.graph,
            &reading.visits,
            shares,
            shapes,
            &fixed,
            (config.quantile, config.target.as_secs_f64()),
        )
    }

    fn learn_usage(&mut self, moment: &Moment, station: &Station) {
        let reading = moment.reading;
        let rate = reading.delays[station.head()].map_or(0.0, |delay| delay.rate);
        let is_settled = station
            .members
            .iter()
            .all(|tier| reading.tiers[*tier].is_settled);
        for &member in &station.members {
            let (tier, seen) = (&mut self.tiers[member], reading.tiers[member]);
            tier.first_replicas.get_or_insert(seen.ready);
            match seen.utilization {
                Some(utilization) if is_settled && rate > 0.0 => {
                    // Work on requests that then time out is not counted as requests.
                    let weight = if moment.standing.is_slow() { 0.02 } else { 1.0 } * reading.fresh;
                    tier.usage
                        .0
                        .add(utilization.level() * seen.ready, weight, USAGE_MEMORY);
                    tier.usage.1.add(rate, weight, USAGE_MEMORY);
                }
                _ => {}
            }
        }
    }

    fn learn_curve(&mut self, moment: &Moment, station: &Station, shares: &[f64], delay: Delay) {
        let Moment {
            now,
            config,
            reading,
            standing,
            pods,
        } = *moment;
        let (head, target) = (station.head(), config.target.as_secs_f64());
        let usage = self.usage(moment, station);
        let tier = &mut self.tiers[head];
        if std::mem::replace(&mut tier.members, station.members.len()) != station.members.len() {
            tier.curve = Curve::default();
        }
        let each = station_load(&station.members, shares, |tier| {
            1.0 / reading.tiers[tier].ready
        });
        let window = Point {
            load: delay.rate * each,
            delay: delay.own,
            callees: delay.callees,
            requests: delay.rate * reading.fresh,
            seconds: reading.fresh,
            at: now,
        };
        let visits = reading.visits[head];
        let base = tier.curve.fit.map_or(0.0, |fit| fit.likely.base);
        let excess = tier.curve.fit.map_or(0.0, |fit| {
            delay.own - base - fit.likely.wait(window.load, delay.callees)
        });
        tier.excess += excess * visits * reading.fresh;
        let is_queued = |own: f64, targets: f64| {
            own * visits.max(1.0) > targets * target && own > BACKLOG.1 * base
        };
        let last_delay = std::mem::replace(&mut tier.last_delay, delay.own);
        let is_masked = delay.is_masked(config, standing);
        tier.has_backlog = standing.is_slow() && !is_masked && is_queued(delay.own, BACKLOG.0);
        // While a backlog drains, delay is high at a load that did not cause it.
        let is_draining = is_queued(last_delay, 0.8) && delay.own < 0.8 * last_delay;
        // Behind another station's backlog, calls end early as their clients give up.
        let is_cut_short = standing.is_slow() && reading.mean > 3.0 * target;
        let is_settled = station
            .members
            .iter()
            .all(|tier| reading.tiers[*tier].is_settled);
        // Many pods are slow for a while after they are Ready, whatever their tier's `warmup` says.
        let may_be_cold = station
            .members
            .iter()
            .any(|tier| pods[*tier].joined_since(reading.end - reading.window - COLD));
        let is_new = !tier.curve.is_mature();
        let is_usable = window.load > 1e-6
            && window.requests >= 0.5
            && !is_draining
            && (config.stages.curves || tier.curve.fit.is_none());
        if is_usable && tier.has_backlog {
            if is_settled && (is_new || !may_be_cold) {
                let offered = reading.offered * visits * each;
                // The window in which a backlog begins was full for only a part of its time.
                let load = if is_queued(last_delay, BACKLOG.0) {
                    window.load
                } else {
                    window.load.max(offered)
                };
                tier.curve.overflow(Point { load, ..window }, offered);
            }
        } else if is_usable {
            let is_clean = is_settled
                && !is_masked
                && !is_cut_short
                && !(may_be_cold && excess > 0.25 * delay.own);
            let is_first = (tier.curve.fit.is_none() || (is_new && !standing.is_slow()))
                && !is_queued(delay.own, 0.3);
            if is_clean || is_first {
                tier.curve.observe(window);
            }
        }
        tier.is_exact = matches!(usage, Some(Utilization::Workers(_)));
        tier.curve.refit(now, usage, 0.1 * target / visits.max(1.0));
    }

    /// A station's utilization for each request a second on a replica.
    fn usage(&self, moment: &Moment, station: &Station) -> Option<Utilization> {
        let mut total = 0.0;
        let mut is_exact = true;
        for &member in &station.members {
            let (busy, rate) = self.tiers[member].usage;
            total += busy.get()? / rate.get()?;
            is_exact &= matches!(
                moment.reading.tiers[member].utilization?,
                Utilization::Workers(_)
            );
        }
        (total > 0.0).then_some(if is_exact {
            Utilization::Workers(total)
        } else {
            Utilization::Cpu(total)
        })
    }
}
