//! The file that httpd includes. Only integers go into it.

use std::{fs, path::Path};

use anyhow::Context;
use tailhold_admission::{Settings, processes};

/// A volume that the agent and httpd both mount here.
pub(super) const FOLDER: &str = "/run/tailhold";
const FILE: &str = "/run/tailhold/tuning.conf";

pub(super) fn exist() -> bool {
    Path::new(FILE).exists()
}

/// httpd ends on a file that it cannot parse, so it must never see half of one.
pub(super) fn write(settings: Settings, max_workers: u32) -> anyhow::Result<()> {
    let partial = format!("{FILE}.partial");
    fs::write(&partial, render(settings, max_workers))
        .and_then(|()| fs::rename(partial, FILE))
        .with_context(|| format!("cannot write {FILE}"))
}

/// All workers stay started, so that a surge does not wait for them. The pid file's name is the
/// confirmation: httpd writes it when a generation starts, even with every worker busy.
fn render(Settings { workers, backlog }: Settings, max_workers: u32) -> String {
    let (servers, threads) = (processes(workers), workers / processes(workers));
    // Processes of earlier generations keep their slots until their requests end.
    let slots = 3 * processes(max_workers) + 1;
    let pid_file = |mpm| format!("PidFile {FOLDER}/{mpm}-{workers}-{backlog}.pid");
    let threaded = |mpm| {
        format!(
            "<IfModule mpm_{mpm}_module>\n\
             {}\nServerLimit {slots}\nThreadLimit 64\nThreadsPerChild {threads}\n\
             StartServers {servers}\nMinSpareThreads {workers}\nMaxSpareThreads {}\n\
             </IfModule>\n",
            pid_file(mpm),
            workers + threads,
        )
    };
    format!(
        "<IfModule mpm_prefork_module>\n\
         {}\nServerLimit {max_workers}\n\
         StartServers {workers}\nMinSpareServers {workers}\nMaxSpareServers {}\n\
         </IfModule>\n\
         {}{}MaxRequestWorkers {workers}\nListenBacklog {backlog}\n",
        pid_file("prefork"),
        workers + 1,
        threaded("worker"),
        threaded("event"),
    )
}
