//! Tells a station's own time from its callees', and says how far that can be trusted.
//!
//! Pods are not scraped at one instant, so a caller's window and its callees' hold slightly
//! different requests. Their counts then disagree, which measures the skew.

use serde::{Deserialize, Serialize};

use crate::{
    Timing,
    graph::{Graph, Station},
    smoothing::{Mean, Peak},
};

const MEMORY: f64 = 600.0;

/// The mean request of a station or a dependency.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Delay {
    /// Requests a second that it completed.
    pub(crate) rate: f64,
    /// Seconds spent in it, queueing included.
    pub(crate) own: f64,
    /// Seconds spent in its callees.
    pub(crate) callees: f64,
    /// Skew gives `own` a variance of `callees` squared times this, over the seconds measured.
    pub(crate) skew: f64,
    /// `own` says little: callees are slow or may be about to be, and a blocked caller queues for them.
    pub(crate) is_masked: bool,
}

/// One window's timings. The slices are by node.
pub(crate) struct Window<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) timings: &'a [Option<Timing>],
    pub(crate) visits: &'a [f64],
    pub(crate) end: f64,
    pub(crate) length: f64,
    /// The seconds for which it counts towards what is usual.
    pub(crate) weight: f64,
    pub(crate) target: f64,
}

/// What a station's earlier windows showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OwnTime {
    usual_callees: Mean,
    longest_callees: Peak,
    skew: Mean,
    last_own: Option<f64>,
    had_jumped: bool,
}

impl OwnTime {
    /// `None` if the station timed no request, or a callee's timing is missing.
    pub(crate) fn read(&mut self, station: &Station, window: &Window) -> Option<Delay> {
        let timing = window.timings[station.head()].filter(|timing| timing.count > 0.0)?;
        let total = timing.sum / timing.count;
        let mut calls = Vec::new();
        // The time in callees by this window's own counts, less that by the usual counts.
        let mut mismatch = 0.0;
        for &callee in &station.callees {
            let theirs = window.timings[callee]?;
            let (each, time) = (
                window.graph.calls_each(callee, window.visits),
                theirs.sum / theirs.count.max(1e-9),
            );
            let expected =
                timing.count * window.visits[callee] / window.visits[station.head()].max(1e-9);
            mismatch += each * time * (theirs.count / expected.max(1e-9) - 1.0).clamp(-1.0, 1.0);
            calls.push((each, time));
        }
        let callees = station.mode.combine(calls.into_iter());
        // The difference of two noisy means can come out below zero.
        let own = (total - callees).max(0.005 * total).max(1e-6);
        let callees = callees.min(total);

        // With no usual time yet, only a callee that is slower than its caller hides it.
        let slow = self
            .usual_callees
            .get()
            .map_or(own.max(window.target), |usual| {
                (2.0 * usual).max(window.target / 2.0)
            });
        let longest =
            self.longest_callees
                .add(window.end, callees, (1.5 * window.length).max(15.0));
        // A callee's backlog can show one scrape earlier in its caller, so a jump must last.
        let is_skewed = self.skew.or(0.0) > 1e-4 * window.length;
        let has_jumped = self
            .last_own
            .replace(own)
            .is_some_and(|last| own > 2.0 * last + callees / 4.0);
        let is_first_jump = !std::mem::replace(&mut self.had_jumped, has_jumped) && has_jumped;
        let is_masked = longest > slow || (is_skewed && is_first_jump);

        self.usual_callees.add(callees, window.weight, MEMORY);
        if !is_masked {
            let relative = (mismatch / callees.max(1e-9)).clamp(-1.0, 1.0);
            self.skew
                .add(relative * relative * window.length, window.weight, MEMORY);
        }
        Some(Delay {
            rate: timing.count / window.length,
            own,
            callees,
            skew: self.skew.or(0.0),
            is_masked,
        })
    }
}
