//! The clients: they send requests, give up on them, and time the answers.

use std::ops::Range;

use rand::Rng;
use rand_pcg::Pcg64Mcg;

use super::{Ending, earlier, uniform};
use crate::sampler::Sampler;
use crate::score::Scorer;
use crate::{Arrivals, Distribution, Scenario};

/// Lama and Zhou give no shape for their gaps. This one, 2.2, is heavy but has a variance.
const PARETO_GAP_CV: f64 = 1.5;

/// What the entry's histogram has counted since the start.
#[derive(Clone, Debug, Default)]
pub(crate) struct Answers {
    /// One count for each bound, then one for all that is slower.
    pub(crate) buckets: Vec<u64>,
    pub(crate) sum: f64,
    pub(crate) refused: u64,
    pub(crate) failed: u64,
}

#[derive(Clone, Copy)]
enum Fate {
    Open,
    /// Its client was still waiting for an earlier answer.
    Unsent,
    Took(f32),
}

pub(crate) struct Clients {
    pub(crate) answers: Answers,
    pub(super) timeout: f64,
    bounds: Vec<f64>,
    gaps: Sampler,
    random: Pcg64Mcg,
    /// What is left of the gap before the next request, at one request a second.
    gap: f64,
    /// The time and fate of every request from number `oldest` on.
    requests: Vec<(f64, Fate)>,
    oldest: u64,
    population: Option<u32>,
    waiting: u32,
}

impl Clients {
    pub(super) fn new(scenario: &Scenario, mut random: Pcg64Mcg) -> Self {
        let gaps = match scenario.arrivals {
            Arrivals::Poisson => Sampler::new(Distribution::Exponential, 1.0),
            Arrivals::Pareto => Sampler::new(Distribution::Pareto, PARETO_GAP_CV),
        };
        let bounds = scenario.bounds();
        Self {
            answers: Answers {
                buckets: vec![0; bounds.len() + 1],
                ..Answers::default()
            },
            timeout: scenario.timeout.as_secs_f64(),
            bounds,
            gap: gaps.draw(random.next_u64()),
            gaps,
            random,
            requests: Vec::new(),
            oldest: 0,
            population: scenario.load.clients,
            waiting: 0,
        }
    }

    /// Draws the requests of a stretch of time, and returns their numbers.
    pub(super) fn plan(&mut self, from: f64, until: f64, rate: f64) -> Range<u64> {
        let first = self.oldest + self.requests.len() as u64;
        let (expected, spacing) = ((until - from) * rate, rate.recip());
        let mut at = self.gap;
        while at < expected {
            self.requests.push((from + at * spacing, Fate::Open));
            at += self.gaps.draw(self.random.next_u64());
        }
        self.gap = at - expected;
        first..self.oldest + self.requests.len() as u64
    }

    #[inline(always)]
    pub(super) fn sent(&self, request: u64) -> f64 {
        self.requests[(request - self.oldest) as usize].0
    }

    /// Whether the request goes out: in a fixed population, only if its client is not waiting.
    #[inline(always)]
    pub(super) fn send(&mut self, request: u64) -> bool {
        if let Some(population) = self.population
            && uniform(&mut self.random) * f64::from(population) < f64::from(self.waiting)
        {
            self.requests[(request - self.oldest) as usize].1 = Fate::Unsent;
            return false;
        }
        self.waiting += 1;
        true
    }

    pub(super) fn send_all(&mut self, requests: &Range<u64>) {
        self.waiting += (requests.end - requests.start) as u32;
    }

    #[inline(always)]
    pub(super) fn receive(&mut self, request: u64, now: f64, ending: Ending) {
        // An older request was counted when its client gave up.
        let Some(index) = request.checked_sub(self.oldest) else {
            return;
        };
        let mut latency = self.timeout;
        match ending {
            Ending::Served => {
                latency = earlier(latency, now - self.requests[index as usize].0);
                self.count(latency);
            }
            Ending::Refused => self.answers.refused += 1,
            Ending::Failed => self.answers.failed += 1,
        }
        self.requests[index as usize].1 = Fate::Took(latency as f32);
        self.waiting -= 1;
    }

    #[inline(always)]
    fn count(&mut self, latency: f64) {
        self.answers.buckets[self.bounds.partition_point(|&bound| bound < latency)] += 1;
        self.answers.sum += latency;
    }

    /// Gives up on overdue requests, and scores all up to the oldest that is still open.
    pub(super) fn settle(&mut self, now: f64, scorer: &mut Scorer) {
        let mut settled = 0;
        while let Some(&(sent, fate)) = self.requests.get(settled) {
            match fate {
                Fate::Took(latency) => scorer.record(sent, latency),
                Fate::Unsent => {}
                Fate::Open if now < sent + self.timeout => break,
                Fate::Open => {
                    self.count(self.timeout);
                    self.waiting -= 1;
                    scorer.record(sent, self.timeout as f32);
                }
            }
            settled += 1;
        }
        self.requests.drain(..settled);
        self.oldest += settled as u64;
    }
}
