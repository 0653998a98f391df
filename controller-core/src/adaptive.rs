//! The `Adaptive` strategy: forecast the load, learn the curves, allocate, and correct.

mod correction;
mod curve;
mod forecast;
mod link;
mod model;
mod plan;
mod regret;
mod risk;
mod season;
mod service;
mod surges;

use serde::{Deserialize, Serialize};

use correction::Correction;
use forecast::{Forecast, Load, Outlook};
use plan::{Demand, Planner};
use regret::Regret;
use risk::Risk;
use service::Service;
use surges::Surges;

use crate::{
    Config, Reason,
    controller::{Moment, Wish},
    smoothing::Mean,
    state::reorder,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Adaptive {
    load: Load,
    /// By tier, as their pods take different times to start.
    outlooks: Vec<Outlook>,
    regrets: Vec<Regret>,
    surges: Surges,
    service: Service,
    correction: Correction,
    risk: Risk,
    /// Changes of a tier's count an hour.
    churn: Mean,
    /// Seconds for which a cheaper plan has existed.
    spare_for: f64,
    /// Seconds since the target was missed.
    calm_for: f64,
    /// The load while it was last met.
    calm_load: Mean,
}

impl Adaptive {
    /// The replicas for each tier, and the load that they provide for.
    pub(crate) fn wishes(&mut self, moment: &Moment, may_learn: bool) -> (Vec<Wish>, Option<f64>) {
        let Moment {
            config,
            reading,
            standing,
            pods,
            ..
        } = *moment;
        if reading.fresh > 0.0 {
            self.learn(moment, may_learn);
        }
        let forecasts = self.forecasts(moment);
        let shares = self.service.shares(moment);
        let noise = self
            .service
            .link
            .noise(60.0 * self.load.recent(), config.quantile);
        let margins = self
            .risk
            .margins(config, &forecasts, noise, self.load.relative());
        let demands = |level: &dyn Fn(&Forecast) -> f64| {
            self.demands(moment, &shares, &forecasts, &margins.load, level)
        };

        let interval = config.interval.as_secs_f64();
        // The busier it has been, the more must be to gain before replicas go.
        let band = 0.01 + 0.02 * self.restlessness();
        let (needed, kept) = (
            demands(&|forecast| forecast.expected),
            demands(&|forecast| forecast.held * (1.0 + band)),
        );
        let ahead = demands(&|forecast| forecast.expected * (1.0 + 0.5 * band));
        let model = self.service.model(moment, &shares, |fit| fit.cautious);
        let mut planner = Planner {
            model,
            link: &self.service.link,
            tiers: &config.tiers,
            aim: margins.aim,
        };

        let live: Vec<u32> = pods.iter().map(|pods| pods.live.wanted.max(1)).collect();
        let mut replicas = planner.grown(&needed, &live);
        let cheapest = planner.cheapest(&kept);
        self.spare_for = if planner.cost(&cheapest) < planner.cost(&live) - 1e-9 {
            self.spare_for + interval
        } else {
            0.0
        };
        if replicas != live {
            replicas = planner.grown(&ahead, &live);
        } else if self.spare_for > 2.0 * interval {
            let needs_more = cheapest.iter().zip(&live).any(|(ideal, live)| ideal > live);
            replicas.clone_from(&cheapest);
            if needs_more {
                replicas
                    .iter_mut()
                    .zip(&live)
                    .for_each(|(ideal, live)| *ideal = (*ideal).max(*live));
                let mut fewer = live.clone();
                planner.shrink(&kept, &mut fewer);
                // Replicas move to another tier only when none can simply go, and they come first.
                if fewer != live || self.spare_for < 12.0 * interval {
                    replicas = fewer;
                }
            }
        }
        let elasticity = planner.elasticity(&kept, &cheapest);
        self.risk.note_elasticity(elasticity, interval);

        let has_more_load = self
            .calm_load
            .get()
            .is_none_or(|calm| reading.offered.max(self.load.recent()) > 1.15 * calm);
        let mut wishes = Wish::hold(pods, Reason::Steady);
        for station in &reading.graph.stations {
            let known = &self.service.tiers[station.head()];
            for &tier in &station.members {
                let (wish, live) = (&mut wishes[tier], pods[tier].live);
                if known.curve.fit.is_none()
                    && standing.pressure.is_some()
                    && !known.has_backlog
                    && self.load.recent() * reading.visits[station.head()] > 0.01
                {
                    continue;
                }
                wish.capacity = known
                    .curve
                    .fit
                    .map(|fit| fit.likely.capacity(known.curve.callees.or(0.0)) / shares[tier]);
                wish.replicas = replicas[tier];
                wish.replicas = wish.replicas.max(
                    self.regrets[tier]
                        .floor(moment.now, self.load.minute())
                        .min(live.wanted),
                );
                if known.curve.is_in_doubt() {
                    wish.replicas = wish.replicas.max(live.wanted);
                }
                // With no more load, replicas here would only make up for the tier that is at fault.
                if standing.is_slow() && !known.is_suspect && !has_more_load {
                    wish.replicas = wish.replicas.min(live.wanted);
                }
                // Growth that only the lower bound asks for is left to its guard, which says so.
                if wish.replicas == config.tiers[tier].min_replicas {
                    wish.replicas = wish.replicas.min(live.wanted);
                }
                if pods[tier].is_stalled(moment.now) {
                    // Pods that never became Ready serve nothing, and Kubernetes removes them first.
                    let missing = live.wanted - live.ready;
                    wish.replicas = if cheapest[tier] > live.ready {
                        cheapest[tier].saturating_add(missing)
                    } else {
                        wish.replicas
                    };
                }
                wish.reason = match wish.replicas.cmp(&live.wanted) {
                    std::cmp::Ordering::Greater if known.has_backlog => Reason::Saturated,
                    std::cmp::Ordering::Greater if standing.is_slow() => Reason::LatencyHigh,
                    std::cmp::Ordering::Greater | std::cmp::Ordering::Equal
                        if needed[tier].is_standby =>
                    {
                        Reason::Standby
                    }
                    std::cmp::Ordering::Greater => Reason::LoadRising,
                    _ if standing.pressure.is_none() => Reason::Idle,
                    std::cmp::Ordering::Less => Reason::SpareCapacity,
                    std::cmp::Ordering::Equal => Reason::Steady,
                };
            }
        }
        for (regret, pods) in self
            .regrets
            .iter_mut()
            .zip(pods)
            .filter(|_| moment.is_in_control())
        {
            regret.note(
                moment.now,
                self.load.minute(),
                pods.wanted_before,
                pods.live.wanted,
            );
        }
        let changes = pods
            .iter()
            .filter(|pods| pods.wanted_before != pods.live.wanted && moment.is_in_control())
            .count();
        let per_tier = 3.0 / pods.len().max(3) as f64;
        self.churn
            .add(changes as f64 * per_tier * 240.0, 1.0, 240.0);
        (
            wishes,
            needed.iter().map(|demand| demand.load).reduce(f64::max),
        )
    }

    /// Goes back to what was known of the service `before` a trial that failed.
    pub(crate) fn unlearn(&mut self, before: Self) {
        (self.service, self.correction, self.risk) =
            (before.service, before.correction, before.risk);
    }

    pub(crate) fn interrupt(&mut self) {
        self.correction.interrupt();
        self.spare_for = 0.0;
    }

    /// Forgets what holds for one percentile only.
    pub(crate) fn forget_percentile(&mut self) {
        self.service.link = link::Link::default();
    }

    pub(crate) fn reorder(&mut self, origins: &[Option<usize>]) {
        reorder(&mut self.outlooks, origins);
        reorder(&mut self.regrets, origins);
        reorder(&mut self.service.tiers, origins);
        reorder(&mut self.correction.boosts, origins);
        if self.churn.get().is_none() {
            self.churn = Mean::guess(8.0, 120.0);
        }
    }

    /// Seconds for which replicas stay after they were last needed.
    fn hold(&self, config: &Config) -> f64 {
        (4.0 * config.interval.as_secs_f64()).clamp(20.0, 300.0) * (1.0 + 2.0 * self.restlessness())
    }

    /// Near 0 while counts seldom change, and 1 at the usual rate of change.
    fn restlessness(&self) -> f64 {
        (self.churn.or(0.0) / 18.0).powi(4).min(5.0)
    }

    fn learn(&mut self, moment: &Moment, may_learn: bool) {
        let Moment {
            config,
            reading,
            standing,
            pods,
            ..
        } = *moment;
        // Lost traffic is not less load.
        let offered = if reading.is_complete {
            reading.offered
        } else {
            reading.offered.max(self.load.recent())
        };
        self.load.add(reading.end, offered, reading.fresh);
        let spread = self
            .outlooks
            .iter()
            .map(|outlook| outlook.spread(self.load.recent()))
            .fold(f64::MAX, f64::min);
        if self.load.follow_shift(
            spread,
            reading.fresh,
            (3.0 * reading.window).clamp(20.0, 60.0),
        ) {
            self.outlooks.iter_mut().for_each(Outlook::withdraw);
        }
        let hold = self.hold(config);
        for (tier, outlook) in self.outlooks.iter_mut().enumerate() {
            outlook.learn(&self.load, reading.end, horizon(moment, tier), hold);
        }
        let surprise = self
            .outlooks
            .iter()
            .find_map(|outlook| outlook.surprise)
            .filter(|_| config.stages.forecast);
        self.surges
            .add(moment.now, reading.fresh, self.load.minute(), surprise);
        if !may_learn {
            return;
        }
        if reading.is_complete || standing.is_slow() || self.service.tiers[0].curve.fit.is_none() {
            self.service.learn(moment);
        }
        self.calm_for = if standing.is_slow() {
            0.0
        } else {
            (self.calm_for + reading.fresh).min(3600.0)
        };
        if !standing.is_slow() {
            self.calm_load.add(offered, reading.fresh, 120.0);
        }
        let is_held = |tier: usize| {
            let is_bounded = pods[tier].live.wanted >= config.tiers[tier].max_replicas
                || pods[tier].is_stalled(moment.now);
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

    fn forecasts(&mut self, moment: &Moment) -> Vec<Forecast> {
        let config = moment.config;
        if !config.stages.forecast {
            let last = self.load.recent();
            return vec![
                Forecast {
                    expected: last,
                    margin: 0.0,
                    held: last
                };
                self.outlooks.len()
            ];
        }
        let hold = self.hold(config);
        let risk = self.risk.of_load(config);
        let forecast = |(tier, outlook): (usize, &mut Outlook)| {
            outlook.forecast(&self.load, moment.now, horizon(moment, tier), risk, hold)
        };
        self.outlooks.iter_mut().enumerate().map(forecast).collect()
    }

    /// What each tier must be ready for, if the load to expect is `level` of its forecast.
    fn demands(
        &self,
        moment: &Moment,
        shares: &[f64],
        forecasts: &[Forecast],
        margins: &[f64],
        level: &dyn Fn(&Forecast) -> f64,
    ) -> Vec<Demand> {
        let Moment {
            config, reading, ..
        } = *moment;
        let mut demands = vec![Demand::default(); forecasts.len()];
        let standby =
            self.surges
                .standby(self.load.minute(), config.violation_budget, self.risk.debt);
        for station in &reading.graph.stations {
            let known = &self.service.tiers[station.head()];
            let callees = known.curve.callees.or(0.0);
            let stalls = self.service.room_for_stalls(moment, station);
            // While another station is to blame, this one grows only for what its curve shows.
            let needs_proof = !known.is_exact
                && (known.has_backlog
                    || self.calm_for > 2.0 * moment.lag()
                    || (known.is_suspect && moment.standing.is_slow()));
            // Spare capacity is what clears a backlog.
            let backlog = if known.has_backlog {
                (reading.mean / 30.0).min(0.3)
            } else {
                0.0
            };
            for &tier in &station.members {
                let expected = level(&forecasts[tier])
                    * (1.0 + backlog)
                    * self.correction.boosts[station.head()].exp();
                let load = (expected * margins[tier].exp() * (1.0 + stalls)).max(standby);
                let work = reading.visits[station.head()] * shares[tier];
                let least = known.curve.fit.map_or(0.0, |fit| {
                    let unproven = if needs_proof {
                        expected / known.curve.reach(callees)
                    } else {
                        0.0
                    };
                    (load / (0.97 * fit.cautious.capacity(callees))).max(unproven)
                });
                let least = (work * least).ceil().min(1e6) as u32;
                demands[tier] = Demand {
                    load,
                    is_standby: standby > 0.0 && load == standby,
                    least: least.max(config.tiers[tier].min_replicas).max(1),
                };
            }
        }
        demands
    }
}

/// Seconds from the middle of the window until pods that are asked for at the next step serve.
fn horizon(moment: &Moment, tier: usize) -> f64 {
    moment.lag() + moment.pods[tier].startup() + 0.5 * moment.config.interval.as_secs_f64()
}
