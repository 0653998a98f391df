//! Follows the mean number of requests in a server through one measurement.

use super::Constant::{
    BacklogCap, BacklogWorth, OutsideWait, Overtaking, OvertakingFew, Retry, Timeout, Variability,
    WaitSpread, WaitTail, WarmUp, Window, WorkSpread, WorkTail,
};
use super::{Constant, Queue};
use crate::{Metric, Point};

/// In the warm-up, and again in the window.
const STEPS: u32 = 7;
/// A step of the window that changes less than this share stands for the rest.
const STEADY: f64 = 1e-3;
/// Keeps a mean over no answers finite.
const TINY: f64 = 1e-12;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Estimate {
    /// Log of arrivals over capacity.
    pub(crate) load: f64,
    pub(crate) throughput: f64,
    pub(crate) response_time: f64,
    pub(crate) blocking: f64,
    /// The share of the response time that is not waiting.
    pub(crate) service_share: f64,
    tail: f64,
    timeout: f64,
}

impl Estimate {
    pub(crate) fn get(&self, metric: Metric) -> f64 {
        let percentile = |deviate: f64| {
            let time = self.response_time * (deviate * self.tail).min(20.0).exp();
            time / (1.0 + (time / self.timeout).powi(8)).sqrt().sqrt().sqrt()
        };
        match metric {
            Metric::Throughput => self.throughput,
            Metric::Blocking => self.blocking,
            Metric::ResponseTime | Metric::P50 => self.response_time,
            Metric::P95 => percentile(1.645),
            Metric::P99 => percentile(2.326),
        }
    }
}

/// A server at one point.
struct Server<'a> {
    queue: &'a Queue,
    workers: f64,
    /// For requests that have no worker.
    places: f64,
    rate: f64,
    speed: f64,
}

#[derive(Clone, Copy)]
struct State {
    present: f64,
    busy: f64,
    /// Requests a second, whether or not their clients still wait.
    completing: f64,
    /// The share of arrivals that found no place.
    refused: f64,
}

impl State {
    fn delay(&self) -> f64 {
        self.present / self.completing
    }

    fn service_share(&self) -> f64 {
        self.busy / self.present
    }
}

impl Queue {
    pub(crate) fn estimate(&self, point: Point) -> Estimate {
        let [workers, backlog, rate] = point.values();
        let speed = self.speed(workers);
        let outside = speed * workers / self.time(workers) * self.get(OutsideWait);
        let backlog = capped(backlog, self.get(BacklogCap));
        let server = Server {
            queue: self,
            workers,
            places: (backlog + 0.5) * self.get(BacklogWorth) + outside,
            rate,
            speed,
        };
        let (warm_up, window, steps) = (self.get(WarmUp), self.get(Window), f64::from(STEPS));
        let first = rate * self.times()[0].min(0.01 * warm_up);
        let mut state = server.holding(first.min(workers + server.places));
        let [mut now, mut completed, mut answered, mut seconds, mut share] = [0.0; 5];
        let (mut good, mut time, mut steady) = (0.0, 0.0, false);
        for step in 1..=2 * STEPS {
            let measured = step > STEPS;
            // An idle server changes fastest, so the first steps are the shortest.
            let length = match measured {
                true => window / steps,
                false => warm_up * f64::from(2 * step - 1) / (steps * steps),
            };
            let next = if steady {
                state
            } else {
                server.after(state, length)
            };
            // Answers matter only if they can reach the window.
            let longest = next.delay() + next.refused * self.get(Retry);
            if !steady && now + length + longest > warm_up {
                (good, time) = server.answers(state, next);
            }
            steady = measured && (next.present / state.present - 1.0).abs() < STEADY;
            let leaving = now + time;
            completed +=
                good * ((leaving + length).min(warm_up + window) - leaving.max(warm_up)).max(0.0);
            if measured {
                answered += (good + TINY) / steps;
                seconds += (good + TINY) * time / steps;
                share += next.service_share() / steps;
            }
            (now, state) = (now + length, next);
        }
        // A window with no answer of its own is recorded as having no throughput.
        let any = 1.0 / (1.0 + (2.0 * answered * rate * window).powi(-2));
        Estimate {
            load: (rate / (speed * self.peak(workers))).ln(),
            throughput: any * rate * completed / window,
            response_time: seconds / answered,
            blocking: (1.0 - answered).clamp(0.0, 1.0),
            service_share: share,
            tail: self.between(WorkTail, WaitTail, share),
            timeout: self.get(Timeout),
        }
    }

    fn between(&self, work: Constant, wait: Constant, service_share: f64) -> f64 {
        service_share * self.get(work) + (1.0 - service_share) * self.get(wait)
    }
}

impl Server<'_> {
    /// Chance leaves workers idle while the mean queue is short, as in a steady queue of that mean.
    fn holding(&self, present: f64) -> State {
        let crowding = (present / self.workers).powi(4);
        let waiting = crowding / (1.0 + crowding) * (1.0 - self.fill(present - self.workers));
        let softness = self.queue.get(Variability) * self.workers * waiting;
        let busy = soft_min(present, self.workers, softness);
        State {
            present,
            busy,
            completing: self.speed * busy / self.queue.time(busy),
            refused: 0.0,
        }
    }

    fn fill(&self, queued: f64) -> f64 {
        (queued / self.places).clamp(0.0, 1.0)
    }

    /// A semi-implicit step, which is stable however much longer it is than a request.
    fn after(&self, state: State, seconds: f64) -> State {
        let present = state.present;
        let slope = (self.holding(1.1 * present).completing - state.completing) / (0.1 * present);
        let damped = seconds / near_exp((0.5 * seconds * slope).max(-0.5));
        let unbounded = (present + damped * (self.rate - state.completing)).max(0.5 * present);
        let arrivals = damped * self.rate;
        let fill = self.fill(present - state.busy);
        let softness = arrivals * self.queue.get(Variability) * fill.powi(3);
        let bounded = soft_min(unbounded, self.workers + self.places, softness);
        State {
            refused: ((unbounded - bounded) / arrivals).clamp(0.0, 1.0),
            ..self.holding(bounded)
        }
    }

    /// The share of a step's arrivals that are answered before their timeout, and their mean time.
    fn answers(&self, from: State, to: State) -> (f64, f64) {
        let queue = self.queue;
        let delay = from.delay().midpoint(to.delay());
        // A delay that is even over the step has about this logistic spread.
        let blur = 0.16 * (to.delay() - from.delay()) / delay;
        let spread = queue.between(WorkSpread, WaitSpread, to.service_share());
        let spread = (spread * spread + blur * blur).sqrt();
        let odds = queue.get(Overtaking) + queue.get(OvertakingFew) / self.workers;
        let overtaking = odds / (1.0 + odds) * (to.completing / self.rate).min(1.0);
        let first_try = (1.0 - overtaking) / (1.0 + to.refused);
        let (mut good, mut seconds) = (0.0, 0.0);
        for (share, delay) in [
            (overtaking, delay * to.service_share()),
            (first_try, delay),
            (first_try * to.refused, delay + queue.get(Retry)),
        ] {
            // Log-logistic, without the cost of logs.
            let ratio = delay / queue.get(Timeout);
            let lateness = (ratio * ratio - 1.0) / (2.0 * spread * ratio);
            let in_time = share / (1.0 + near_exp(lateness / 4.0).powi(4)) + TINY;
            good += in_time;
            seconds += in_time * capped(delay, queue.get(Timeout) / (1.0 + spread));
        }
        (good * (1.0 - to.refused), seconds / good)
    }
}

/// About the lower root of (a - x)(b - x) = softness, but always positive.
fn soft_min(a: f64, b: f64, softness: f64) -> f64 {
    let upper = a + b + ((a - b).powi(2) + 4.0 * softness).sqrt();
    2.0 * (a * b).powi(2) / ((a * b + softness) * upper)
}

/// Bends smoothly from `value` to `cap`.
fn capped(value: f64, cap: f64) -> f64 {
    value / (1.0 + (value / cap).powi(4)).sqrt().sqrt()
}

/// e^x near 0, and 2x far above it.
fn near_exp(x: f64) -> f64 {
    x + (1.0 + x * x).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::queue::CONSTANTS;

    /// One worker that completes 100 requests a second, in order and with no retries.
    fn single_server(backlog: u32, rate: f64, constants: &[(Constant, f64)]) -> Estimate {
        let mut parameters = [vec![1.0; CONSTANTS], vec![0.01]].concat();
        let off = [OutsideWait, Retry, Overtaking, OvertakingFew, WaitSpread].map(|c| (c, 1e-9));
        parameters[BacklogCap as usize] = 1e9;
        for (constant, value) in off.iter().chain(constants) {
            parameters[*constant as usize] = *value;
        }
        let knots = vec![1.0];
        Queue { knots, parameters }.estimate(Point {
            workers: 1,
            backlog,
            rate,
        })
    }

    #[test]
    fn after_a_long_warm_up_it_is_close_to_the_exact_finite_queue() {
        for rate in [10.0, 110.0, 300.0_f64] {
            let states = Vec::from_iter((0..=51).map(|n| (rate / 100.0).powi(n)));
            let total: f64 = states.iter().sum();
            let blocking = states[51] / total;
            let present: f64 = (states.iter().zip(0..))
                .map(|(p, n)| p * f64::from(n))
                .sum();
            let response_time = present / total / (rate * (1.0 - blocking));

            let estimate = single_server(50, rate, &[(WarmUp, 100.0), (Timeout, 1e6)]);
            assert!((estimate.blocking - blocking).abs() < 0.01, "{estimate:?}");
            let error = estimate.response_time / response_time - 1.0;
            assert!(error.abs() < 0.1, "{rate}: {error}");
        }
    }

    #[test]
    fn requests_are_blocked_from_when_a_growing_queue_passes_the_timeout() {
        // The wait grows by half a second each second, so it reaches 2 s a third into the window.
        let timing = [(WarmUp, 2.0), (Window, 6.0), (Timeout, 2.0)];
        let estimate = single_server(10_000, 150.0, &timing);
        let half_a_step = 0.5 / f64::from(STEPS);
        let error = estimate.blocking - 2.0 / 3.0;
        assert!(error.abs() < half_a_step, "{estimate:?}");
    }
}
