//! The sidecar of an Apache pod. It turns the integers of a ConfigMap into httpd's directives,
//! asks for a graceful restart when it is this pod's turn, and reports what httpd runs.

mod directives;
mod firewall;
mod httpd;

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use axum::{Json, Router, http::StatusCode, routing::get};
use clap::value_parser;
use tailhold_admission::{Report, Settings, realisable};
use tailhold_api::agent::{BACKLOG, BURST, CONNECTIONS, MAX_SETTING, WORKERS};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use self::{firewall::Firewall, httpd::Httpd};

const POLL: Duration = Duration::from_millis(200);
/// How long httpd has to act on a signal before it gets another.
const SIGNAL_AGAIN: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The volume with the policy's ConfigMap and, as `reload`, the pod's annotation
    #[arg(long, value_name = "FOLDER", default_value = "/etc/tailhold")]
    settings: PathBuf,
    /// Workers while there is no ConfigMap
    #[arg(long, default_value_t = 150, value_parser = setting())]
    workers: u32,
    /// The most workers that this pod can ever be set to; it fixes ServerLimit
    #[arg(long, default_value_t = 256, value_parser = setting())]
    max_workers: u32,
    /// The backlog while the ConfigMap names none
    #[arg(long, default_value_t = Settings::DEFAULT_BACKLOG, value_parser = setting())]
    backlog: u32,
    /// Limit new connections to this port with nftables, for a policy with podFirewall
    #[arg(long, value_name = "PORT")]
    firewall_port: Option<u16>,
    /// Addresses that the firewall never limits, such as the node's, where probes come from
    #[arg(
        long,
        value_name = "IP",
        value_delimiter = ',',
        requires = "firewall_port"
    )]
    firewall_exempt: Vec<IpAddr>,
    /// Where to report: the first of these that can be bound
    #[arg(long, value_delimiter = ',', default_value = "[::]:9465,0.0.0.0:9465")]
    address: Vec<SocketAddr>,
}

fn setting() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=i64::from(MAX_SETTING))
}

struct Agent {
    args: Args,
    somaxconn: u32,
    firewall: Option<Firewall>,
    signalled: Option<(u32, Instant)>,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_ansi(false).init();
    let mut terminate = signal(SignalKind::terminate())?;
    let somaxconn = "/proc/sys/net/core/somaxconn";
    let mut agent = Agent {
        somaxconn: fs::read_to_string(somaxconn)
            .context(somaxconn)?
            .trim()
            .parse()?,
        firewall: (args.firewall_port).map(|port| Firewall::new(port, &args.firewall_exempt)),
        signalled: None,
        args,
    };
    agent.prepare().await?;

    // httpd's container waits for this port, so it never starts without its directives.
    let listener = TcpListener::bind(&*agent.args.address).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {:?}", agent.args.address))?;
    let reports = Arc::new(watch::Sender::new(None::<Report>));
    let latest = reports.clone();
    let report = async move || {
        latest
            .borrow()
            .map(Json)
            .ok_or(StatusCode::SERVICE_UNAVAILABLE)
    };
    let routes = Router::new()
        .route("/report", get(report))
        .route("/memory", get(async || Json(httpd::memory())));
    tokio::spawn(axum::serve(listener, routes).into_future());

    let mut complaint = None;
    loop {
        let httpd = Httpd::find();
        let outcome = agent.follow(httpd.as_ref()).await;
        let fault = outcome.err().map(|error| format!("{error:#}"));
        if let Some(fault) = fault.as_ref().filter(|_| fault != complaint) {
            warn!("{fault}");
        }
        complaint = fault;
        reports.send_replace(httpd.map(|httpd| agent.report(&httpd)));
        tokio::select! {
            _ = terminate.recv() => return Ok(()),
            () = sleep(POLL) => {}
        }
    }
}

impl Agent {
    /// A damaged entry must not keep a new pod from starting. A firewall that cannot work does,
    /// since only the pod's manifest can put that right.
    async fn prepare(&mut self) -> anyhow::Result<()> {
        if let Some(firewall) = &mut self.firewall {
            firewall.set(None).await?;
        }
        // The agent alone has restarted, and httpd keeps its socket.
        if directives::exist() {
            return Ok(());
        }
        let entry = |key| {
            self.entry(key)
                .inspect_err(|error| warn!("{error:#}"))
                .ok()
                .flatten()
        };
        self.write(Settings {
            workers: self.within_limit(entry(WORKERS).unwrap_or(self.args.workers)),
            backlog: entry(BACKLOG)
                .unwrap_or(self.args.backlog)
                .min(self.somaxconn),
        })
    }

    async fn follow(&mut self, httpd: Option<&Httpd>) -> anyhow::Result<()> {
        let reloaded = httpd.map_or(Ok(()), |httpd| self.reload(httpd));
        let limit = self.entry(CONNECTIONS)?.zip(self.entry(BURST)?);
        if let Some(firewall) = self
            .firewall
            .as_mut()
            .filter(|firewall| firewall.limit() != limit)
        {
            firewall.set(limit).await?;
        }
        reloaded
    }

    fn reload(&mut self, httpd: &Httpd) -> anyhow::Result<()> {
        let turn = fs::read(self.args.settings.join("reload")).is_ok_and(|text| !text.is_empty());
        let Some(wanted) = self.entry(WORKERS)?.filter(|_| turn) else {
            return Ok(());
        };
        let workers = self.within_limit(wanted);
        let waiting = (self.signalled)
            .is_some_and(|(asked, at)| asked == workers && at.elapsed() < SIGNAL_AGAIN);
        if workers == httpd.running.workers {
            self.signalled = None;
        } else if !waiting && httpd.takes_signals() {
            self.write(Settings {
                workers,
                ..httpd.running
            })?;
            self.signalled = Some((workers, Instant::now()));
            httpd.restart_gracefully()?;
        }
        Ok(())
    }

    fn write(&self, settings: Settings) -> anyhow::Result<()> {
        info!(
            settings.workers,
            settings.backlog, "writing httpd's directives"
        );
        directives::write(settings, self.args.max_workers)
    }

    fn within_limit(&self, workers: u32) -> u32 {
        realisable(workers.min(self.args.max_workers))
    }

    /// `None` if the ConfigMap or the entry is not there.
    fn entry(&self, key: &str) -> anyhow::Result<Option<u32>> {
        let path = self.args.settings.join(key);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            text => text.with_context(|| path.display().to_string())?,
        };
        let number = text.trim().parse().ok().filter(|number| *number > 0);
        let cause = || {
            format!(
                "{} is not a whole number above 0, and is ignored",
                path.display()
            )
        };
        number.map(Some).with_context(cause)
    }

    fn report(&self, httpd: &Httpd) -> Report {
        let limit = self.firewall.as_ref().and_then(Firewall::limit);
        Report {
            mpm: httpd.mpm,
            running: httpd.running,
            max_workers: self.args.max_workers,
            somaxconn: self.somaxconn,
            connection_limit: limit.map(|(rate, _)| rate),
        }
    }
}
