//! The four-layer fuzzy neural network, with its structure and parameter learning.

use serde::{Deserialize, Serialize};

use super::membership::Membership;

/// The error and its change.
pub(super) type Inputs = [f64; 2];

/// An input that fires no rule this strongly is unknown. The threshold decays as rules are added.
const FIRST_THRESHOLD: f64 = 0.5;
const THRESHOLD_DECAY: f64 = 0.93;
/// A term at least this similar to an existing one is not adopted.
const MAX_SIMILARITY: f64 = 0.6;
const MAX_RULES: usize = 24;
const NEW_WIDTH: f64 = 0.3;
/// A new rule's weight for each unit of error, for adding and for removing capacity.
const NEW_WEIGHT_ADDING: f64 = 0.3;
const NEW_WEIGHT_REMOVING: f64 = 0.1;

const WEIGHT_RATE: f64 = 0.02;
const SHAPE_RATE: f64 = 0.005;
/// The plant integrates the output, so an error that outlasts the action would wind a weight up.
const WEIGHTS: (f64, f64) = (-0.1, 0.6);
const WIDTHS: (f64, f64) = (0.15, 0.6);

/// IF the error is the first term AND its change is the second THEN the output is the weight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Rule {
    terms: [Membership; 2],
    weight: f64,
}

impl Rule {
    /// Equation 2.
    fn strength(&self, inputs: Inputs) -> f64 {
        self.terms[0].degree(inputs[0]) * self.terms[1].degree(inputs[1])
    }

    /// The derivatives of the output by this rule's parameters (equations 10 and 12 to 15).
    ///
    /// Equations 14 and 15 drop the membership degree as a factor; it is restored here.
    fn gradient(&self, inputs: Inputs) -> Self {
        let strength = self.strength(inputs);
        let terms = std::array::from_fn(|input| {
            let Membership { mean, width } = self.terms[input];
            let offset = inputs[input] - mean;
            let by_mean = self.weight * strength * 2.0 * offset / width.powi(2);
            Membership {
                mean: by_mean,
                width: by_mean * offset / width,
            }
        });
        Self {
            terms,
            weight: strength,
        }
    }
}

/// One pass through the network, kept so that it can be learned from later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Firing {
    inputs: Inputs,
    /// The rules that took part, as they were then, by index.
    rules: Vec<(usize, Rule)>,
}

impl Firing {
    /// Equation 3.
    pub(super) fn output(&self) -> f64 {
        let part = |(_, rule): &(usize, Rule)| rule.weight * rule.strength(self.inputs);
        self.rules.iter().map(part).sum()
    }
}

/// A network that starts with no rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Network {
    rules: Vec<Rule>,
}

impl Network {
    pub(super) fn fire(&self, inputs: Inputs) -> Firing {
        let takes_part = |(_, rule): &(usize, Rule)| rule.strength(inputs) > 1e-3;
        let rules = self
            .rules
            .iter()
            .copied()
            .enumerate()
            .filter(takes_part)
            .collect();
        Firing { inputs, rules }
    }

    /// Structure learning: adds a rule for inputs that no rule recognises.
    pub(super) fn grow(&mut self, inputs: Inputs) {
        let threshold = FIRST_THRESHOLD * THRESHOLD_DECAY.powi(self.rules.len() as i32);
        let known = self
            .rules
            .iter()
            .any(|rule| rule.strength(inputs) >= threshold);
        if known || self.rules.len() >= MAX_RULES {
            return;
        }
        let terms = std::array::from_fn(|input| {
            let new = Membership {
                mean: inputs[input],
                width: NEW_WIDTH,
            };
            let existing = self.rules.iter().map(|rule| rule.terms[input]);
            existing
                .map(|term| (term.similarity(new), term))
                .filter(|(similarity, _)| *similarity >= MAX_SIMILARITY)
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(new, |(_, term)| term)
        });
        if self.rules.iter().all(|rule| rule.terms != terms) {
            let need = -(inputs[0] + inputs[1]);
            let gain = if need > 0.0 {
                NEW_WEIGHT_ADDING
            } else {
                NEW_WEIGHT_REMOVING
            };
            let weight = (gain * need).clamp(WEIGHTS.0, WEIGHTS.1);
            self.rules.push(Rule { terms, weight });
        }
    }

    /// Parameter learning (equations 11, 16 and 17): `delta` is the output layer's error term.
    pub(super) fn learn(&mut self, cause: &Firing, delta: f64) {
        for (index, then) in &cause.rules {
            let Some(rule) = self.rules.get_mut(*index) else {
                continue;
            };
            let gradient = then.gradient(cause.inputs);
            let weight = rule.weight + WEIGHT_RATE * delta * gradient.weight;
            // A step in load follows low latency, and must not teach that low latency needs more.
            let is_low = rule.terms[0].mean + rule.terms[1].mean > 0.0;
            rule.weight = if is_low {
                weight.clamp(WEIGHTS.0, 0.0)
            } else {
                weight.clamp(0.0, WEIGHTS.1)
            };
            for (term, by) in rule.terms.iter_mut().zip(gradient.terms) {
                term.mean = (term.mean + SHAPE_RATE * delta * by.mean).clamp(-1.0, 1.0);
                term.width = (term.width + SHAPE_RATE * delta * by.width).clamp(WIDTHS.0, WIDTHS.1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(error: (f64, f64), change: (f64, f64), weight: f64) -> Rule {
        let terms = [error, change].map(|(mean, width)| Membership { mean, width });
        Rule { terms, weight }
    }

    #[test]
    fn the_papers_worked_example_holds() {
        let rule = rule((-50.0, 20.0), (-30.0, 10.0), 3.0);
        assert!((rule.terms[0].degree(-40.0) - 0.7788).abs() < 5e-5);
        assert_eq!(rule.terms[1].degree(-30.0), 1.0);
        let output = Network { rules: vec![rule] }.fire([-40.0, -30.0]).output();
        assert!((output - 3.0 * 0.7788).abs() < 2e-4);
    }

    #[test]
    fn every_gradient_agrees_with_finite_differences() {
        let parameters: [fn(&mut Rule) -> &mut f64; 5] = [
            |rule| &mut rule.weight,
            |rule| &mut rule.terms[0].mean,
            |rule| &mut rule.terms[0].width,
            |rule| &mut rule.terms[1].mean,
            |rule| &mut rule.terms[1].width,
        ];
        let rules = vec![
            rule((-0.3, 0.4), (0.1, 0.3), 0.5),
            rule((0.2, 0.5), (-0.2, 0.35), -0.2),
        ];
        for inputs in [[-0.1, 0.05], [0.3, -0.25], [-0.5, 0.2]] {
            for index in 0..rules.len() {
                for parameter in parameters {
                    let output = |shift: f64| {
                        let mut rules = rules.clone();
                        *parameter(&mut rules[index]) += shift;
                        Network { rules }.fire(inputs).output()
                    };
                    let numeric = (output(1e-6) - output(-1e-6)) / 2e-6;
                    let exact = *parameter(&mut rules[index].gradient(inputs));
                    assert!(exact != 0.0 && (numeric - exact).abs() < 1e-7);
                }
            }
        }
    }

    #[test]
    fn it_starts_empty_and_grows_only_for_unknown_inputs() {
        let mut network = Network::default();
        assert_eq!(network.fire([-0.5, 0.0]).output(), 0.0);
        network.grow([-0.5, 0.0]);
        network.grow([-0.45, 0.02]);
        assert_eq!(network.rules.len(), 1);
        network.grow([0.5, 0.02]);
        assert_eq!(network.rules.len(), 2);
        assert_eq!(
            network.rules[1].terms[1], network.rules[0].terms[1],
            "a similar term is reused"
        );
    }

    #[test]
    fn a_rule_for_low_latency_never_learns_to_add_capacity() {
        let mut network = Network::default();
        network.grow([0.5, 0.0]);
        let cause = network.fire([0.5, 0.0]);
        (0..50).for_each(|_| network.learn(&cause, 2.0));
        assert!(network.fire([0.5, 0.0]).output() <= 0.0);
    }

    #[test]
    fn the_decaying_threshold_bounds_the_network() {
        let mut network = Network::default();
        for step in 0..10_000 {
            let angle = f64::from(step);
            network.grow([(angle * 0.7).sin(), (angle * 1.3).cos()]);
        }
        assert!((10..=MAX_RULES).contains(&network.rules.len()));
    }
}
