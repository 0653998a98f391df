//! A child process, and what it costs.

use std::{fs, net::TcpListener, path::Path, process::Stdio};

use anyhow::{Context, Result};
use tailhold_e2e::repository;
use tokio::process::{Child, Command};

/// The unit of the times in /proc, which Linux fixes for user space.
const TICKS_A_SECOND: f64 = 100.0;

pub(crate) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// It ends when dropped.
pub(crate) struct Process(Child);

impl Process {
    /// Starts a command line with no quoting in `folder`, which holds its kubeconfig and gets its log.
    pub(crate) fn start(folder: &Path, program: impl AsRef<Path>, arguments: &str) -> Result<Self> {
        let program = program.as_ref();
        let log = folder
            .join(program.file_name().context("no program")?)
            .with_extension("log");
        let log = fs::File::create(log)?;
        let tools = repository().join(".cache/tools");
        let path = format!("{0}/bin:{0}/debian/usr/bin:/usr/bin:/bin", tools.display());
        let libraries = tools.join(format!(
            "debian/usr/lib/{}-linux-gnu",
            std::env::consts::ARCH
        ));
        let child = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(folder)
            .env_clear()
            .env("PATH", path)
            .env("LD_LIBRARY_PATH", libraries)
            .env("KUBECONFIG", "kubeconfig")
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .kill_on_drop(true)
            .spawn();
        child
            .map(Self)
            .with_context(|| format!("starting {}", program.display()))
    }

    pub(crate) async fn finish(mut self) -> Result<()> {
        let status = self.0.wait().await?;
        anyhow::ensure!(status.success(), "a tool ended with {status}");
        Ok(())
    }

    pub(crate) fn cpu_seconds(&self) -> Result<f64> {
        let stat = self.read("stat")?;
        // User and system time are the 12th and 13th fields after the name.
        let fields = stat
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        fields
            .skip(11)
            .take(2)
            .map(|ticks| Ok(ticks.parse::<f64>()? / TICKS_A_SECOND))
            .sum()
    }

    /// The most resident memory that it has ever had.
    pub(crate) fn peak_mebibytes(&self) -> Result<f64> {
        let status = self.read("status")?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .context("the process has ended")?;
        Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? / 1024.0)
    }

    fn read(&self, file: &str) -> Result<String> {
        let id = self.0.id().context("the process has ended")?;
        Ok(fs::read_to_string(format!("/proc/{id}/{file}"))?)
    }
}
