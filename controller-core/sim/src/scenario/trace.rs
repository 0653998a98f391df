//! Recorded request rates. A sample that is missing is left out, so the curve bridges it.

mod range_reply;
mod spreadsheet;

use crate::Error;
use crate::error::require;

struct Sample {
    /// Seconds since any origin.
    time: f64,
    rate: f64,
    /// The line of a CSV file, or the position in a reply.
    number: u64,
}

/// Seconds since the first sample, and requests a second.
pub(super) fn parse(text: &str) -> Result<Vec<(f64, f64)>, Error> {
    let (counted, mut samples) = if text.trim_start().starts_with('{') {
        ("sample", range_reply::parse(text)?)
    } else {
        ("line", spreadsheet::parse(text)?)
    };
    samples.sort_by(|a, b| a.time.total_cmp(&b.time));
    samples.dedup_by(|a, b| (a.time, a.rate) == (b.time, b.rate));
    if let Some([first, second]) = samples.array_windows().find(|[a, b]| a.time == b.time) {
        let cause = format!(
            "has the time of {counted} {} but another rate; \
             export one series, and in UTC if the clocks went back",
            first.number
        );
        return Err(Error::invalid(
            format!("{counted} {}", second.number),
            cause,
        ));
    }
    require(
        samples.len() >= 2,
        "samples",
        "a trace needs at least two that have a rate",
    )?;
    let origin = samples[0].time;
    Ok(samples
        .iter()
        .map(|sample| (sample.time - origin, sample.rate))
        .collect())
}

/// Whether they are parts of the load, or a total beside its parts, only the user knows.
fn several_series(count: usize) -> String {
    format!(
        "there are {count} series, but a trace has one; query sum(rate(...)) and export that alone"
    )
}
