//! Everything that a controller carries from one step to the next.

use serde::{Deserialize, Serialize};

use crate::{
    Config, adaptive::Adaptive, behavior::Pace, ledger::Ledger, neural_fuzzy::NeuralFuzzy,
    pods::Pods, reading::Reader, trial::Trial,
};

/// What a controller has learned, in a form that can be stored. It carries its format version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    version: Version,
    /// The tiers that the lists below are in the order of.
    names: Vec<String>,
    /// The quantile and the target in seconds that latency was judged by.
    objective: (f64, f64),
    pub(crate) last_step: Option<f64>,
    /// Seconds of complete metrics since the last gap.
    pub(crate) history: f64,
    pub(crate) pods: Vec<Pods>,
    pub(crate) paces: Vec<Pace>,
    pub(crate) reader: Reader,
    pub(crate) ledger: Ledger,
    pub(crate) trial: Trial,
    pub(crate) adaptive: Adaptive,
    /// `adaptive` as it was before the running trial, to go back to if replicas do not help.
    pub(crate) before_trial: Option<Box<Adaptive>>,
    pub(crate) neural_fuzzy: NeuralFuzzy,
}

/// A reader refuses any version that is not listed here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Version {
    #[default]
    #[serde(rename = "1")]
    First,
}

impl State {
    /// Fits the state to a configuration. What was learned of a tier follows its name.
    pub(crate) fn align(&mut self, config: &Config) {
        let origins: Vec<Option<usize>> = (config.tiers.iter())
            .map(|tier| self.names.iter().position(|name| *name == tier.name))
            .collect();
        let names: Vec<String> = config.tiers.iter().map(|tier| tier.name.clone()).collect();
        let objective = (config.quantile, config.target.as_secs_f64());
        if names != self.names {
            self.reader = Reader::default();
            self.neural_fuzzy = NeuralFuzzy::default();
        }
        if names != self.names || objective != self.objective {
            self.trial = Trial::None;
            self.before_trial = None;
        }
        if objective.0 != self.objective.0 {
            self.adaptive.forget_percentile();
        }
        (self.names, self.objective) = (names, objective);
        reorder(&mut self.pods, &origins);
        reorder(&mut self.paces, &origins);
        for adaptive in self
            .before_trial
            .as_deref_mut()
            .into_iter()
            .chain([&mut self.adaptive])
        {
            adaptive.reorder(&origins);
        }
    }

    /// Drops whatever assumes an unbroken run of metrics.
    pub(crate) fn interrupt(&mut self) {
        self.history = 0.0;
        self.reader.interrupt();
        self.ledger.interrupt();
        self.adaptive.interrupt();
        self.neural_fuzzy.interrupt();
    }
}

/// Takes each item from the index that `origins` gives, and starts the others afresh.
pub(crate) fn reorder<T: Default>(items: &mut Vec<T>, origins: &[Option<usize>]) {
    let take = |origin: &Option<usize>| {
        origin
            .and_then(|index| items.get_mut(index))
            .map(std::mem::take)
    };
    *items = origins
        .iter()
        .map(take)
        .map(Option::unwrap_or_default)
        .collect();
}
