//! Learns how much a replica is allowed, where a rate limit or a short queue refuses the rest.
//!
//! Admitted requests stay fast behind such a limit, so no delay curve shows it.

use serde::{Deserialize, Serialize};

use super::{model::station_load, station::Knowledge};
use crate::{controller::Moment, graph::Station, reading::Reading};

/// Seconds after the last refusals for which a limit is believed.
const TRUST: f64 = 21_600.0;
/// While requests are refused, the load is still rising or only partly seen, so this much is added.
const HEADROOM: f64 = 1.15;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Limit {
    /// Requests a second for each replica.
    admitted: f64,
    /// When requests were last refused.
    at: f64,
    /// Requests a second that were served, and refused, in the worst window of refusals that go on.
    worst: Option<(f64, f64)>,
}

/// Refusals are put down to the station that is nearest to full when they begin.
pub(super) fn learn(tiers: &mut [Knowledge], moment: &Moment, shares: &[f64]) {
    let (reading, stations) = (moment.reading, &moment.reading.graph.stations);
    let each = |station: &Station| {
        let share = |tier: usize| 1.0 / reading.tiers[tier].ready;
        station_load(&station.members, shares, share) * reading.visits[station.head()]
    };
    let fullness = |station: &&Station| {
        let capacity = tiers[station.head()].curve.capacity();
        capacity.map_or(0.0, |capacity| each(station) / capacity)
    };
    let fullest = (stations.iter()).max_by(|a, b| fullness(a).total_cmp(&fullness(b)));
    let refusing = tiers.iter().position(Knowledge::is_refusing);
    let blamed = refusing.or(fullest.map(Station::head));
    for station in stations {
        let limit = &mut tiers[station.head()].limit;
        let is_to_blame = blamed == Some(station.head());
        let admitted = reading.served * each(station);
        *limit = Limit::after(*limit, moment, station, admitted, is_to_blame);
    }
}

impl Limit {
    /// The limit after one more window, in which each replica served `admitted` requests a second.
    fn after(
        before: Option<Self>,
        moment: &Moment,
        station: &Station,
        admitted: f64,
        is_to_blame: bool,
    ) -> Option<Self> {
        let Moment { now, reading, .. } = *moment;
        let (served, refused) = (reading.served, reading.refused);
        // While pods come and go, the load on each is only a guess.
        let proven = if reading.is_settled(station) {
            admitted
        } else {
            0.0
        };
        let before = before.filter(|limit| (0.0..TRUST).contains(&(now - limit.at)));
        let are_many = refused > (1.0 - moment.config.quantile) * reading.offered;
        if are_many && is_to_blame && refused * reading.window >= 5.0 && served > 0.0 {
            // More pods may be admitted late, or never. Neither lowers what one is known to take.
            let running = before.filter(Self::is_refusing);
            let worst = running.and_then(|limit| limit.worst);
            return Some(Self {
                admitted: running.map_or(admitted, |limit| limit.admitted.max(proven)),
                at: now,
                worst: worst
                    .filter(|worst| worst.1 > refused)
                    .or(Some((served, refused))),
            });
        }
        // Refusals that ended with no more served were not for want of replicas.
        let has_helped = |limit: &Self| {
            limit
                .worst
                .is_none_or(|worst| served > worst.0 + worst.1 / 2.0)
        };
        before.filter(has_helped).map(|limit| Self {
            admitted: limit.admitted.max(proven),
            worst: None,
            ..limit
        })
    }

    pub(super) fn is_refusing(&self) -> bool {
        self.worst.is_some()
    }

    /// The replicas that admit `load`, or the load that is being refused if that is more.
    pub(super) fn replicas(self, load: f64, reading: &Reading) -> f64 {
        let refused = self.worst.map_or(0.0, |_| HEADROOM * reading.offered);
        load.max(refused) / self.admitted
    }
}
