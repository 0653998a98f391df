//! `tailhold train`: fits a model to samples.

mod report;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use strum::VariantNames;
use tailhold_predictor::{
    Conditions, EXAMPLE_SAMPLES, Metric, Mpm, Options, Recipe, Sample, Summary, train,
};

use crate::model_io::{label, read_table, seconds};
use crate::output::{Output, ensure_distinct, resolve};

const CONDITIONS: &str = "Facts to record in the model";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV file with the columns max_request_workers, listen_backlog, arrival_rate, throughput,
    /// response_time and blocking, and optionally p50, p95 and p99
    #[arg(value_name = "SAMPLES.csv", required_unless_present = "example")]
    samples: Option<PathBuf>,
    /// Use built-in samples from a simulated server
    #[arg(long, conflicts_with = "samples")]
    example: bool,
    /// Where to write the model
    #[arg(long, value_name = "MODEL.json")]
    out: PathBuf,
    /// Also write a page that plots predicted against measured values
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// How to fit
    #[arg(long, default_value_t, value_parser = PossibleValuesParser::new(Recipe::VARIANTS).try_map(|name| name.parse::<Recipe>()))]
    recipe: Recipe,
    /// Decides the folds and the starting weights
    #[arg(long, default_value_t)]
    seed: u64,
    /// Apache's multi-processing module
    #[arg(long, help_heading = CONDITIONS, value_parser = PossibleValuesParser::new(Mpm::VARIANTS).try_map(|name| name.parse::<Mpm>()))]
    mpm: Option<Mpm>,
    /// Apache's KeepAlive
    #[arg(long, help_heading = CONDITIONS, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    keep_alive: Option<bool>,
    /// When the load generator counted a request as blocked, such as 5s
    #[arg(long, help_heading = CONDITIONS, value_name = "TIME", value_parser = seconds)]
    client_timeout: Option<f64>,
    /// The memory of one worker, such as 24Mi
    #[arg(long, help_heading = CONDITIONS, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    memory_per_worker: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Trained<'a> {
    model: String,
    recipe: String,
    hidden_units: usize,
    #[serde(flatten)]
    summary: &'a Summary,
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let (source, samples) = match &args.samples {
        Some(path) => (
            path.display().to_string(),
            read_table(path, Sample::read_all)?,
        ),
        None => (
            "the simulated example".to_owned(),
            Sample::read_all(EXAMPLE_SAMPLES.as_bytes())?,
        ),
    };
    ensure_distinct(
        [args.samples.as_ref(), Some(&args.out), args.report.as_ref()],
        "the samples, the model and the report",
    )?;
    let options = Options {
        recipe: args.recipe,
        seed: args.seed,
        conditions: Conditions {
            mpm: args.mpm,
            keep_alive: args.keep_alive,
            client_timeout: args.client_timeout,
            memory_per_worker: args.memory_per_worker,
        },
    };
    let training = train(&samples, options).with_context(|| source.clone())?;
    let model = &training.model;
    if let Some(path) = &args.report {
        report::page(&source, &training)?.write(path)?;
    }
    replace(&args.out, &model.to_json())
        .with_context(|| format!("cannot write {}", args.out.display()))?;
    let trained = Trained {
        model: args.out.display().to_string(),
        recipe: model.recipe().to_string(),
        hidden_units: model.hidden_units(),
        summary: model.summary(),
    };
    output.print(&trained, describe)
}

/// An earlier model stays whole until the new one is.
fn replace(path: &Path, content: &str) -> std::io::Result<()> {
    if path.exists() && !path.is_file() {
        // A device or a pipe, which a rename would remove.
        return std::fs::write(path, content);
    }
    let path = resolve(path)?;
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    std::fs::write(&partial, content)?;
    std::fs::rename(partial, path)
}

/// For each output, its name, its held-out error and the kind of that error.
fn errors(summary: &Summary) -> impl Iterator<Item = [String; 3]> {
    summary.outputs.iter().filter_map(|metric| {
        let error = summary.held_out_error.get(*metric)?;
        let (error, kind) = match metric {
            Metric::Blocking => (format!("{error:.4}"), "mean absolute"),
            _ => (format!("{:.1}%", 100.0 * error), "median relative"),
        };
        Some([label(*metric).to_owned(), error, kind.to_owned()])
    })
}

fn describe(trained: &Trained) -> String {
    let Trained {
        model,
        recipe,
        summary,
        ..
    } = trained;
    let Summary { samples, range, .. } = summary;
    let errors: String = errors(summary)
        .map(|[name, error, kind]| format!("  {name:<14}{error:>7}  {kind}\n"))
        .collect();
    format!(
        "Wrote {model} from {samples} samples, with the {recipe} recipe.\n\
         Range: {range}\n\
         Error on held-out samples, their noise included:\n{errors}"
    )
}
