//! The samples file. Each row is written as it is measured, so the file is all that a later run needs.

use std::{
    fs::{File, OpenOptions},
    io::{Read, Write},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use itertools::Itertools;
use tailhold_admission::Settings;

use super::load::Measurement;

const HEADER: &str = "max_request_workers,listen_backlog,arrival_rate,throughput,response_time,blocking,p50,p95,p99,client_timeout,profile_seconds\n";

pub(super) struct Journal {
    file: File,
    rows: usize,
    timeout: f64,
    /// The time that earlier runs took.
    earlier: Duration,
    opened: Instant,
}

impl Journal {
    pub(super) fn open(path: &Path, timeout: Duration) -> anyhow::Result<Self> {
        let mut file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(path)?;
        let mut bytes = Vec::new();
        (&file)
            .take(tailhold_table::MAX_BYTES as u64)
            .read_to_end(&mut bytes)?;
        if bytes.is_empty() {
            file.write_all(HEADER.as_bytes())?;
        }
        ensure!(
            bytes.is_empty() || bytes.starts_with(HEADER.as_bytes()) && bytes.ends_with(b"\n"),
            "it is not as `tailhold profile` left it, so nothing is added; name another file"
        );
        let (mut rows, mut earlier, timeout) = (0, Duration::ZERO, timeout.as_secs_f64());
        if bytes.len() > HEADER.len() {
            let table =
                tailhold_table::Table::parse(&bytes, &["client_timeout", "profile_seconds"])?;
            let (timeouts, seconds) = (
                table.column("client_timeout")?,
                table.column("profile_seconds")?,
            );
            for row in table.rows() {
                let before = row.number(timeouts)?;
                ensure!(
                    before == timeout,
                    "its samples were taken with --timeout {before}s; use that, or another file"
                );
                let elapsed = Duration::try_from_secs_f64(row.number(seconds)?);
                (rows, earlier) = (
                    rows + 1,
                    elapsed.with_context(|| format!("line {}", row.line()))?,
                );
            }
        }
        Ok(Self {
            file,
            rows,
            timeout,
            earlier,
            opened: Instant::now(),
        })
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// Over all runs.
    pub(super) fn elapsed(&self) -> Duration {
        self.earlier.saturating_add(self.opened.elapsed())
    }

    pub(super) fn append(
        &mut self,
        settings: Settings,
        measured: &Measurement,
    ) -> std::io::Result<()> {
        let figures = [
            Some(measured.rate),
            Some(measured.throughput),
            measured.mean(),
            Some(measured.blocking),
        ];
        let figures = figures
            .into_iter()
            .chain([50, 95, 99].map(|percent| measured.percentile(percent)));
        let figures = figures
            .map(|figure| {
                figure
                    .map(|value| format!("{value:.6}"))
                    .unwrap_or_default()
            })
            .join(",");
        let Settings { workers, backlog } = settings;
        let row = format!(
            "{workers},{backlog},{figures},{},{}\n",
            self.timeout,
            self.elapsed().as_secs()
        );
        self.file.write_all(row.as_bytes())?;
        self.rows += 1;
        Ok(())
    }
}
