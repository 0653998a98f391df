//! The log of each operator process, and what they show together.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

/// The chart's value that has each step logged.
pub(crate) const EVERY_STEP: &str = "logging.level=tailhold_operator=debug";
/// The message of that line.
pub(crate) const STEPPED: &str = "stepped";

#[derive(Deserialize)]
struct Line {
    timestamp: Timestamp,
    message: String,
}

/// A process's first and last step. The cluster has one node, so all times are of one clock.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub(crate) first: Timestamp,
    last: Timestamp,
}

pub(crate) struct Logs<'a> {
    folder: &'a Path,
    /// By the name of the log.
    terms: RefCell<BTreeMap<String, Term>>,
}

impl<'a> Logs<'a> {
    pub(crate) fn new(folder: &'a Path) -> Self {
        Self {
            folder,
            terms: RefCell::default(),
        }
    }

    /// Saves a process's log so far. Fails if it panicked, or stepped during another's term.
    pub(crate) fn keep(&self, pod: &str, log: &str) -> Result<Option<Term>> {
        let lines = log.lines().map(serde_json::from_str::<Line>);
        let lines: Vec<_> = lines.flatten().collect();
        // A pod's restart count lags behind its logs, so a process goes by the time of its start.
        let start = lines.first().map(|line| line.timestamp).unwrap_or_default();
        let name = format!("{pod}.{}.log", start.as_millisecond());
        fs::write(self.folder.join(&name), log)?;
        ensure!(
            !log.contains("panicked"),
            "the operator panicked: see {name}"
        );

        let steps = lines.iter().filter(|line| line.message == STEPPED);
        let steps = steps.map(|line| line.timestamp);
        let Some((first, last)) = steps.clone().min().zip(steps.max()) else {
            return Ok(None);
        };
        let mut terms = self.terms.borrow_mut();
        for (other, term) in terms.iter().filter(|(other, _)| **other != name) {
            ensure!(
                last < term.first || term.last < first,
                "two operators stepped at once: see {name} and {other}"
            );
        }
        terms.insert(name, Term { first, last });
        Ok(Some(Term { first, last }))
    }

    /// How many processes led, and how close their terms came. Fails unless there were several.
    pub(crate) fn judge_terms(&self) -> Result<String> {
        let mut terms: Vec<_> = self.terms.borrow().values().copied().collect();
        terms.sort_by_key(|term| term.first);
        let gaps = terms.windows(2);
        let gap = gaps.map(|pair| pair[1].first.duration_since(pair[0].last));
        let gap = gap.min().context("the logs show fewer than two leaders")?;
        Ok(format!(
            "{} processes led, never two at once (at least {:.1} s between their steps)",
            terms.len(),
            gap.as_secs_f64()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stepped_at(seconds: &[u32]) -> String {
        let line = |second| {
            format!("{{\"timestamp\":\"2027-01-01T00:00:{second:02}Z\",\"message\":\"stepped\"}}\n")
        };
        seconds.iter().map(line).collect()
    }

    #[test]
    fn a_step_within_another_process_s_term_fails() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let logs = Logs::new(folder.path());
        logs.keep("a", &stepped_at(&[0, 5]))?;
        logs.keep("a", &stepped_at(&[0, 5, 10]))?;
        assert!(logs.judge_terms().is_err());
        logs.keep("b", &stepped_at(&[30, 35]))?;
        assert!(logs.judge_terms()?.contains("at least 20.0 s"));
        assert!(logs.keep("a", &stepped_at(&[0, 5, 10, 31])).is_err());
        Ok(())
    }
}
