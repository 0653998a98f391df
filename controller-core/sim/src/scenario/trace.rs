//! Recorded request rates.

use crate::Error;

/// Seconds since the first sample, and requests a second.
pub(super) fn parse(text: &str) -> Result<Vec<(f64, f64)>, Error> {
    csv::Reader::from_reader(text.as_bytes())
        .deserialize()
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Syntax(error.to_string()))
}
