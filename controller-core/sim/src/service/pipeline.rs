//! Plays a plain chain a tier at a time, with no events.
//!
//! Where nothing behind a tier can hold it up, a call's end is known as it arrives: it starts when
//! the first of its pod's workers is free (Kiefer and Wolfowitz's recursion for G/G/c).

use std::ops::Range;

use super::{Clients, Ending, Station, earlier, later, nearest};
use crate::{Change, Scenario};

/// Each call costs a pass over its pod's workers.
const MOST_WORKERS: u32 = 32;
/// A pod seldom holds more calls than this, so they can be counted without a branch.
const FEW: usize = 8;

/// A call that has been placed in its pod's queue.
#[derive(Clone, Copy, Default)]
struct Call {
    arrived: f64,
    start: f64,
    end: f64,
    request: u64,
}

#[derive(Default)]
struct Stage {
    /// The calls that have not ended yet.
    open: Vec<Call>,
    /// For each pod, when its calls end, rising. Zeros in front stand for idle workers.
    ends: Vec<Vec<f64>>,
}

pub(super) struct Pipeline {
    stages: Vec<Stage>,
    /// When each request from number `oldest` on entered each tier.
    entered: Vec<f64>,
    oldest: u64,
    /// The time and number of the requests that reach the next tier, and of those that left one.
    arriving: Vec<(f64, u64)>,
    leaving: Vec<(f64, u64)>,
    slots: Vec<u32>,
}

impl Pipeline {
    /// `None` unless every request passes once through each tier, and only that.
    pub(super) fn new(scenario: &Scenario) -> Option<Self> {
        let count = scenario.tiers.len();
        let plain = scenario.tiers.iter().enumerate().all(|(index, tier)| {
            let chained = scenario
                .callees(index)
                .into_iter()
                .eq((index + 1..count).take(1));
            let simple = !tier.blocking && tier.visits == 1.0 && tier.queue_limit.is_none();
            chained && simple && tier.workers <= MOST_WORKERS
        });
        let faulty = |change: &Change| {
            let rejects = change.refused_share.or(change.failed_share).is_some();
            rejects || change.extra_delay.is_some() || change.ready_at_most.is_some()
        };
        let fits = plain && scenario.load.clients.is_none() && !scenario.changes.iter().any(faulty);
        fits.then(|| Self {
            stages: (0..count).map(|_| Stage::default()).collect(),
            entered: Vec::new(),
            oldest: 0,
            arriving: Vec::new(),
            leaving: Vec::new(),
            slots: Vec::new(),
        })
    }

    pub(super) fn play(
        &mut self,
        stations: &mut [Station],
        clients: &mut Clients,
        requests: Range<u64>,
        span: Range<f64>,
    ) {
        let tiers = stations.len();
        self.entered
            .resize((requests.end - self.oldest) as usize * tiers, 0.0);
        self.arriving.clear();
        self.arriving.extend(
            requests
                .clone()
                .map(|request| (clients.sent(request), request)),
        );
        clients.send_all(&requests);
        for tier in 0..tiers {
            self.place(tier, &mut stations[tier], clients.timeout);
            self.stages[tier].run(&mut stations[tier], &span, &mut self.leaving);
            self.leaving.retain(|&(now, request)| {
                let entered = &self.entered[(request - self.oldest) as usize * tiers..][..=tier];
                let deadline = entered[0] + clients.timeout;
                let goes_on = tier + 1 < tiers && now < deadline;
                if !goes_on {
                    for (station, &entered) in stations.iter_mut().zip(entered) {
                        station.time_call(entered, now, deadline);
                    }
                    clients.receive(request, now, Ending::Served);
                }
                goes_on
            });
            self.sort_leaving(&span);
        }
        let open = self.stages.iter().flat_map(|stage| &stage.open);
        let oldest = open.map(|call| call.request).fold(requests.end, u64::min);
        self.entered
            .drain(..(oldest - self.oldest) as usize * tiers);
        self.oldest = oldest;
    }

    /// Gives each arriving call a pod, a start and an end.
    fn place(&mut self, tier: usize, station: &mut Station, timeout: f64) {
        let tiers = self.stages.len();
        let Stage { open, ends } = &mut self.stages[tier];
        let workers = station.workers as usize;
        ends.resize_with(station.deployment.pods.len(), || {
            vec![0.0; workers.max(FEW)]
        });
        station.usage.arrived += self.arriving.len() as f64;
        open.extend(self.arriving.iter().map(|&(arrived, request)| {
            let entered = &mut self.entered[(request - self.oldest) as usize * tiers..];
            entered[tier] = arrived;
            let pod = station.pick(|pod, _| held(&ends[pod], arrived));
            let work = station.draw_work(pod);
            let ends = &mut ends[pod as usize];
            let first_free = ends.len() - workers;
            let start = later(ends[first_free], arrived);
            // A call whose client has gone is dropped when its turn comes.
            let end = if start < entered[0] + timeout {
                start + work
            } else {
                start
            };
            let mut last = end;
            for other in &mut ends[first_free + 1..] {
                (*other, last) = (earlier(*other, last), later(*other, last));
            }
            ends.push(last);
            Call {
                arrived,
                start,
                end,
                request,
            }
        }));
    }

    /// Moves `leaving` into `arriving` in order of time: into slots by counting, then by insertion.
    fn sort_leaving(&mut self, span: &Range<f64>) {
        let (leaving, arriving) = (&self.leaving, &mut self.arriving);
        arriving.resize(leaving.len(), (0.0, 0));
        let last_slot = 2 * leaving.len();
        let latest = leaving
            .iter()
            .fold(span.start, |latest, call| later(latest, call.0));
        let scale = last_slot as f64 / (latest - span.start).max(1e-9);
        let slot = |time: f64| nearest((time - span.start) * scale);
        self.slots.clear();
        self.slots.resize(last_slot + 1, 0);
        let slots = &mut self.slots[..];
        for call in leaving {
            slots[slot(call.0)] += 1;
        }
        let mut before = 0;
        for count in &mut *slots {
            (*count, before) = (before, before + *count);
        }
        for &call in leaving {
            let next = &mut slots[slot(call.0)];
            arriving[*next as usize] = call;
            *next += 1;
        }
        for mut index in 1..arriving.len() {
            while index > 0 && arriving[index].0 < arriving[index - 1].0 {
                arriving.swap(index, index - 1);
                index -= 1;
            }
        }
    }
}

impl Stage {
    /// Counts the work of `span`, and fills `leaving` with the calls that end in it.
    fn run(&mut self, station: &mut Station, span: &Range<f64>, leaving: &mut Vec<(f64, u64)>) {
        let (mut serving, mut present) = (0.0, 0.0);
        let (mut left, mut kept) = (0, 0);
        leaving.resize(self.open.len(), (0.0, 0));
        let (open, slots) = (&mut self.open[..], &mut leaving[..]);
        for index in 0..open.len() {
            let call = open[index];
            let until = earlier(call.end, span.end);
            serving += later(until - later(call.start, span.start), 0.0);
            present += until - later(call.arrived, span.start);
            // Written to both lists and kept in one, which saves a branch that cannot be predicted.
            (slots[left], open[kept]) = ((call.end, call.request), call);
            left += usize::from(call.end < span.end);
            kept = index + 1 - left;
        }
        leaving.truncate(left);
        self.open.truncate(kept);
        station.usage.serving += serving;
        station.usage.occupied += serving;
        station.usage.present += present;

        let padding = FEW.max(station.workers as usize);
        for (ends, pod) in self.ends.iter_mut().zip(&mut station.deployment.pods) {
            pod.present = held(ends, span.end);
            if ends.len() > 32 * padding {
                ends.drain(..ends.len() - padding.max(pod.present as usize));
            }
        }
    }
}

/// The calls that a pod holds at `now`.
#[inline(always)]
fn held(ends: &[f64], now: f64) -> u32 {
    match ends.last_chunk::<FEW>() {
        Some(last) if last[0] < now => last.iter().map(|&end| u32::from(end >= now)).sum(),
        _ => (ends.len() - ends.partition_point(|&end| end < now)) as u32,
    }
}
