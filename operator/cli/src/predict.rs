//! `tailhold predict`: asks a model about given settings and loads.

use std::path::PathBuf;

use clap::value_parser;
use tailhold_predictor::{MAX_INPUT, Metric, Point, Prediction};

use crate::model_io::{label, quantity, rate, read_model, read_table};
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model written by `tailhold train`
    #[arg(value_name = "MODEL.json")]
    model: PathBuf,
    /// A CSV file with the columns max_request_workers, listen_backlog and arrival_rate
    #[arg(long, value_name = "POINTS.csv", conflicts_with_all = ["workers", "backlog", "rate"])]
    input: Option<PathBuf>,
    /// MaxRequestWorkers
    #[arg(long, required_unless_present = "input", value_parser = value_parser!(u32).range(1..=i64::from(MAX_INPUT)))]
    workers: Option<u32>,
    /// ListenBacklog
    #[arg(long, required_unless_present = "input", value_parser = value_parser!(u32).range(..=i64::from(MAX_INPUT)))]
    backlog: Option<u32>,
    /// Requests that reach one pod in a second
    #[arg(long, required_unless_present = "input", value_parser = rate)]
    rate: Option<f64>,
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let model = read_model(&args.model)?;
    let points = match (&args.input, args.workers, args.backlog, args.rate) {
        (Some(path), ..) => read_table(path, Point::read_all)?,
        (None, Some(workers), Some(backlog), Some(rate)) => vec![Point {
            workers,
            backlog,
            rate,
        }],
        _ => unreachable!("clap requires a file or a whole point"),
    };
    let summary = model.summary();
    let outside = points
        .iter()
        .filter(|point| !summary.range.contains(**point));
    if let count @ 1.. = outside.count() {
        eprintln!(
            "warning: extrapolating for {count} of {} points; the model was trained on {}",
            points.len(),
            summary.range
        );
    }
    let predictions: Vec<Prediction> = points.iter().map(|point| model.predict(*point)).collect();
    let text = || table(&summary.outputs, &points, &predictions);
    match predictions[..] {
        [one] if args.input.is_none() => output.print(&one, |_| text()),
        _ => output.print(&predictions, |_| text()),
    }
}

fn table(metrics: &[Metric], points: &[Point], predictions: &[Prediction]) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    let outputs = metrics.iter().map(|metric| label(*metric));
    table.set_header(
        ["workers", "backlog", "rate"]
            .into_iter()
            .chain(outputs)
            .collect::<Vec<_>>(),
    );
    for (point, predicted) in points.iter().zip(predictions) {
        let inputs = point.values().map(|value| value.to_string());
        let outputs = (metrics.iter()).filter_map(|m| Some(quantity(*m, predicted.get(*m)?)));
        table.add_row(inputs.into_iter().chain(outputs).collect::<Vec<_>>());
    }
    table.trim_fmt()
}
