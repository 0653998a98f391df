//! What Prometheus's `/api/v1/query_range` returns.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Sample, several_series};
use crate::Error;
use crate::error::require;

#[derive(Deserialize)]
struct Reply {
    error: Option<String>,
    data: Option<Data>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    result_type: String,
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    #[serde(default)]
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Sample>, Error> {
    let reply: Reply = serde_json::from_str(text)
        .map_err(|error| Error::Syntax(format!("not a Prometheus range reply: {error}")))?;
    let data = match reply {
        Reply {
            error: Some(error), ..
        } => return Err(Error::invalid("the query failed", error)),
        Reply {
            data: Some(data), ..
        } => data,
        _ => {
            return Err(Error::invalid(
                "data",
                "is missing, so this is no Prometheus range reply",
            ));
        }
    };
    let cause = "is not matrix; query /api/v1/query_range";
    require(data.result_type == "matrix", "data.resultType", cause)?;
    let series = match &data.result[..] {
        [series] => series,
        [] => return Err(Error::invalid("data.result", "the query matched no series")),
        several => return Err(Error::invalid("data.result", several_series(several.len()))),
    };
    let name = series.metric.get("__name__").map_or("", String::as_str);
    let counter = name.ends_with("_total") || name.ends_with("_count");
    require(
        !counter,
        name,
        "is a counter, not a rate; query sum(rate(...))",
    )?;
    let present = series
        .values
        .iter()
        .zip(1..)
        .filter(|((_, value), _)| value != "NaN");
    let samples = present.map(|((time, value), number)| match value.parse::<f64>() {
        Ok(rate) if rate.is_finite() && rate >= 0.0 => Ok(Sample {
            time: *time,
            rate,
            number,
        }),
        _ => Err(Error::invalid(
            format!("sample {number}"),
            format!("{value:?} is not a request rate"),
        )),
    });
    samples.collect()
}
