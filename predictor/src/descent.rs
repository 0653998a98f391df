//! Two ways down a gradient.

use std::collections::VecDeque;

use ndarray::Array1;

type Vector = Array1<f32>;

/// The paper's method: momentum, and a rate that rises while the error falls.
///
/// The paper gives no constants. It used MATLAB, so these are the defaults of `traingdx`.
pub(crate) fn adaptive_momentum(mut at: Vector, loss: impl Fn(&Vector) -> (f64, Vector)) -> Vector {
    const EPOCHS: usize = 1000;
    const MOMENTUM: f32 = 0.9;
    const TOLERATED_RISE: f64 = 1.04;
    let mut rate = 0.01;
    let mut step = Vector::zeros(at.len());
    let (mut error, mut gradient) = loss(&at);
    for _ in 0..EPOCHS {
        step *= MOMENTUM;
        step.scaled_add(-rate * (1.0 - MOMENTUM), &gradient);
        let next = &at + &step;
        let (next_error, next_gradient) = loss(&next);
        if next_error <= error * TOLERATED_RISE {
            rate *= if next_error < error { 1.05 } else { 1.0 };
            (at, error, gradient) = (next, next_error, next_gradient);
        } else {
            rate *= 0.7;
            step.fill(0.0);
        }
    }
    at
}

/// One step of the search, and the change of gradient over it.
struct Curvature {
    step: Vector,
    change: Vector,
    product: f32,
}

/// Limited-memory BFGS with a backtracking line search.
pub(crate) fn lbfgs(
    mut at: Vector,
    steps: usize,
    loss: impl Fn(&Vector) -> (f64, Vector),
) -> Vector {
    const MEMORY: usize = 12;
    const SUFFICIENT_DECREASE: f32 = 1e-4;
    let mut history = VecDeque::new();
    let (mut error, mut gradient) = loss(&at);
    for _ in 0..steps {
        let direction = newton_direction(&gradient, &history);
        let slope = direction.dot(&gradient);
        let accepted = (0..12).map(|cuts| 0.4_f32.powi(cuts)).find_map(|length| {
            let next = &at + &(&direction * length);
            let (next_error, next_gradient) = loss(&next);
            (next_error < error + f64::from(SUFFICIENT_DECREASE * length * slope)).then_some((
                next,
                next_error,
                next_gradient,
            ))
        });
        let Some((next, next_error, next_gradient)) = accepted else {
            break;
        };
        let (step, change) = (&next - &at, &next_gradient - &gradient);
        let product = step.dot(&change);
        if product > 1e-12 {
            history.push_front(Curvature {
                step,
                change,
                product,
            });
            history.truncate(MEMORY);
        }
        (at, error, gradient) = (next, next_error, next_gradient);
    }
    at
}

/// The two-loop recursion, over a history whose newest entry is first.
fn newton_direction(gradient: &Vector, history: &VecDeque<Curvature>) -> Vector {
    let mut direction = -gradient;
    let mut shares = Vec::with_capacity(history.len());
    for past in history {
        let share = past.step.dot(&direction) / past.product;
        direction.scaled_add(-share, &past.change);
        shares.push(share);
    }
    if let Some(last) = history.front() {
        direction *= last.product / last.change.dot(&last.change);
    }
    for (past, share) in history.iter().zip(shares).rev() {
        let correction = share - past.change.dot(&direction) / past.product;
        direction.scaled_add(correction, &past.step);
    }
    direction
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn lbfgs_follows_rosenbrocks_valley_to_its_minimum() {
        let found = lbfgs(array![-0.5, 0.5], 200, |at| {
            let (x, gap) = (at[0], at[1] - at[0] * at[0]);
            let gradient = array![2.0 * (x - 1.0) - 400.0 * x * gap, 200.0 * gap];
            (f64::from((1.0 - x).powi(2) + 100.0 * gap * gap), gradient)
        });
        assert!(found.iter().all(|x| (x - 1.0).abs() < 1e-2), "{found}");
    }

    #[test]
    fn the_adaptive_rate_copes_with_shallow_and_steep_bowls() {
        for steepness in [1e-4, 1e4] {
            let found = adaptive_momentum(array![3.0, -2.0], |at| {
                (f64::from(steepness * at.dot(at)), at * 2.0 * steepness)
            });
            assert!(found.iter().all(|x| x.abs() < 1e-2), "{found}");
        }
    }
}
