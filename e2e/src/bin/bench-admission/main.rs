//! Measures `tailhold profile` and AdmissionPolicy on real Apache and Traefik pods.

mod flood;
mod profile;
mod reload;
mod step;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use tailhold_e2e::Site;

/// Measures profiling and admission control on real pods.
#[derive(Parser)]
struct Args {
    /// A folder for the results.
    #[arg(long)]
    out: PathBuf,
    /// Run only these. Without `profile`, the model comes from the example's samples.
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "profile,flood,reload,step"
    )]
    parts: Vec<Part>,
    /// The predictor's `benchmark` example, which fits the other methods to the same samples.
    #[arg(long)]
    compare: PathBuf,
    /// A Python that has scikit-learn.
    #[arg(long)]
    python: PathBuf,
    /// Shortens every measurement to this share of its time, for a trial.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Profile,
    Flood,
    Reload,
    Step,
}

/// What one part found.
struct Finding {
    details: Vec<String>,
    headline: String,
    met: bool,
}

impl Args {
    /// Runs a part, if it is wanted, and keeps its finding at once. One that fails does not end the others.
    async fn run(
        &self,
        part: Part,
        measure: impl Future<Output = Result<Finding>>,
    ) -> Option<Finding> {
        let name = part
            .to_possible_value()
            .filter(|_| self.parts.contains(&part))?;
        let finding = measure.await.unwrap_or_else(|error| Finding {
            details: Vec::new(),
            headline: format!("{} failed: {error:#}", name.get_name()),
            met: false,
        });
        let text = format!("{}\n{}\n", finding.details.join("\n"), finding.headline);
        println!("\n{text}");
        if let Err(error) = fs::write(self.out.join(name.get_name()).with_extension("txt"), text) {
            eprintln!("cannot write to {}: {error}", self.out.display());
        }
        Some(finding)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    fs::create_dir_all(&args.out).with_context(|| args.out.display().to_string())?;
    let profiled = args.run(Part::Profile, profile::measure(&args)).await;
    let samples = &match profiled {
        Some(_) => fs::read_to_string(args.out.join("samples.csv"))
            .context("the profile gave no samples")?,
        None => Site::samples()?,
    };
    let (flood, (reload, step)) = tokio::join!(
        args.run(Part::Flood, flood::measure(samples, args.scale)),
        async {
            let reload = args.run(Part::Reload, reload::measure(samples)).await;
            (
                reload,
                args.run(Part::Step, step::measure(samples, args.scale))
                    .await,
            )
        }
    );

    // Last, so that its use of the CPU disturbs no measurement.
    if profiled.is_some() {
        let mut compare = Command::new(&args.compare);
        let compared = compare
            .arg("measured")
            .args([&args.python, &args.out])
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(
            compared.status.success(),
            "the comparison of methods failed"
        );
        fs::write(args.out.join("methods.txt"), &compared.stdout)?;
        println!("{}", String::from_utf8(compared.stdout)?);
    }
    println!("The results are in {}", args.out.display());
    let findings = Vec::from_iter([profiled, reload, step, flood].into_iter().flatten());
    for Finding { headline, met, .. } in &findings {
        println!("{} {headline}", if *met { "met:   " } else { "MISSED:" });
    }
    std::process::exit(i32::from(findings.iter().any(|finding| !finding.met)))
}
