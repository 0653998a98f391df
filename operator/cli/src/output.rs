//! What a command prints and writes.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use serde::Serialize;

/// The form of standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Output {
    /// For people.
    Text,
    /// One JSON value and nothing else.
    Json,
}

impl Output {
    /// Prints `value` as JSON, or else what `text` makes of it.
    pub(crate) fn print<T: Serialize>(
        self,
        value: &T,
        text: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        let rendered = match self {
            Self::Text => text(value),
            Self::Json => serde_json::to_string_pretty(value)?,
        };
        match writeln!(std::io::stdout(), "{}", rendered.trim_end()) {
            // The reader has seen enough, as `head` does.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

/// Refuses to write over an input, or to write one file twice. `roles` names the paths.
pub(crate) fn ensure_distinct(paths: [Option<&PathBuf>; 3], roles: &str) -> anyhow::Result<()> {
    let mut seen = Vec::new();
    for path in paths.into_iter().flatten() {
        let file = resolve(path)?;
        anyhow::ensure!(
            !seen.contains(&file),
            "{}: {roles} need a file each",
            path.display()
        );
        seen.push(file);
    }
    Ok(())
}

/// The file that a path leads to, or would create.
pub(crate) fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

/// Aligned columns with no rules, as kubectl prints them.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
