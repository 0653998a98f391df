//! Reads a table of numbers from a CSV file as spreadsheets save it.
//!
//! The header is the first row that names the required columns, which also settles the separator.
//! Lines above it and empty rows are skipped. A number that could be read in two ways is an error.

mod error;
mod header;
mod number;

pub use error::Error;

use csv::StringRecord;
use number::DecimalMark;

/// The largest file that is read.
pub const MAX_BYTES: usize = 32 << 20;

/// The rows below a header.
#[derive(Debug)]
pub struct Table {
    header: Line,
    rows: Vec<Line>,
    decimal_mark: Option<DecimalMark>,
}

/// A column of the [`Table`] that returned it.
#[derive(Clone, Copy, Debug)]
pub struct Column(usize);

/// A row that is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    table: &'a Table,
    line: &'a Line,
}

#[derive(Debug)]
struct Line {
    number: u64,
    cells: StringRecord,
}

impl Line {
    fn cell(&self, column: Column) -> &str {
        self.cells.get(column.0).unwrap_or_default().trim()
    }
}

impl Table {
    /// Reads the table whose header names all of `required`. It has at least one row.
    pub fn parse(bytes: &[u8], required: &[&str]) -> Result<Self, Error> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (separator, header) = header::find(&text, required)?;
        let rows: Vec<Line> = lines(&text, separator)
            .filter(|line| line.number > header.number)
            .collect();
        if rows.is_empty() {
            return Err(Error::NoRows {
                line: header.number,
            });
        }
        let width = header.cells.len();
        let overflows = |row: &&Line| {
            let mut beyond = row.cells.iter().skip(width);
            beyond.any(|cell| !cell.trim().is_empty())
        };
        if let Some(row) = rows.iter().find(overflows) {
            return Err(Error::TooManyCells {
                line: row.number,
                cells: row.cells.len(),
                width,
            });
        }
        let columns: Vec<Column> = required
            .iter()
            .flat_map(|name| header::columns_named(&header, name))
            .collect();
        let cells = rows
            .iter()
            .flat_map(|row| columns.iter().map(|column| row.cell(*column)));
        Ok(Self {
            decimal_mark: DecimalMark::of_file(cells, separator),
            header,
            rows,
        })
    }

    /// The column of that name, whatever its letter case and word separators.
    pub fn column(&self, name: &str) -> Result<Column, Error> {
        self.optional_column(name)?
            .ok_or_else(|| Error::MissingColumns {
                line: self.header.number,
                missing: name.to_owned(),
            })
    }

    /// Like [`Self::column`], for one that may be absent.
    pub fn optional_column(&self, name: &str) -> Result<Option<Column>, Error> {
        match header::columns_named(&self.header, name)[..] {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            _ => Err(Error::RepeatedColumn {
                line: self.header.number,
                name: name.to_owned(),
            }),
        }
    }

    /// The header's cells that are not empty.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.header.cells.iter().map(str::trim);
        names.filter(|name| !name.is_empty())
    }

    /// The rows, in the file's order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.rows.iter().map(|line| Row { table: self, line })
    }
}

impl Row<'_> {
    /// Where the row starts in the file, counted from 1.
    pub fn line(&self) -> u64 {
        self.line.number
    }

    /// A cell without the white space around it.
    pub fn text(&self, column: Column) -> &str {
        self.line.cell(column)
    }

    /// The finite number in a cell. `5%` is 0.05.
    pub fn number(&self, column: Column) -> Result<f64, Error> {
        self.optional_number(column)?
            .ok_or_else(|| self.invalid(column, "is empty, but needs a number"))
    }

    /// Like [`Self::number`], for a cell that may be empty.
    pub fn optional_number(&self, column: Column) -> Result<Option<f64>, Error> {
        match self.line.cell(column) {
            "" => Ok(None),
            cell => number::parse(cell, self.table.decimal_mark)
                .map(Some)
                .map_err(|cause| self.invalid(column, cause)),
        }
    }

    /// An error about a cell. `cause` follows its value, as in "must not be negative".
    pub fn invalid(&self, column: Column, cause: impl Into<String>) -> Error {
        const SHOWN_CHARACTERS: usize = 40;
        let value = self.line.cell(column).chars().take(SHOWN_CHARACTERS);
        Error::Cell {
            line: self.line.number,
            column: self.table.header.cell(column).to_owned(),
            value: value.collect(),
            cause: cause.into(),
        }
    }
}

/// The rows of `text` that hold anything.
fn lines(text: &str, separator: u8) -> impl Iterator<Item = Line> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes())
        .into_records()
        // Rows of any length, read from valid UTF-8 in memory, cannot fail.
        .map_while(Result::ok)
        .filter(|cells| cells.iter().any(|cell| !cell.trim().is_empty()))
        .filter_map(move |cells| {
            // The reader's position is that of any blank lines before the row.
            let position = cells.position()?;
            let rest = text.as_bytes().get(position.byte() as usize..)?;
            let blank = rest.iter().take_while(|byte| **byte == b'\n').count();
            let number = position.line() + blank as u64;
            Some(Line { number, cells })
        })
}
