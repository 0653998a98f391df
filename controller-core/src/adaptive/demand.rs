//! Works out what each tier must be ready for.

use super::{curve::FULL, forecast::Forecast, service::Service};
use crate::controller::Moment;

/// A backlog should clear in about this many seconds, with at most this share of extra capacity.
const CLEARING: (f64, f64) = (30.0, 0.3);
const MOST_REPLICAS: f64 = 1e6;

/// What one tier must be ready for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Demand {
    /// User requests a second, margin included.
    pub(super) load: f64,
    /// That load is a surge that may come, and not the forecast.
    pub(super) is_standby: bool,
    /// Fewer replicas would be full, refuse requests, or be on unknown ground.
    pub(super) least: u32,
}

/// All that goes into the demands. The slices are by tier.
pub(super) struct Demands<'a> {
    pub(super) moment: &'a Moment<'a>,
    pub(super) service: &'a Service,
    pub(super) shares: &'a [f64],
    pub(super) forecasts: &'a [Forecast],
    pub(super) margins: &'a [f64],
    pub(super) boosts: &'a [f64],
    pub(super) standby: f64,
    pub(super) is_recovering: bool,
}

impl Demands<'_> {
    /// The demands if the load to expect is `level` of each tier's forecast.
    pub(super) fn at(&self, level: impl Fn(&Forecast) -> f64) -> Vec<Demand> {
        let Moment {
            config,
            reading,
            standing,
            pods,
            ..
        } = *self.moment;
        let mut demands = vec![Demand::default(); self.forecasts.len()];
        for station in &reading.graph.stations {
            let head = station.head();
            let known = &self.service.tiers[head];
            let stalls = self.service.room_for_stalls(self.moment, station);
            let backlog = if known.has_backlog {
                (reading.mean / CLEARING.0).min(CLEARING.1)
            } else {
                0.0
            };
            // While another station is to blame, this one grows only for what its curve shows.
            let is_excused = self.is_recovering
                && !known.has_backlog
                && !(known.is_suspect && standing.is_slow());
            let reach = if known.is_exact {
                f64::MAX
            } else {
                known.curve.reach()
            };
            let capacity = known
                .curve
                .fit
                .map(|fit| FULL * fit.likely.capacity(known.curve.callees()));
            for &tier in &station.members {
                let expected =
                    level(&self.forecasts[tier]) * (1.0 + backlog) * self.boosts[head].exp();
                let forecast = expected * self.margins[tier].exp() * (1.0 + stalls);
                let load = forecast.max(self.standby);
                let replicas = |busy: f64| {
                    let count = busy * reading.visits[head] * self.shares[tier];
                    count.ceil().min(MOST_REPLICAS) as u32
                };
                let mut proven = replicas(capacity.map_or(0.0, |_| expected / reach));
                if is_excused {
                    proven = proven.min(pods[tier].live.wanted);
                }
                let full = replicas(capacity.map_or(0.0, |capacity| load / capacity));
                let admitting = replicas(
                    known
                        .limit
                        .map_or(0.0, |limit| limit.replicas(load, reading)),
                );
                let least = proven.max(full).max(admitting);
                demands[tier] = Demand {
                    load,
                    is_standby: self.standby > forecast,
                    least: least.max(config.tiers[tier].min_replicas).max(1),
                };
            }
        }
        demands
    }
}
