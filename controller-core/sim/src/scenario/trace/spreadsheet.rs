//! A CSV file with a column of times and one of rates: `seconds,rps`, or Grafana's export.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::DateTime;
use tailhold_table::{self as table, Column, Row, Table};

use super::{Sample, several_series};
use crate::Error;

const TIME_COLUMNS: [&str; 4] = ["seconds", "time", "timestamp", "date"];
const RATE_COLUMNS: [&str; 3] = ["rps", "rate", "value"];
const GAPS: [&str; 5] = ["", "-", "nan", "null", "undefined"];
/// As seconds this is past the year 5000, and as milliseconds it is in 1973.
const FIRST_MILLISECOND: f64 = 1e11;
/// The years 2000 to 2099, as spreadsheets store dates.
const SERIAL_DAYS: Range<f64> = 36_526.0..73_051.0;
/// What Grafana's "Formatted data" puts after a rate, and the seconds that it is counted over.
const UNITS: [(&str, f64); 8] = [
    ("req/s", 1.0),
    ("ops/s", 1.0),
    ("c/s", 1.0),
    ("rps", 1.0),
    ("req/m", 60.0),
    ("ops/m", 60.0),
    ("c/m", 60.0),
    ("", 1.0),
];
const MULTIPLES: [(&str, f64); 3] = [("K", 1e3), ("k", 1e3), ("", 1.0)];

pub(super) fn parse(text: &str) -> Result<Vec<Sample>, Error> {
    let names = column_names(text)?;
    // Both columns now settle the decimal mark.
    let table = Table::parse(text.as_bytes(), &[names.0, &names.1])?;
    let (times, rates) = (table.column(names.0)?, table.column(&names.1)?);
    let is_gap = |row: &Row| {
        GAPS.iter()
            .any(|gap| row.text(rates).eq_ignore_ascii_case(gap))
    };
    let samples = table.rows().filter(|row| !is_gap(row)).map(|row| {
        Ok(Sample {
            time: time(&row, times, names.0 == "seconds")?,
            rate: rate(&row, rates)?,
            number: row.line(),
        })
    });
    samples.collect()
}

fn column_names(text: &str) -> Result<(&'static str, String), Error> {
    for time in TIME_COLUMNS {
        let table = match Table::parse(text.as_bytes(), &[time]) {
            Err(table::Error::NoHeader { .. }) => continue,
            table => table?,
        };
        for rate in RATE_COLUMNS {
            if table.optional_column(rate)?.is_some() {
                return Ok((time, rate.into()));
            }
        }
        let mut others: Vec<_> = table
            .names()
            .filter(|name| !name.eq_ignore_ascii_case(time))
            .collect();
        if others.len() > 1 {
            // A column of notes is no series.
            others.retain(|name| {
                let has_rates = |column| table.rows().any(|row| rate(&row, column).is_ok());
                table.column(name).map_or(true, has_rates)
            });
        }
        return match others[..] {
            [series] => Ok((time, series.into())),
            [] => Err(Error::invalid(
                "header",
                "has no column of rates beside the times",
            )),
            _ => Err(Error::invalid("header", several_series(others.len()))),
        };
    }
    Err(Error::invalid(
        "header",
        "expected seconds,rps or Grafana's Time and one series",
    ))
}

fn time(row: &Row, column: Column, in_seconds: bool) -> Result<f64, table::Error> {
    let text = row.text(column);
    let instant = text.parse::<Timestamp>().map(|time| time.as_duration());
    let local = |_| {
        text.parse::<DateTime>()
            .map(|time| time.duration_since(DateTime::ZERO))
    };
    match row.number(column) {
        Ok(number) if number >= FIRST_MILLISECOND => Ok(number / 1000.0),
        Ok(number) if !in_seconds && SERIAL_DAYS.contains(&number) && number.fract() != 0.0 => {
            let cause =
                "looks like a spreadsheet's count of days; format it like 2027-01-31 14:05:00";
            Err(row.invalid(column, cause))
        }
        Err(_) if text.contains([':', '/', '-']) => {
            let cause = "is not a time like 2027-01-31 14:05:00, or a number of seconds";
            let time = instant
                .or_else(local)
                .map_err(|_| row.invalid(column, cause))?;
            Ok(time.as_secs_f64())
        }
        seconds => seconds,
    }
}

fn rate(row: &Row, column: Column) -> Result<f64, table::Error> {
    let formatted = |(unit, seconds): (&str, f64)| {
        let text = row.text(column).strip_suffix(unit)?.trim_end();
        let (digits, multiple) = MULTIPLES
            .into_iter()
            .find_map(|(letter, multiple)| Some((text.strip_suffix(letter)?, multiple)))?;
        // With no unit, the table's own verdict on the number stands.
        let number: f64 = digits
            .trim_end()
            .parse()
            .ok()
            .filter(|_| digits != row.text(column))?;
        Some(number * multiple / seconds)
    };
    let rate = row
        .number(column)
        .or_else(|error| UNITS.into_iter().find_map(formatted).ok_or(error))?;
    if rate.is_finite() && rate >= 0.0 && !row.text(column).ends_with('%') {
        Ok(rate)
    } else {
        Err(row.invalid(column, "is not a request rate"))
    }
}
