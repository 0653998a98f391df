//! What has been learned of the service: a delay curve for each station, and their calibration.

use serde::{Deserialize, Serialize};

use super::{
    limit,
    link::Link,
    model::{Model, station_load},
    station::Knowledge,
};
use crate::{Utilization, controller::Moment, graph::Station, smoothing::Mean};

/// The share of the whole cost that each stall buys for its station, and the most room in all.
const STALL_ROOM: (f64, f64) = (0.05, 2.0);
/// Minutes over which stalls are forgotten.
const STALL_MEMORY: f64 = 360.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Service {
    pub(super) tiers: Vec<Knowledge>,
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
            ..
        } = *moment;
        self.dependencies
            .resize(reading.graph.dependencies().len(), Mean::default());
        for (usual, delay) in self
            .dependencies
            .iter_mut()
            .zip(&reading.delays[reading.graph.tiers..])
        {
            // An outage of a dependency is not its usual delay, nor is the window in which it ends.
            if let Some(delay) = delay.filter(|_| !standing.is_slow()) {
                let own = delay.own.min(2.0 * usual.or(delay.own));
                usual.add(own, reading.fresh, 120.0);
            }
        }
        for station in &reading.graph.stations {
            for &tier in &station.members {
                self.tiers[tier].learn_usage(moment, station, tier);
            }
        }
        let shares = self.shares(moment);
        for station in &reading.graph.stations {
            if let Some(delay) = reading.delays[station.head()] {
                let each = station_load(&station.members, &shares, |tier| {
                    1.0 / reading.tiers[tier].ready
                });
                let usage = self.usage(moment, station);
                self.tiers[station.head()].learn_curve(moment, station, delay, each, usage);
            }
        }

        limit::learn(&mut self.tiers, moment, &shares);

        let waits = self.waits(moment);
        let longest = waits.iter().copied().fold(0.0, f64::max);
        let is_queueing = longest > 0.25 * config.target.as_secs_f64();
        for (tier, wait) in self.tiers.iter_mut().zip(waits) {
            tier.is_suspect = !is_queueing || wait > 0.25 * longest;
        }
        self.calibrate(moment, &shares);
    }

    /// Holds the model against the measured percentile.
    fn calibrate(&mut self, moment: &Moment, shares: &[f64]) {
        let Moment {
            config,
            reading,
            standing,
            pods,
            ..
        } = *moment;
        self.is_spoilt |= self.tiers.iter().any(|tier| tier.has_backlog)
            || pods.iter().any(|pods| pods.live.rolling_out);
        let mut model = self.model(moment, shares);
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
                tier.stalls = tier.stalls * (1.0 - 1.0 / STALL_MEMORY) + f64::from(is_to_blame);
                tier.excess = 0.0;
            }
        }
    }

    /// By tier, the seconds that a user's request waits in the station that it heads.
    pub(super) fn waits(&self, moment: &Moment) -> Vec<f64> {
        let reading = moment.reading;
        let wait = |(head, tier): (usize, &Knowledge)| {
            let base = tier.curve.fit.map_or(0.0, |fit| fit.likely.base);
            let delay = reading.delays[head].filter(|delay| !delay.is_masked);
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
            let head = station.head();
            let capacity = self.tiers[head].curve.capacity().unwrap_or(f64::MAX);
            moment.config.tiers[head].cost * moment.reading.visits[head] / capacity
        };
        let whole: f64 = moment.reading.graph.stations.iter().map(cost).sum();
        let cheapness = (whole / cost(station).max(1e-12) - 3.0).max(0.0);
        let known = &self.tiers[station.head()];
        // A long request holds up only one worker of a pool.
        let pool = known
            .curve
            .fit
            .filter(|_| known.is_exact)
            .map_or(1.0, |fit| fit.likely.capacity(0.0) * fit.likely.base);
        (STALL_ROOM.0 * known.stalls * cheapness).min(STALL_ROOM.1) / pool.max(1.0)
    }

    pub(super) fn model<'a>(&self, moment: &Moment<'a>, shares: &'a [f64]) -> Model<'a> {
        let Moment {
            config, reading, ..
        } = *moment;
        let shapes = self
            .tiers
            .iter()
            .map(|tier| tier.curve.fit.map(|fit| fit.likely))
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
