//! The httpd that shares the pod's process namespace.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};
use tailhold_admission::Settings;
use tailhold_predictor::Mpm;

use super::directives::FOLDER;

/// httpd writes its pid file just before it handles signals, and until then SIGUSR1 ends it.
const SETTLING: Duration = Duration::from_secs(1);

/// The latest generation of the parent process.
pub(super) struct Httpd {
    pid: Pid,
    started: SystemTime,
    pub(super) mpm: Mpm,
    pub(super) running: Settings,
}

impl Httpd {
    /// `None` while no httpd runs with the agent's directives. Removes older generations' pid files.
    pub(super) fn find() -> Option<Self> {
        let files = fs::read_dir(FOLDER)
            .ok()?
            .flatten()
            .map(|entry| entry.path());
        let mut generations =
            Vec::from_iter(files.filter_map(|path| Some((Self::read(&path)?, path))));
        generations.sort_by_key(|(httpd, _)| httpd.started);
        let (latest, _) = generations.pop()?;
        for (_, path) in generations {
            // One that stays is still the older.
            let _ = fs::remove_file(path);
        }
        // After a crash the file is stale, and its number may be another process's.
        let process = Path::new("/proc").join(latest.pid.as_raw_nonzero().to_string());
        is_httpd(&process).then_some(latest)
    }

    fn read(pid_file: &Path) -> Option<Self> {
        let name = pid_file.file_name()?.to_str()?.strip_suffix(".pid")?;
        let mut parts = name.split('-');
        Some(Self {
            mpm: parts.next()?.parse().ok()?,
            running: Settings {
                workers: parts.next()?.parse().ok()?,
                backlog: parts.next()?.parse().ok()?,
            },
            pid: Pid::from_raw(
                fs::read_to_string(pid_file)
                    .ok()?
                    .trim()
                    .parse::<u32>()
                    .ok()?
                    .try_into()
                    .ok()?,
            )?,
            started: pid_file.metadata().ok()?.modified().ok()?,
        })
    }

    pub(super) fn takes_signals(&self) -> bool {
        self.started.elapsed().is_ok_and(|age| age >= SETTLING)
    }

    pub(super) fn restart_gracefully(&self) -> anyhow::Result<()> {
        kill_process(self.pid, Signal::USR1)
            .context("cannot signal httpd; run the agent as the user that starts httpd")
    }
}

fn is_httpd(process: &Path) -> bool {
    let name = fs::read_to_string(process.join("comm")).unwrap_or_default();
    name.starts_with("httpd") || name.starts_with("apache2")
}

/// The anonymous bytes that httpd's processes hold. Pages that they share count for each.
pub(super) fn memory() -> u64 {
    let processes = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let kibibytes = processes
        .filter(|process| is_httpd(process))
        .filter_map(|process| {
            let status = fs::read_to_string(process.join("status")).ok()?;
            let line = status
                .lines()
                .find_map(|line| line.strip_prefix("RssAnon:"))?;
            line.split_whitespace().next()?.parse::<u64>().ok()
        });
    1024 * kibibytes.sum::<u64>()
}
