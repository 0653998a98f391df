//! Errors and training times of both recipes, an M/M/c/K fit and scikit-learn.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use cpu_time::ProcessTime;
use tailhold_predictor::{Accuracy, Metric, Options, Recipe, Sample, train};

use crate::fleet::{FLEET, read};
use crate::mmck::Mmck;

const TEST_POINTS: usize = 240;
const SECONDS_TARGET: f64 = 10.0;
const SHARE_OF_SCIKIT_TARGET: f64 = 0.5;

struct Score {
    accuracy: Accuracy,
    seconds: f64,
}

impl Score {
    fn new(
        truth: &[Sample],
        seconds: f64,
        predicted: impl Fn(usize, Metric) -> Option<f64>,
    ) -> anyhow::Result<Self> {
        let accuracy = Accuracy::of(truth, predicted).context("nothing to compare")?;
        Ok(Self { accuracy, seconds })
    }

    fn errors(&self) -> [f64; 3] {
        let accuracy = self.accuracy;
        [
            accuracy.throughput,
            accuracy.response_time,
            accuracy.blocking,
        ]
    }

    fn print(&self, label: &str) {
        let [throughput, time, blocking] = self.errors();
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let p95 = self.accuracy.p95.map(percent).unwrap_or_default();
        let (throughput, time, seconds) = (percent(throughput), percent(time), self.seconds);
        println!("| {label} | {throughput} | {time} | {blocking:.4} | {p95} | {seconds:.2} |");
    }
}

/// Returns whether the default recipe met every target on every server.
pub(crate) fn run(python: &str) -> anyhow::Result<bool> {
    println!("| Server | Samples | Method | Throughput | Response time | Blocking | p95 | CPU s |");
    println!("|---|---|---|---|---|---|---|---|");
    let (mut worst, mut slowest, mut share_of_scikit) = ([0.0_f64; 3], 0.0_f64, 0.0_f64);
    let mut accurate = true;
    for server in FLEET {
        let [truth_file, once] = server.test_samples(TEST_POINTS);
        let (truth, once) = (read(&truth_file), read(&once));
        Score::new(&truth, 0.0, |at, metric| once[at].get(metric))?
            .print(&format!("{} | | one measurement", server.name));
        for count in [200, 4800] {
            let file = server.samples(count);
            let samples = read(&file);
            let ours = recipe(Recipe::Ensemble, &samples, &truth)?;
            let scikit = scikit_learn(python, &file, &truth_file)?;
            for (method, score) in [
                ("ensemble", &ours),
                ("paper", &recipe(Recipe::Paper, &samples, &truth)?),
                ("M/M/c/K", &mmck(&samples, &truth)?),
                ("scikit-learn", &scikit),
            ] {
                score.print(&format!("{} | {count} | {method}", server.name));
            }
            accurate &= ours.accuracy.meets_targets();
            worst = std::array::from_fn(|at| worst[at].max(ours.errors()[at]));
            if count == 4800 {
                slowest = slowest.max(ours.seconds);
                share_of_scikit = share_of_scikit.max(ours.seconds / scikit.seconds);
            }
        }
    }
    println!(
        "\nAt worst: errors {worst:.4?} (targets {:?}); 4,800 samples in \
         {slowest:.1} CPU s, and {share_of_scikit:.2} of scikit-learn's time",
        Accuracy::TARGETS
    );
    Ok(accurate && slowest <= SECONDS_TARGET && share_of_scikit <= SHARE_OF_SCIKIT_TARGET)
}

/// The same methods on the real server of `make bench-admission`, whose results are in `folder`.
pub(crate) fn measured(python: &str, folder: &Path) -> anyhow::Result<()> {
    let text = |name: &str| std::fs::read_to_string(folder.join(name)).context(name.to_owned());
    let (file, first, second) = (
        text("samples.csv")?,
        text("held-out-1.csv")?,
        text("held-out-2.csv")?,
    );
    let truth_file = format!("{first}{}", second.split_once('\n').unwrap_or_default().1);
    let (samples, truth, repeat) = (read(&file), read(&truth_file), read(&second));
    println!(
        "| Method | Throughput | Response time | Blocking | p95 | CPU s |\n|---|---|---|---|---|---|"
    );
    recipe(Recipe::Ensemble, &samples, &truth)?.print("ensemble");
    recipe(Recipe::Paper, &samples, &truth)?.print("paper");
    mmck(&samples, &truth)?.print("M/M/c/K");
    scikit_learn(python, &file, &truth_file)?.print("scikit-learn");
    Score::new(&read(&first), 0.0, |at, metric| repeat.get(at)?.get(metric))?
        .print("a second measurement");
    Ok(())
}

fn recipe(recipe: Recipe, samples: &[Sample], truth: &[Sample]) -> anyhow::Result<Score> {
    let options = Options {
        recipe,
        ..Options::default()
    };
    let start = ProcessTime::now();
    let model = train(samples, options)?.model;
    Score::new(truth, start.elapsed().as_secs_f64(), |at, metric| {
        model.predict(truth[at].point).get(metric)
    })
}

fn mmck(samples: &[Sample], truth: &[Sample]) -> anyhow::Result<Score> {
    let start = ProcessTime::now();
    let queue = Mmck::fit(samples);
    Score::new(truth, start.elapsed().as_secs_f64(), |at, metric| {
        queue.predict(truth[at].point).get(metric)
    })
}

fn scikit_learn(python: &str, samples: &str, truth: &str) -> anyhow::Result<Score> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("samples.csv"), samples)?;
    std::fs::write(folder.path().join("truth.csv"), truth)?;
    let output = Command::new(python)
        .args(["-c", include_str!("scikit_learn.py")])
        .arg(folder.path())
        // Idle BLAS threads spin, which would count against it.
        .env("OPENBLAS_NUM_THREADS", "1")
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {python}"))?;
    ensure!(output.status.success(), "scikit-learn failed");
    let (seconds, predicted): (f64, Vec<[f64; 6]>) = serde_json::from_slice(&output.stdout)?;
    Score::new(&read(truth), seconds, |at, metric| {
        Some(predicted[at][metric as usize])
    })
}
