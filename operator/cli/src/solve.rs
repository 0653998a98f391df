//! `tailhold solve`: finds the settings and the rate limit that meet an objective.

use std::path::PathBuf;

use anyhow::Context;
use tailhold_predictor::{Metric, Objective, Solution, Span};

use crate::model_io::{label, quantity, rate, read_model, seconds, span};
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model written by `tailhold train`
    #[arg(value_name = "MODEL.json")]
    model: PathBuf,
    /// Requests offered to one pod in a second, before the rate limit
    #[arg(long, value_parser = rate)]
    rate: f64,
    /// The objective for admitted requests, such as 250ms or 0.25
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    response_time: f64,
    /// Hold this percentile to the objective, instead of the mean
    #[arg(long, value_name = "50|95|99", value_parser = percentile)]
    percentile: Option<Metric>,
    /// The largest share to refuse or time out, the limit's refusals included, such as 1% or 0.01
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_blocking: Option<f64>,
    /// The fewest requests to answer in a second
    #[arg(long, value_name = "RATE", value_parser = rate)]
    min_throughput: Option<f64>,
    /// Keep MaxRequestWorkers to one value, or a range such as 4-256
    #[arg(long, value_name = "RANGE", value_parser = span)]
    workers: Option<Span<u32>>,
    /// Keep ListenBacklog to one value, or a range such as 16-512
    #[arg(long, value_name = "RANGE", value_parser = span)]
    backlog: Option<Span<u32>>,
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let model = read_model(&args.model)?;
    let plain = Objective::new(args.rate, args.response_time);
    let objective = Objective {
        statistic: args.percentile.unwrap_or(plain.statistic),
        max_blocking: args.max_blocking,
        min_throughput: args.min_throughput,
        workers: args.workers.unwrap_or(plain.workers),
        backlog: args.backlog.unwrap_or(plain.backlog),
        ..plain
    };
    let solution = (model.solve(&objective)).with_context(|| args.model.display().to_string())?;
    let summary = model.summary();
    if args.rate < summary.range.rate.min {
        eprintln!(
            "warning: extrapolating; the model was trained on {}",
            summary.range
        );
    }
    output.print(&solution, |_| {
        describe(&solution, &objective, &summary.outputs)
    })
}

fn describe(solution: &Solution, objective: &Objective, metrics: &[Metric]) -> String {
    let Solution {
        rate_limit,
        predicted,
        ..
    } = solution;
    let verdict = if solution.feasible {
        "The objective can be met with:".to_owned()
    } else {
        let unmet: Vec<&str> = solution.unmet.iter().map(|metric| label(*metric)).collect();
        format!(
            "The objective cannot be met ({}). The nearest is:",
            unmet.join(", ")
        )
    };
    let mut notes = String::new();
    if *rate_limit < objective.rate {
        let refused = quantity(Metric::Blocking, 1.0 - rate_limit / objective.rate);
        notes += &format!(", which refuses {refused}");
    }
    if solution.limited_by_range {
        notes += " (the highest rate that was measured)";
    }
    let predictions: String = (metrics.iter())
        .filter_map(|m| {
            Some(format!(
                "  {:<19}{}\n",
                label(*m),
                quantity(*m, predicted.get(*m)?)
            ))
        })
        .collect();
    format!(
        "{verdict}\n  MaxRequestWorkers  {}\n  ListenBacklog      {}\n  rate limit         {}{notes}\n\
         Predicted at {} offered:\n{predictions}",
        solution.max_request_workers,
        solution.listen_backlog,
        quantity(Metric::Throughput, *rate_limit),
        quantity(Metric::Throughput, objective.rate),
    )
}

fn percentile(text: &str) -> Result<Metric, &'static str> {
    (Metric::PERCENTILES.into_iter())
        .find(|metric| metric.column().strip_prefix('p') == Some(text))
        .ok_or("expected 50, 95 or 99")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text
        .strip_suffix('%')
        .map_or((text, 1.0), |number| (number, 100.0));
    (number.parse().ok().map(|number: f64| number / whole))
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a share such as 1% or 0.01")
}
