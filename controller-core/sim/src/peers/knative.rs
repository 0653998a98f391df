//! Knative's pod autoscaler on concurrency, with its stock settings, one for each tier.

use std::time::Duration;

use crate::{Cadence, Scaler, Scaling, Scenario, View};

/// Knative samples and decides this often. Like every scaler, it sees data half a scrape late.
const TICK: Duration = Duration::from_secs(2);
const STABLE_WINDOW: Duration = Duration::from_secs(60);
const PANIC_WINDOW: Duration = Duration::from_secs(6);
const PANIC_THRESHOLD: u32 = 2;
const MAX_SCALE_DOWN_RATE: u32 = 2;

pub(crate) struct Knative {
    tiers: Vec<Revision>,
    lag: usize,
    started: bool,
}

struct Revision {
    /// The concurrency that a pod should have.
    target: f64,
    /// When the threshold was last crossed, and the most pods asked for since the panic began.
    panic: Option<(Duration, u32)>,
}

impl Knative {
    pub(crate) fn new(scenario: &Scenario, setting: f64) -> Self {
        let tiers = scenario.scaled_tiers().map(|tier| Revision {
            target: setting * f64::from(tier.workers),
            panic: None,
        });
        Self {
            tiers: tiers.collect(),
            lag: (scenario.scrape / 2).div_duration_f64(TICK) as usize,
            started: false,
        }
    }
}

impl Scaler for Knative {
    fn decide(&mut self, view: &View) -> Scaling {
        let mut counts: Vec<_> = view.replicas.iter().map(|live| live.wanted).collect();
        let (Some(stable), Some(recent)) = (view.usage(STABLE_WINDOW), view.usage(PANIC_WINDOW))
        else {
            return counts.into();
        };
        for (index, tier) in self.tiers.iter_mut().enumerate() {
            let ready = view.replicas[index].ready.max(1);
            let [stable, recent] = [&stable, &recent].map(|(seconds, usage)| {
                (usage[index].present / seconds / tier.target).ceil() as u32
            });
            // An autoscaler that finds pods running starts in panic, to keep them for one window.
            if !self.started {
                tier.panic = Some((view.now, ready));
            }
            if recent >= PANIC_THRESHOLD * ready {
                tier.panic = Some((view.now, tier.panic.map_or(0, |(_, most)| most)));
            }
            tier.panic
                .take_if(|(since, _)| view.now - *since > STABLE_WINDOW);
            counts[index] = stable.max(ready / MAX_SCALE_DOWN_RATE);
            if let Some((_, most)) = &mut tier.panic {
                *most = counts[index].max(recent).max(*most);
                counts[index] = *most;
            }
        }
        self.started = true;
        counts.into()
    }

    fn cadence(&self) -> Option<Cadence> {
        Some(Cadence {
            interval: TICK,
            scrape: TICK,
            lag: self.lag,
        })
    }
}
