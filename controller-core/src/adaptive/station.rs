//! Decides what each window says of a station, and what its curve may learn from it.

use serde::{Deserialize, Serialize};

use super::{
    curve::{Curve, Point},
    limit::Limit,
};
use crate::{Utilization, controller::Moment, graph::Station, own_time::Delay, smoothing::Mean};

/// Own delay of this many targets is a backlog, if it is also three times the base.
const BACKLOG: f64 = 1.3;
/// Seconds after pods join for which high delay may be theirs alone.
const COLD: f64 = 60.0;
const USAGE_MEMORY: f64 = 240.0;
/// Work for each request that is off by this factor, over this many requests, is that of a release.
const NEW_WORK: (f64, f64) = (1.3, 200.0);

/// What has been learned of one tier, and of the station that it heads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Knowledge {
    pub(super) curve: Curve,
    pub(super) limit: Option<Limit>,
    /// The number of tiers that the curve covers.
    members: usize,
    /// Busy replicas by its utilization, and requests a second, over the same windows.
    pub(super) usage: (Mean, Mean),
    /// Its replicas when first seen: the only word on its work where it has no utilization.
    pub(super) first_replicas: Option<f64>,
    /// The last window's own delay.
    last_delay: f64,
    pub(super) has_backlog: bool,
    /// It holds a good part of the waiting, so a miss may be its fault.
    pub(super) is_suspect: bool,
    /// Its workers are counted, so its capacity needs no exploring.
    pub(super) is_exact: bool,
    /// Seconds above its curve, summed over the running minute.
    pub(super) excess: f64,
    /// Recent minutes in which it put the percentile far above the model, as rare long requests do.
    pub(super) stalls: f64,
}

impl Knowledge {
    pub(super) fn is_refusing(&self) -> bool {
        self.limit.as_ref().is_some_and(Limit::is_refusing)
    }

    /// Learns how busy `tier`, a member of `station`, is at the station's rate.
    pub(super) fn learn_usage(&mut self, moment: &Moment, station: &Station, tier: usize) {
        let reading = moment.reading;
        let seen = reading.tiers[tier];
        self.first_replicas.get_or_insert(seen.ready);
        if let (Some(utilization), Some(delay)) = (seen.utilization, reading.delays[station.head()])
            && reading.is_settled(station)
        {
            // Work on requests that then time out is not counted as requests.
            let weight = if moment.standing.is_slow() { 0.02 } else { 1.0 } * reading.fresh;
            let busy = utilization.level() * seen.ready;
            let usual = self.usage.0.or(busy) / self.usage.1.or(delay.rate) * delay.rate;
            let is_new =
                (busy / usual).max(usual / busy) > NEW_WORK.0 && delay.rate * weight >= NEW_WORK.1;
            let memory = if is_new { weight / 2.0 } else { USAGE_MEMORY };
            self.usage.0.add(busy, weight, memory);
            self.usage.1.add(delay.rate, weight, memory);
        }
    }

    /// `each` is the share of the station's load on a replica, and `usage` its utilization for
    /// each request a second on one.
    pub(super) fn learn_curve(
        &mut self,
        moment: &Moment,
        station: &Station,
        delay: Delay,
        each: f64,
        usage: Option<Utilization>,
    ) {
        let Moment {
            now,
            config,
            reading,
            ..
        } = *moment;
        if std::mem::replace(&mut self.members, station.members.len()) != station.members.len() {
            self.curve = Curve::default();
        }
        let window = Point {
            load: delay.rate * each,
            delay: delay.own,
            callees: delay.callees,
            requests: delay.rate * reading.fresh,
            seconds: reading.fresh,
            at: now,
        };
        let visits = reading.visits[station.head()];
        self.curve.skew = delay.skew;
        self.file(
            moment,
            station,
            delay,
            window,
            reading.offered * visits * each,
        );
        self.last_delay = delay.own;
        self.is_exact = matches!(usage, Some(Utilization::Workers(_)));
        // A tenth of the target is about the wait that a plan leaves a station.
        self.curve.refit(
            now,
            usage,
            0.1 * config.target.as_secs_f64() / visits.max(1.0),
        );
    }

    /// Gives a window to the curve as an operating point or as a cliff, or drops it as misleading.
    fn file(
        &mut self,
        moment: &Moment,
        station: &Station,
        delay: Delay,
        window: Point,
        offered: f64,
    ) {
        let Moment {
            config,
            reading,
            standing,
            pods,
            ..
        } = *moment;
        let (target, visits) = (config.target.as_secs_f64(), reading.visits[station.head()]);
        let likely = self.curve.fit.map(|fit| fit.likely);
        let excess = likely.map_or(0.0, |shape| {
            delay.own - shape.delay(window.load, delay.callees)
        });
        self.excess += if delay.is_masked {
            0.0
        } else {
            excess * visits * reading.fresh
        };
        let is_queued = |own: f64, targets: f64| {
            own * visits.max(1.0) > targets * target
                && likely.is_none_or(|shape| own > 3.0 * shape.base)
        };
        let is_masked = delay.is_masked;
        self.has_backlog = standing.is_slow() && !is_masked && is_queued(delay.own, BACKLOG);

        // While a backlog drains, delay is high at a load that did not cause it.
        let is_draining = is_queued(self.last_delay, 0.8) && delay.own < 0.8 * self.last_delay;
        if window.load < 1e-6
            || window.requests < 0.5
            || is_draining
            || (likely.is_some() && !config.stages.curves)
        {
            return;
        }
        // Many pods are slow for a while after they are Ready, whatever their tier's `warmup` says.
        let may_be_cold = station
            .members
            .iter()
            .any(|tier| pods[*tier].joined_since(reading.end - reading.window - COLD));
        let (is_new, is_settled) = (!self.curve.is_mature(), reading.is_settled(station));
        if self.has_backlog {
            self.curve.doubt(window.seconds);
            // Once clients give up, what a tier completes is no measure of what its workers can do.
            let is_garbled = self.is_exact && reading.mean > 4.0 * target;
            if is_settled && (is_new || !(may_be_cold || is_garbled)) {
                let is_first = !is_queued(self.last_delay, BACKLOG);
                self.curve.overflow(window, offered, is_first);
            }
            return;
        }
        // Behind another station's backlog, calls end early as their clients give up.
        let is_cut_short = standing.is_slow() && reading.mean > 3.0 * target;
        let is_cold = may_be_cold && excess > 0.25 * delay.own;
        let is_clean = is_settled && !(is_masked || is_cut_short || is_cold);
        // A rough first curve is better than none.
        let is_first = (likely.is_none() || (is_new && !standing.is_slow() && !is_masked))
            && !(standing.is_slow() && is_queued(delay.own, 0.3));
        if is_clean || is_first {
            self.curve.observe(window);
        }
    }
}
