//! Numbers with a decimal point or comma, and with or without grouped thousands.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that a file's cells agree on. Only cells like `1,024` need it.
    pub(crate) fn of_file<'a>(cells: impl Iterator<Item = &'a str>, separator: u8) -> Option<Self> {
        let mut marks = cells.filter_map(|cell| match readings(cell) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        });
        match marks.next() {
            Some(first) => marks.all(|mark| mark == first).then_some(first),
            // Spreadsheets separate with commas only where the decimal mark is a point.
            None => (separator == b',').then_some(Self::Point),
        }
    }

    fn read(self, cell: &str) -> Option<f64> {
        let (mark, other) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let (cell, exponent) = match cell.strip_suffix('%') {
            Some(percentage) => (percentage.trim_end(), "e-2"),
            None => (cell, ""),
        };
        let (whole, fraction) = cell.split_once(mark).unzip();
        let whole = ungroup(whole.unwrap_or(cell), other)?;
        let plain = match fraction {
            Some(fraction) => format!("{whole}.{fraction}{exponent}"),
            None => whole + exponent,
        };
        plain.parse().ok().filter(|value: &f64| value.is_finite())
    }
}

pub(crate) fn parse(cell: &str, mark: Option<DecimalMark>) -> Result<f64, String> {
    match (readings(cell), mark) {
        ((None, None), _) => Err("is not a number".to_owned()),
        ((Some(point), Some(comma)), None) if point != comma => Err(format!(
            "could be {point} or {comma}; \
             save the file with one decimal mark and no thousands separators"
        )),
        ((_, Some(value)), Some(DecimalMark::Comma))
        | ((Some(value), _), _)
        | ((None, Some(value)), _) => Ok(value),
    }
}

fn readings(cell: &str) -> (Option<f64>, Option<f64>) {
    (DecimalMark::Point.read(cell), DecimalMark::Comma.read(cell))
}

/// Removes thousands separators, provided that they stand where they should.
fn ungroup(whole: &str, separator: char) -> Option<String> {
    let separates = |character: char| {
        character == separator || character.is_whitespace() || "'’".contains(character)
    };
    let Some((first, rest)) = whole.split_once(separates) else {
        return Some(whole.to_owned());
    };
    let first = first.trim_start_matches(['-', '+']);
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let grouped = (1..=3).contains(&first.len())
        && digits(first)
        && !first.starts_with('0')
        && (rest.split(separates)).all(|group| group.len() == 3 && digits(group));
    grouped.then(|| whole.replace(separates, ""))
}
