//! The simulated benchmarks of `docs/benchmarks.md`, as Markdown tables.

mod cache;
mod case;
mod drift;
mod paper;
mod reference;
mod report;
mod sections;
mod speed;
mod tables;
mod tuning;

use std::path::Path;
use std::process::ExitCode;

use strum::VariantArray;

use crate::report::Report;
use crate::sections::Suite;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// In the order of the output, which ends with the headline.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
enum Section {
    Peers,
    Examples,
    Paper,
    Speed,
    Drift,
    Ablation,
    Variants,
    Blind,
    Main,
}

fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if arguments.extract_if(.., |word| word == "--bench").count() == 0 {
        eprintln!("run this with `make bench`, or pass --bench");
        return ExitCode::SUCCESS;
    }
    match run(&arguments) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether every requirement is met.
fn run(arguments: &[String]) -> Result<bool> {
    let (folder, names) = arguments
        .split_first()
        .ok_or("usage: suite --bench SCENARIOS [SECTION]...")?;
    let parse = |name: &String| {
        let known: Vec<_> = Section::VARIANTS.iter().map(Section::to_string).collect();
        name.parse()
            .map_err(|_| format!("{name:?} is none of the sections {}", known.join(", ")))
    };
    let chosen: Vec<Section> = names
        .iter()
        .map(parse)
        .collect::<std::result::Result<_, _>>()?;
    let folder = Path::new(folder);
    let suite = Suite::load(folder)?;
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/scenarios");
    let mut report = Report::default();
    for section in Section::VARIANTS
        .iter()
        .filter(|section| chosen.is_empty() || chosen.contains(section))
    {
        match section {
            Section::Peers => {
                suite.peers()?;
                reference::compare(&suite.cases, &mut report)?;
            }
            Section::Examples => Suite::load(&examples)?.examples()?,
            Section::Paper => paper::experiments(&folder.join("../traces/steps.csv"))?,
            Section::Speed => speed::measure(&mut report)?,
            Section::Drift => drift::measure(&mut report)?,
            Section::Ablation => suite.ablation()?,
            Section::Variants => suite.variants(&mut report)?,
            Section::Blind => suite.blind(&mut report)?,
            Section::Main => suite.main(&mut report)?,
        }
    }
    Ok(report.finish())
}
