//! The control step: read, keep score, ask the strategy, bound the trial, apply the guards.

use std::time::Duration;

use crate::{
    Config, Decision, Gap, Observation, Reason, State, Strategy, TierDecision, Verdict,
    guard::Guards, ledger::Standing, pods::Pods, reading::Reading, trial::Trial,
};

/// Scale-in needs this many seconds of unbroken metrics, or four intervals if those are shorter.
const WHOLE_WINDOW: f64 = 60.0;

/// Decides the replicas of one service. Equal observations give equal decisions.
#[derive(Clone, Debug)]
pub struct Controller {
    config: Config,
    state: State,
}

/// What a strategy is given.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub(crate) now: f64,
    pub(crate) config: &'a Config,
    pub(crate) reading: &'a Reading,
    pub(crate) standing: &'a Standing,
    pub(crate) pods: &'a [Pods],
}

impl Moment<'_> {
    /// Whether decisions take effect, so that what follows them may be credited to them.
    pub(crate) fn is_in_control(&self) -> bool {
        !self
            .pods
            .iter()
            .any(|pods| pods.live.advisory || pods.live.contested || pods.live.wanted == 0)
    }

    /// How long ago the middle of the window was.
    pub(crate) fn lag(&self) -> f64 {
        self.now - self.reading.end + self.reading.window / 2.0
    }

    /// Seconds from a decision until the metrics show its effect.
    pub(crate) fn switching_time(&self) -> f64 {
        self.pods.iter().map(Pods::startup).fold(0.0, f64::max) + self.lag()
            - self.config.interval.as_secs_f64()
    }
}

/// What a strategy wants for one tier.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wish {
    pub(crate) replicas: u32,
    pub(crate) reason: Reason,
    /// Requests a second at which one replica is full, if the strategy learns that.
    pub(crate) capacity: Option<f64>,
}

impl Wish {
    pub(crate) fn hold(pods: &[Pods], reason: Reason) -> Vec<Self> {
        pods.iter()
            .map(|pods| Self {
                replicas: pods.live.wanted,
                reason,
                capacity: None,
            })
            .collect()
    }
}

impl Controller {
    /// A controller that knows nothing yet.
    pub fn new(config: Config) -> Self {
        Self::restore(config, State::default())
    }

    /// Carries on from `state`, which may come from another configuration.
    pub fn restore(config: Config, mut state: State) -> Self {
        state.align(&config);
        Self { config, state }
    }

    /// What has been learned so far.
    pub fn save(&self) -> State {
        self.state.clone()
    }

    /// Changes the configuration, keeping what still holds. Cheap when nothing changed.
    pub fn reconfigure(&mut self, config: Config) {
        if config != self.config {
            self.state.align(&config);
            self.config = config;
        }
    }

    /// Makes one decision. `now` is the time since the Unix epoch, or any fixed origin.
    pub fn step(&mut self, now: Duration, observation: &Observation) -> Decision {
        let now = now.as_secs_f64();
        self.follow_pods(now, observation);
        let mut seen = self.read(now, observation);
        let mut wishes = Wish::hold(&self.state.pods, Reason::MetricsMissing);
        let mut planned_load = None;
        match &mut seen {
            Ok((reading, standing)) => {
                (wishes, planned_load) = self.consult(now, reading, standing);
                if let Some(best) = self
                    .state
                    .trial
                    .failure()
                    .filter(|_| standing.verdict != Verdict::Met)
                {
                    standing.verdict = Verdict::Unreachable {
                        best: best * self.config.target.as_secs_f64(),
                    };
                }
            }
            Err(_) => self.state.interrupt(),
        }

        let Self { config, state } = self;
        let (reading, standing) = seen
            .as_ref()
            .ok()
            .map(|(reading, standing)| (reading, standing))
            .unzip();
        let whole_window = WHOLE_WINDOW.min(4.0 * config.interval.as_secs_f64());
        let guards = Guards {
            now,
            config,
            standing,
            has_history: state.history >= whole_window,
        };
        let decide = |(tier, wish): (usize, &Wish)| {
            let pods = &state.pods[tier];
            let (replicas, guard) = guards.apply(tier, pods, &mut state.paces[tier], wish.replicas);
            TierDecision {
                previous: pods.live.wanted,
                replicas,
                unguarded: wish.replicas,
                reason: wish.reason,
                guard,
                capacity: wish.capacity,
                delay_share: reading.and_then(|reading| reading.delay_share(tier)),
            }
        };
        Decision {
            tiers: wishes.iter().enumerate().map(decide).collect(),
            verdict: seen.as_ref().map_or_else(
                |gap| Verdict::Unknown(*gap),
                |(_, standing)| standing.verdict,
            ),
            observed: standing.and_then(|standing| standing.observed),
            load: reading.map(|reading| reading.offered),
            planned_load,
            budget_left: state.ledger.budget_left(config),
        }
    }

    fn follow_pods(&mut self, now: f64, observation: &Observation) {
        let state = &mut self.state;
        // Missed steps mean a restart or a new leader; a step back means a clock that was reset.
        let longest_pause = 2.5 * self.config.interval.as_secs_f64() + 2.0;
        if state
            .last_step
            .replace(now)
            .is_some_and(|last| !(0.0..=longest_pause).contains(&(now - last)))
        {
            state.interrupt();
            state.pods.iter_mut().for_each(Pods::interrupt);
        }
        for (tier, pods) in state.pods.iter_mut().enumerate() {
            pods.observe(
                now,
                observation.replicas.get(tier).copied().unwrap_or_default(),
            );
        }
    }

    fn read(&mut self, now: f64, observation: &Observation) -> Result<(Reading, Standing), Gap> {
        let Self { config, state } = self;
        let metrics = observation.metrics.as_ref().map_err(|gap| *gap)?;
        let reading = state.reader.read(now, config, metrics, &state.pods)?;
        // Time counts as it passes, so that one long window is not yet a history.
        let passed = config.interval.as_secs_f64().min(WHOLE_WINDOW / 2.0);
        state.history = if reading.is_complete {
            (state.history + passed).min(WHOLE_WINDOW)
        } else {
            0.0
        };
        let standing = state.ledger.record(config, metrics, &reading);
        Ok((reading, standing))
    }

    /// The strategy's wishes within the trial's bounds, and the load that it planned for.
    fn consult(
        &mut self,
        now: f64,
        reading: &Reading,
        standing: &Standing,
    ) -> (Vec<Wish>, Option<f64>) {
        let Self { config, state } = self;
        let moment = Moment {
            now,
            config,
            reading,
            standing,
            pods: &state.pods,
        };
        state.trial.advance(&moment);
        match state.trial {
            Trial::None => state.before_trial = None,
            Trial::Running(_) => {
                state
                    .before_trial
                    .get_or_insert_with(|| Box::new(state.adaptive.clone()));
            }
            Trial::Failed(_) => {
                if let Some(before) = state.before_trial.take() {
                    state.adaptive.unlearn(*before);
                }
            }
        }
        let has_failed = state.trial.failure().is_some();
        let (mut wishes, planned_load) = match config.strategy {
            Strategy::Adaptive => state.adaptive.wishes(&moment, !has_failed),
            Strategy::NeuralFuzzy if has_failed => (Wish::hold(&state.pods, Reason::Steady), None),
            Strategy::NeuralFuzzy => (state.neural_fuzzy.wishes(&moment), None),
        };
        state.trial.limit(&moment, &mut wishes);
        (wishes, planned_load)
    }
}
