//! The `Adaptive` strategy: forecast the load, learn the curves, allocate, and correct.

mod correction;
mod curve;
mod demand;
mod forecast;
mod limit;
mod link;
mod load;
mod model;
mod patience;
mod plan;
mod regret;
mod risk;
mod season;
mod service;
mod station;
mod surges;
mod traffic;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use correction::Correction;
use demand::Demands;
use patience::Patience;
use plan::Planner;
use risk::Risk;
use service::Service;
use station::Knowledge;
use traffic::Traffic;

use crate::{
    Reason,
    controller::{Moment, Wish},
    state::reorder,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Adaptive {
    traffic: Traffic,
    service: Service,
    correction: Correction,
    risk: Risk,
    patience: Patience,
}

impl Adaptive {
    /// The replicas for each tier, and the load that they provide for.
    pub(crate) fn wishes(&mut self, moment: &Moment, may_learn: bool) -> (Vec<Wish>, Option<f64>) {
        let Moment {
            config,
            reading,
            pods,
            ..
        } = *moment;
        self.patience.observe(moment, self.traffic.load.minute());
        let hold = self.patience.hold(config);
        if reading.fresh > 0.0 {
            self.traffic.learn(moment, hold);
            if may_learn {
                self.learn(moment);
            }
        }

        let noise = self
            .service
            .link
            .noise(60.0 * self.traffic.load.recent(), config.quantile);
        let forecasts = self.traffic.forecasts(moment, risk::of_load(config), hold);
        let margins = self
            .risk
            .margins(config, &forecasts, noise, self.traffic.load.relative());
        let shares = self.service.shares(moment);
        let demands = Demands {
            moment,
            service: &self.service,
            shares: &shares,
            forecasts: &forecasts,
            margins: &margins.load,
            boosts: &self.correction.boosts,
            standby: self.traffic.standby(config, self.risk.debt),
            is_recovering: self.traffic.is_recovering(moment),
        };
        let model = self.service.model(moment, &shares);
        let mut planner = Planner {
            model,
            link: &self.service.link,
            tiers: &config.tiers,
            aim: margins.aim,
        };
        let choice = self.patience.choose(moment, &mut planner, &demands);
        self.risk
            .note_elasticity(choice.elasticity, config.interval.as_secs_f64());

        let mut wishes = Wish::hold(pods, Reason::Steady);
        for station in &reading.graph.stations {
            let known = &self.service.tiers[station.head()];
            // With no curve there is no plan, unless there is no traffic either.
            let rate = self.traffic.load.recent() * reading.visits[station.head()];
            if known.curve.fit.is_none() && moment.standing.pressure.is_some() && rate > 0.01 {
                continue;
            }
            for &tier in &station.members {
                let replicas = self.restrain(
                    moment,
                    tier,
                    known,
                    choice.replicas[tier],
                    choice.cheapest[tier],
                );
                wishes[tier] = Wish {
                    replicas,
                    reason: reason(
                        moment,
                        known,
                        replicas.cmp(&pods[tier].live.wanted),
                        choice.needed[tier].is_standby,
                    ),
                    capacity: known
                        .curve
                        .capacity()
                        .map(|capacity| capacity / shares[tier]),
                };
            }
        }
        (
            wishes,
            choice
                .needed
                .iter()
                .map(|demand| demand.load)
                .reduce(f64::max),
        )
    }

    /// Goes back to what was known of the service `before` a trial that failed.
    pub(crate) fn unlearn(&mut self, before: Self) {
        (self.service, self.correction, self.risk) =
            (before.service, before.correction, before.risk);
    }

    pub(crate) fn interrupt(&mut self) {
        self.correction.interrupt();
        self.patience.interrupt();
    }

    /// Forgets what holds for one percentile only.
    pub(crate) fn forget_percentile(&mut self) {
        self.service.link = link::Link::default();
    }

    pub(crate) fn reorder(&mut self, origins: &[Option<usize>]) {
        reorder(&mut self.traffic.outlooks, origins);
        reorder(&mut self.patience.regrets, origins);
        reorder(&mut self.service.tiers, origins);
        reorder(&mut self.correction.boosts, origins);
    }

    fn learn(&mut self, moment: &Moment) {
        let Moment {
            now,
            config,
            reading,
            standing,
            pods,
        } = *moment;
        if reading.is_complete
            || standing.is_slow()
            || self
                .service
                .tiers
                .iter()
                .all(|tier| tier.curve.fit.is_none())
        {
            self.service.learn(moment);
        }
        // A miss that more replicas were not allowed to prevent is no reason for wider margins.
        let is_held = |tier: usize| {
            let is_bounded = pods[tier].live.wanted >= config.tiers[tier].max_replicas
                || pods[tier].is_stalled(now);
            is_bounded && self.service.tiers[tier].has_backlog
        };
        if moment.is_in_control() && !(0..pods.len()).any(is_held) {
            if config.stages.network {
                self.correction.adjust(moment, &self.service);
            }
            if let Some(minute) = standing.minute {
                self.risk.score(config, minute);
            }
        }
    }

    /// What one tier should ask for, where the plan has `planned` and would do with `cheapest`.
    fn restrain(
        &self,
        moment: &Moment,
        tier: usize,
        known: &Knowledge,
        planned: u32,
        cheapest: u32,
    ) -> u32 {
        let (pods, live) = (&moment.pods[tier], moment.pods[tier].live);
        if pods.is_stalled(moment.now) && cheapest > live.ready {
            // Pods that never became Ready serve nothing.
            return cheapest.saturating_add(live.wanted - live.ready);
        }
        let regretted = self.patience.regrets[tier].floor(moment.now, self.traffic.load.minute());
        // Regret settles close calls only; a faster release makes far fewer replicas do.
        let is_close = f64::from(planned.saturating_add(1)) >= 0.93 * f64::from(live.wanted);
        // Only traffic can settle a doubt, so an idle service does not wait for that.
        let has_traffic = self.traffic.load.recent() * moment.reading.window >= 5.0;
        let floor = if known.curve.is_in_doubt() && has_traffic {
            live.wanted
        } else if is_close {
            regretted.min(live.wanted)
        } else {
            0
        };
        // With no more load, replicas here would only make up for the tier that is at fault.
        let is_blameless =
            moment.standing.is_slow() && !known.is_suspect && !self.traffic.has_risen(moment);
        // Growth that only the lower bound asks for is left to its guard, which says so.
        let may_grow = !is_blameless && planned > moment.config.tiers[tier].min_replicas;
        planned
            .min(if may_grow { u32::MAX } else { live.wanted })
            .max(floor)
    }
}

fn reason(moment: &Moment, known: &Knowledge, change: Ordering, is_standby: bool) -> Reason {
    match change {
        Ordering::Greater if known.has_backlog || known.is_refusing() => Reason::Saturated,
        Ordering::Greater if moment.standing.is_slow() => Reason::LatencyHigh,
        Ordering::Greater | Ordering::Equal if is_standby => Reason::Standby,
        Ordering::Greater => Reason::LoadRising,
        _ if moment.standing.pressure.is_none() => Reason::Idle,
        Ordering::Less => Reason::SpareCapacity,
        Ordering::Equal => Reason::Steady,
    }
}
