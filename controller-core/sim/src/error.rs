//! Why a scenario cannot run.

use std::path::PathBuf;

/// What is wrong with a scenario or its trace.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is not a scenario, or not a trace. The message holds the line.
    #[error("{0}")]
    Syntax(String),
    /// A value is out of range, or contradicts another.
    #[error("{place}: {cause}")]
    Invalid {
        /// The key, or the line of a trace.
        place: String,
        /// What is wrong there.
        cause: String,
    },
    /// A trace in CSV has a bad header or cell.
    #[error(transparent)]
    Table(#[from] tailhold_table::Error),
    /// The file cannot be read.
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    /// The fault is in this file.
    #[error("{}: {cause}", path.display())]
    InFile {
        /// The scenario or the trace.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<Error>,
    },
}

impl Error {
    pub(crate) fn invalid(place: impl ToString, cause: impl ToString) -> Self {
        Self::Invalid {
            place: place.to_string(),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn in_file(self, path: impl Into<PathBuf>) -> Self {
        Self::InFile {
            path: path.into(),
            cause: Box::new(self),
        }
    }
}

/// Fails with `cause` at `place` unless `holds`.
pub(crate) fn require(
    holds: bool,
    place: impl ToString,
    cause: impl ToString,
) -> Result<(), Error> {
    if holds {
        Ok(())
    } else {
        Err(Error::invalid(place, cause))
    }
}
