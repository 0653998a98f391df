//! The files, flags and wording that `profile`, `train`, `predict` and `solve` share.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use tailhold_predictor::{MAX_MODEL_BYTES, Metric, Model, Point, Span};

/// Parses a CSV file, naming it in any error.
pub(crate) fn read_table<T>(
    path: &Path,
    parse: fn(&[u8]) -> Result<T, tailhold_table::Error>,
) -> anyhow::Result<T> {
    parse(&read(path, tailhold_table::MAX_BYTES)?).with_context(|| path.display().to_string())
}

pub(crate) fn read_model(path: &Path) -> anyhow::Result<Model> {
    Model::from_json(&read(path, MAX_MODEL_BYTES)?).with_context(|| path.display().to_string())
}

/// Stops one byte past `limit`, which is enough for a parser to refuse the file.
fn read(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

pub(crate) fn rate(text: &str) -> Result<f64, String> {
    Point::check_rate(text.parse().map_err(|_| "expected requests a second")?)
}

/// `250ms`, or a bare number of seconds as in the files.
pub(crate) fn seconds(text: &str) -> Result<f64, &'static str> {
    let duration = || Some(humantime::parse_duration(text).ok()?.as_secs_f64());
    (text.parse().ok().or_else(duration))
        .filter(|seconds: &f64| *seconds > 0.0 && seconds.is_finite())
        .ok_or("expected a time above zero, such as 250ms or 0.25")
}

pub(crate) fn span(text: &str) -> Result<Span<u32>, &'static str> {
    let (min, max) = text.split_once('-').unwrap_or((text, text));
    match (min.parse(), max.parse()) {
        (Ok(min), Ok(max)) if min <= max => Ok(Span { min, max }),
        _ => Err("expected a whole number, or a range such as 4-256"),
    }
}

pub(crate) fn label(metric: Metric) -> &'static str {
    match metric {
        Metric::ResponseTime => "response time",
        other => other.column(),
    }
}

/// A value with its unit.
pub(crate) fn quantity(metric: Metric, value: f64) -> String {
    match metric {
        Metric::Throughput => format!("{value:.1}/s"),
        Metric::Blocking => format!("{:.2}%", 100.0 * value),
        _ if value < 1.0 => format!("{:.1} ms", 1000.0 * value),
        _ => format!("{value:.2} s"),
    }
}
