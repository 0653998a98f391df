//! One pod is profiled with the defaults, while two others each measure the same other points.

use std::fs;

use anyhow::{Context, Result};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use tailhold_e2e::{Namespace, Site};
use tailhold_predictor::{Accuracy, Options, Point, Sample, train};
use tokio::time::Instant;

use crate::{Args, Finding};

const PROFILE: &str = "tailhold profile apache --url http://web:8080/ --out samples.csv";
const SETTINGS: f64 = 21.0;
/// Shares of capacity: below, near and above it.
const LOADS: [(f64, f64); 3] = [(0.2, 0.8), (0.8, 1.2), (1.2, 2.5)];
const MINUTES: f64 = 15.0;

/// From the application's own formula, so that no model places the points.
fn capacity(workers: f64) -> f64 {
    let busy = workers.min(10.0);
    busy / (Site::default().service_time.as_secs_f64()
        * (busy / 5.0).hypot(1.0)
        * (1.0 + busy / 40.0))
}

fn points(scale: f64) -> String {
    let mut random = Pcg64Mcg::seed_from_u64(2);
    let mut csv = Point::COLUMNS.join(",") + "\n";
    for _ in 0..(SETTINGS * scale).ceil() as u32 {
        let [workers, backlog] =
            [1.0..8.0, 3.0..9.0].map(|powers| f64::exp2(random.random_range(powers)).round());
        for (low, high) in LOADS {
            csv += &format!(
                "{workers},{backlog},{:.1}\n",
                capacity(workers) * random.random_range(low..high)
            );
        }
    }
    csv
}

/// Gives the samples, and the minutes that the command took.
async fn profile(args: &Args, name: &str, flags: &str) -> Result<(Vec<Sample>, f64)> {
    let (namespace, site) = (
        Namespace::create(&format!("admission-{name}")).await?,
        Site::default(),
    );
    tokio::try_join!(site.deploy(&namespace), Site::deploy_toolbox(&namespace))?;
    Site::in_toolbox(&namespace, "tee points.csv", &points(args.scale)).await?;
    let start = Instant::now();
    let outcome = Site::in_toolbox(&namespace, format!("{PROFILE} {flags}").trim(), "").await;
    let minutes = start.elapsed().as_secs_f64() / 60.0;
    let csv = Site::in_toolbox(&namespace, "cat samples.csv", "").await?;
    fs::write(args.out.join(name).with_extension("csv"), &csv)?;
    println!("{}", outcome?);
    Ok((Sample::read_all(csv.as_bytes())?, minutes))
}

pub(crate) async fn measure(args: &Args) -> Result<Finding> {
    let shorter = if args.scale < 1.0 {
        format!("--duration {:.0}s", 840.0 * args.scale)
    } else {
        String::new()
    };
    let ((samples, minutes), (first, _), (second, _)) = tokio::try_join!(
        profile(args, "samples", &shorter),
        profile(args, "held-out-1", "--points points.csv --seed 1"),
        profile(args, "held-out-2", "--points points.csv --seed 2"),
    )?;
    let start = Instant::now();
    let model = train(&samples, Options::default())?.model;
    let minutes = minutes + start.elapsed().as_secs_f64() / 60.0;
    let held_out = [first, second].concat();
    let against = |truth: &[Sample]| {
        Accuracy::of(truth, |at, metric| {
            model.predict(truth[at].point).get(metric)
        })
        .context("nothing was served")
    };
    let means = Sample::means(&held_out);
    let accuracy = against(&means)?;
    Ok(Finding {
        details: vec![
            format!(
                "{} samples; {} other points, measured twice",
                samples.len(),
                means.len()
            ),
            format!(
                "against single measurements it errs by {}",
                describe(against(&held_out)?)
            ),
        ],
        headline: format!(
            "a model in {minutes:.1} minutes errs against each point's mean by {}",
            describe(accuracy)
        ),
        met: accuracy.meets_targets() && minutes <= MINUTES,
    })
}

fn describe(accuracy: Accuracy) -> String {
    format!(
        "{:.1}% on throughput, {:.1}% on response time and {:.3} on blocking",
        100.0 * accuracy.throughput,
        100.0 * accuracy.response_time,
        accuracy.blocking
    )
}
