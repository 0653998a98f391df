//! `tailhold simulate`: plays a scenario under Tailhold and other autoscalers.

mod example;
mod page;
mod summary;

use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use rayon::prelude::*;
use strum::{VariantArray, VariantNames};
use tailhold_sim::{Autoscaler, Scenario, Score, floor, pin_start};

use crate::output::{Output, ensure_distinct};
use example::Example;
use summary::{Run, Summary};

/// The progress bar moves this many times in a run.
const MARKS: u64 = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A YAML file that describes a service and its load
    #[arg(required_unless_present = "example")]
    scenario: Option<PathBuf>,
    /// Use a built-in scenario
    #[arg(long, value_name = "NAME", conflicts_with = "scenario", num_args = 0..=1, default_missing_value = "shop")]
    example: Option<Example>,
    /// Print the built-in scenario, as a start for your own
    #[arg(long, requires = "example", conflicts_with_all = ["scenario", "compare", "report"])]
    print: bool,
    /// The autoscaler to run; repeat it for several. A peer runs at each setting of its sweep
    #[arg(long, value_name = "NAME", default_value = "adaptive", value_parser = autoscaler_names())]
    controller: Vec<Autoscaler>,
    /// Add every peer, over its sweep of settings
    #[arg(long)]
    compare: bool,
    /// Run the peers at this setting alone, such as 0.7 for an HPA at 70%
    #[arg(long, conflicts_with = "compare")]
    setting: Option<f64>,
    /// Equal seeds give equal results
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Also write a page with charts
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

fn autoscaler_names() -> impl TypedValueParser<Value = Autoscaler> {
    PossibleValuesParser::new(<Autoscaler as VariantNames>::VARIANTS).try_map(|name| name.parse())
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let example = args.example.unwrap_or_default();
    if args.print {
        return output.print(&example.yaml(), ToString::to_string);
    }
    let (name, mut scenario) = match &args.scenario {
        Some(path) => (path.display().to_string(), Scenario::load(path)?),
        None => (example.to_string(), Scenario::parse(example.yaml())?),
    };
    let trace = args.scenario.as_ref().zip(scenario.load.trace.as_ref());
    let trace = trace.map(|(path, trace)| path.with_file_name(trace));
    ensure_distinct(
        [args.scenario.as_ref(), trace.as_ref(), args.report.as_ref()],
        "the scenario, its trace and the report",
    )?;
    let plan = args.plan()?;
    pin_start(&mut scenario)?;

    let style = ProgressStyle::with_template("simulating {wide_bar} {percent}%, {eta} left")?;
    let progress = ProgressBar::new(plan.len() as u64 * MARKS)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let play = |&(controller, setting): &(Autoscaler, Option<f64>)| {
        let score = score(&scenario, controller, setting, args.seed, &progress)?;
        anyhow::Ok(Run::new(controller, setting, &score))
    };
    let (floor, runs) = rayon::join(
        || floor(&scenario),
        || {
            plan.par_iter()
                .with_max_len(1)
                .map(play)
                .collect::<anyhow::Result<_>>()
        },
    );
    drop(progress);

    let summary = Summary {
        floor: floor?,
        runs: runs?,
    };
    // The figures come first, so that a report that cannot be written does not lose them.
    output.print(&summary, Summary::text)?;
    if let Some(path) = &args.report {
        page::render(&name, &scenario, &summary, args.seed)?.write(path)?;
    }
    Ok(())
}

impl Args {
    /// Each controller with each of its settings.
    fn plan(&self) -> anyhow::Result<Vec<(Autoscaler, Option<f64>)>> {
        if let Some(setting) = self.setting {
            let is_share = setting > 0.0 && setting <= 1.0;
            ensure!(
                is_share,
                "--setting must be above 0 and at most 1, such as 0.7 for 70%"
            );
            let applies = self
                .controller
                .iter()
                .any(|controller| !controller.is_tailhold());
            ensure!(
                applies,
                "--setting needs a peer, such as --controller hpa-cpu"
            );
        }
        let all = <Autoscaler as VariantArray>::VARIANTS.iter();
        let peers = all.filter(|controller| self.compare && !controller.is_tailhold());
        let runs = self
            .controller
            .iter()
            .chain(peers)
            .unique_by(ToString::to_string)
            .flat_map(|&controller| {
                let settings = match self.setting {
                    _ if controller.is_tailhold() => vec![None],
                    Some(setting) => vec![Some(setting)],
                    None => controller.sweep().into_iter().map(Some).collect(),
                };
                settings
                    .into_iter()
                    .map(move |setting| (controller, setting))
            });
        Ok(runs.collect())
    }
}

fn score(
    scenario: &Scenario,
    controller: Autoscaler,
    setting: Option<f64>,
    seed: u64,
    progress: &ProgressBar,
) -> anyhow::Result<Score> {
    let seconds = scenario.load.curve()?.seconds();
    let mut simulation = controller.start(scenario, setting.unwrap_or_default(), seed)?;
    let mut marks = 0;
    for step in &mut simulation {
        if step.time / seconds * MARKS as f64 >= (marks + 1) as f64 {
            marks += 1;
            progress.inc(1);
        }
    }
    progress.inc(MARKS - marks);
    Ok(simulation.finish().score)
}
