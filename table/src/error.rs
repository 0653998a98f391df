use crate::MAX_BYTES;

/// Why a table cannot be read. The caller adds the file's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the file is empty")]
    Empty,
    #[error("no header row: expected a CSV file with the columns {required}")]
    NoHeader { required: String },
    #[error("line {line}: the header lacks {missing}")]
    MissingColumns { line: u64, missing: String },
    #[error("line {line}: more than one column is named {name}")]
    RepeatedColumn { line: u64, name: String },
    #[error("line {line}: the header has no rows below it")]
    NoRows { line: u64 },
    #[error(
        "line {line}: {cells} cells, but the header has {width}; \
         a number that contains the separator needs quotes"
    )]
    TooManyCells {
        line: u64,
        cells: usize,
        width: usize,
    },
    #[error("line {line}, column {column}: {value:?} {cause}")]
    Cell {
        line: u64,
        column: String,
        value: String,
        cause: String,
    },
}
