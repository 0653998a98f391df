use tailhold_predictor::{Metric, Objective, Solution, SolveError, Span};

use crate::{ENSEMBLE, point};

fn solve(objective: Objective) -> Solution {
    ENSEMBLE.solve(&objective).expect("a valid objective")
}

fn with_little_blocking(rate: f64, response_time: f64) -> Solution {
    solve(Objective {
        max_blocking: Some(0.01),
        ..Objective::new(rate, response_time)
    })
}

#[test]
fn light_load_is_all_admitted_with_room_to_spare() {
    let solution = with_little_blocking(150.0, 0.25);
    assert!(
        solution.feasible && solution.rate_limit > 165.0,
        "{solution:?}"
    );
    assert!(solution.predicted.blocking <= 0.01);
}

#[test]
fn overload_is_shed_down_to_capacity_however_great_it_is() {
    for rate in [500.0, 1000.0, 1e6] {
        let solution = solve(Objective::new(rate, 0.4));
        assert!(solution.feasible && solution.predicted.response_time <= 0.4);
        assert!(
            (290.0..370.0).contains(&solution.rate_limit),
            "{solution:?}"
        );
        // The example's processors are full at 32 workers, and it thrashes beyond 90.
        assert!(
            (32..=100).contains(&solution.max_request_workers),
            "{solution:?}"
        );
        assert!((solution.predicted.blocking - (1.0 - 320.0 / rate)).abs() < 0.05);
    }
}

#[test]
fn the_answer_serves_nearly_as_much_as_the_best_of_a_dense_grid() {
    let mut most = 0.0_f64;
    for workers in (8..=250).step_by(6) {
        for backlog in [10, 20, 40, 80, 160, 320] {
            for rate in (200..=590).step_by(10) {
                let predicted = ENSEMBLE.predict(point(workers, backlog, rate.into()));
                if predicted.p95.unwrap() <= 0.5 {
                    most = most.max(predicted.throughput);
                }
            }
        }
    }
    let solution = solve(Objective {
        statistic: Metric::P95,
        ..Objective::new(900.0, 0.5)
    });
    assert!(solution.predicted.p95.unwrap() <= 0.5);
    assert!(solution.predicted.throughput > 0.9 * most, "{solution:?}");
}

#[test]
fn demands_beyond_capacity_are_unmet_and_do_not_cost_the_margin() {
    let solution = solve(Objective {
        max_blocking: Some(0.01),
        min_throughput: Some(500.0),
        ..Objective::new(900.0, 0.4)
    });
    assert!(!solution.feasible);
    assert_eq!(solution.unmet, [Metric::Blocking, Metric::Throughput]);
    assert_eq!(
        solution.predicted,
        solve(Objective::new(900.0, 0.4)).predicted
    );
}

#[test]
fn a_time_below_the_service_time_is_unmet_and_the_nearest_still_serves() {
    let solution = with_little_blocking(150.0, 0.01);
    assert_eq!(solution.unmet, [Metric::ResponseTime]);
    assert!(solution.predicted.response_time < 0.13, "{solution:?}");
}

#[test]
fn bounds_are_kept_or_refused() {
    let bounded = |min, max| Objective {
        workers: Span { min, max },
        backlog: Span { min: 64, max: 64 },
        ..Objective::new(400.0, 0.4)
    };
    let solution = solve(bounded(1, 16));
    assert_eq!(
        (solution.max_request_workers, solution.listen_backlog),
        (16, 64)
    );
    let outside = ENSEMBLE.solve(&bounded(300, 400));
    assert!(matches!(outside, Err(SolveError::OutsideRange { .. })));
}

#[test]
fn a_few_quick_answers_of_a_collapsed_server_are_not_taken_for_speed() {
    let rows = (1..=30).map(|step| match 10 * step {
        rate @ ..=100 => format!("\n8,511,{rate},{rate},0.2,0"),
        rate => format!("\n8,511,{rate},5,0.1,{}", 1.0 - 5.0 / f64::from(rate)),
    });
    let samples = crate::read(&(crate::HEADER.to_owned() + &String::from_iter(rows)));
    let model = crate::fit(&samples, tailhold_predictor::Recipe::Ensemble);
    let solution = model.solve(&Objective::new(300.0, 0.15)).unwrap();
    assert!(solution.rate_limit < 120.0, "{solution:?}");
}
