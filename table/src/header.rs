//! Finds the header row, and with it the separator.

use crate::{Column, Error, Line, lines};

const SEPARATORS: [u8; 4] = *b",;\t|";
const SEARCHED_ROWS: usize = 100;

pub(crate) fn find(text: &str, required: &[&str]) -> Result<(u8, Line), Error> {
    if text.trim().is_empty() {
        return Err(Error::Empty);
    }
    let mut nearest = Error::NoHeader {
        required: required.join(", "),
    };
    let mut fewest_missing = required.len();
    for separator in SEPARATORS {
        for line in lines(text, separator).take(SEARCHED_ROWS) {
            let mut missing = required.to_vec();
            missing.retain(|name| columns_named(&line, name).is_empty());
            if missing.is_empty() {
                return Ok((separator, line));
            }
            if missing.len() < fewest_missing {
                fewest_missing = missing.len();
                nearest = Error::MissingColumns {
                    line: line.number,
                    missing: missing.join(", "),
                };
            }
        }
    }
    Err(nearest)
}

pub(crate) fn columns_named(header: &Line, name: &str) -> Vec<Column> {
    (header.cells.iter().enumerate())
        .filter(|(_, cell)| spelling(cell).eq(spelling(name)))
        .map(|(index, _)| Column(index))
        .collect()
}

/// What `arrival_rate`, `Arrival Rate` and `arrivalRate` have in common.
fn spelling(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|character| !character.is_whitespace() && !"_-\"".contains(*character))
        .flat_map(char::to_lowercase)
}
