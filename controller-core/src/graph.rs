//! The call graph, as far as the metrics resolve it.
//!
//! A tier with no histogram hides inside its caller's time. A station is a timed tier together
//! with the untimed tiers behind it: the smallest part whose own delay can be told.

use crate::{CallMode, Callee, Config, Metrics};

/// Tiers and dependencies share one numbering, tiers first.
pub(crate) type Node = usize;

#[derive(Clone, Debug)]
pub(crate) struct Station {
    /// Its tiers. The first is the timed one, which lends the station its number.
    pub(crate) members: Vec<Node>,
    /// The other stations and the dependencies that it calls.
    pub(crate) callees: Vec<Node>,
    pub(crate) mode: CallMode,
    /// No station calls it.
    pub(crate) is_root: bool,
}

impl Station {
    pub(crate) fn head(&self) -> Node {
        self.members[0]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Graph {
    /// Callees come before their callers.
    pub(crate) stations: Vec<Station>,
    pub(crate) tiers: usize,
    pub(crate) nodes: usize,
}

impl Graph {
    pub(crate) fn new(config: &Config, metrics: &Metrics) -> Self {
        let tiers = config.tiers.len();
        let nodes = tiers + metrics.dependencies.len();
        let calls = |tier: Node| {
            config.tiers[tier]
                .calls
                .iter()
                .filter_map(move |callee| match *callee {
                    Callee::Tier(index) => (index < tiers).then_some(index),
                    Callee::Dependency(index) => (tiers + index < nodes).then_some(tiers + index),
                })
        };
        let is_timed = |node: Node| {
            let tier = metrics.tiers.get(node);
            node == 0 || tier.is_none_or(|tier| tier.timing.is_some() || tier.timing_lost)
        };

        let mut stations: Vec<Station> = Vec::new();
        let mut station_of: Vec<Option<usize>> = vec![None; tiers];
        let mut waiting: Vec<Node> = (0..tiers).collect();
        while !waiting.is_empty() {
            let uncalled = |tier: &Node| !waiting.iter().any(|by| calls(*by).any(|to| to == *tier));
            let tier = waiting.remove(waiting.iter().position(uncalled).unwrap_or(0));
            let caller = (0..tiers).find(|by| calls(*by).any(|to| to == tier));
            let host = caller.and_then(|by| station_of[by]).or(station_of[0]);
            let index = host.filter(|_| !is_timed(tier)).unwrap_or_else(|| {
                stations.push(Station {
                    members: Vec::new(),
                    callees: Vec::new(),
                    mode: config.tiers[tier].call_mode,
                    is_root: caller.is_none(),
                });
                stations.len() - 1
            });
            station_of[tier] = Some(index);
            let station = &mut stations[index];
            station.members.push(tier);
            for callee in calls(tier).filter(|callee| is_timed(*callee)) {
                if !station.callees.contains(&callee) {
                    station.callees.push(callee);
                }
            }
        }
        stations.reverse();
        Self {
            stations,
            tiers,
            nodes,
        }
    }

    pub(crate) fn dependencies(&self) -> std::ops::Range<Node> {
        self.tiers..self.nodes
    }

    /// Calls to `callee` for each request of a caller, given every node's calls a user request.
    ///
    /// Histograms do not say who called, so callers that share a callee are taken to call it alike.
    pub(crate) fn calls_each(&self, callee: Node, visits: &[f64]) -> f64 {
        let callers = self
            .stations
            .iter()
            .filter(|station| station.callees.contains(&callee));
        let requests: f64 = callers.map(|station| visits[station.head()]).sum();
        visits[callee] / requests.max(1e-9)
    }
}

impl CallMode {
    /// The time that a request spends in callees, from each one's calls a request and mean time.
    pub(crate) fn combine(self, callees: impl Iterator<Item = (f64, f64)>) -> f64 {
        match self {
            Self::Sequential => callees.map(|(calls, time)| calls * time).sum(),
            Self::Parallel => callees
                .map(|(calls, time)| calls.min(1.0) * time)
                .fold(0.0, f64::max),
        }
    }
}
