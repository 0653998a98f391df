//! One copy of the shop under one autoscaler.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde_json::Value;
use tailhold_e2e::{Load, Namespace, Tier, list, stock_hpa, wait_for};
use tokio::time::{Instant, interval, sleep};

use crate::experiment::{Entrant, Experiment, Scaler};
use crate::score::Measured;

/// Load before the run, unscored and unscaled. As in the simulator, an autoscaler then meets a running service.
const LEAD_IN: Duration = Duration::from_secs(60);
pub(crate) const SAMPLE_SECONDS: usize = 2;

pub(crate) struct ShopCopy<'a> {
    experiment: &'a Experiment,
    entrant: &'a Entrant,
    namespace: Namespace,
    load: Load,
}

impl<'a> ShopCopy<'a> {
    /// Starts everything but the load and the scaling, so that no run pays for its installation.
    pub(crate) async fn prepare(
        experiment: &'a Experiment,
        entrant: &'a Entrant,
        seed: u64,
    ) -> Result<Self> {
        let namespace = Namespace::create(&format!("live-{}", entrant.scaler)).await?;
        let (load, ()) = tokio::try_join!(
            Load::deploy(&namespace, seed),
            experiment.shop.deploy(&namespace)
        )?;
        if entrant.scaler == Scaler::Tailhold {
            namespace.install_operator(&[]).await?;
        }
        let pods: u32 = experiment.shop.tiers.iter().map(|tier| tier.replicas).sum();
        let query = format!("shop_workers{{namespace={:?}}}", namespace.name());
        let scraped =
            async || Ok((namespace.prometheus(&query).await?.len() == pods as usize).then_some(()));
        wait_for("the first scrapes", Duration::from_secs(120), scraped).await?;
        Ok(Self {
            experiment,
            entrant,
            namespace,
            load,
        })
    }

    /// Plays the load, and writes the raw results below `out`.
    pub(crate) async fn play(&self, out: &Path, cli: &str) -> Result<Measured> {
        let Experiment {
            shop,
            rates,
            quantile,
            ..
        } = self.experiment;
        let folder = out.join(self.entrant.scaler.to_string());
        fs::create_dir_all(&folder)?;
        let began = Instant::now();
        self.load.set_rate(rates[0]).await?;
        sleep(LEAD_IN).await;
        let start = self.load.follow(rates).await?;
        let (manifest, kind, condition) = match self.entrant.scaler {
            Scaler::Tailhold => (shop.guarantee(&self.namespace).to_string(), "dg", "Ready"),
            Scaler::Hpa(percent) => {
                let hpa = |tier: &Tier| {
                    stock_hpa(&tier.name, (tier.min_replicas, tier.max_replicas), percent)
                };
                (list(shop.tiers.iter().map(hpa)), "hpa", "ScalingActive")
            }
        };
        fs::write(folder.join("autoscaler.json"), &manifest)?;
        self.namespace.apply(&manifest).await?;
        // An autoscaler that never gets its metrics must not pass for a cheap one.
        let condition = format!("--for=condition={condition}");
        let working = ["wait", &condition, "--timeout=2m", "--all", kind];
        let (samples, _) = tokio::try_join!(
            self.sample_replicas(start, &folder),
            self.namespace.kubectl(&working)
        )?;

        let end = SystemTime::now();
        sleep(Load::TIMEOUT + Duration::from_secs(SAMPLE_SECONDS as u64)).await;
        let log = self.load.log(start).await?;
        let mut requests = csv::Writer::from_path(folder.join("requests.csv"))?;
        for mut request in log.requests.iter().copied() {
            request.sent -= start;
            requests.serialize(request)?;
        }
        requests.flush()?;
        self.namespace.save_logs(&folder)?;
        let series = format!(
            "{{namespace={:?}}}[{}s]",
            self.namespace.name(),
            began.elapsed().as_secs()
        );
        let history = self
            .namespace
            .cluster()
            .prometheus_api("query", &[("query", &series)])
            .await?;
        fs::write(folder.join("prometheus.json"), history.to_string())?;

        let minutes = (0..rates.len() / 60).map(|minute| start + 60.0 * minute as f64);
        let percentiles = minutes
            .map(|from| log.percentile(*quantile, from..from + 60.0))
            .collect();
        let mut measured = Measured::new(self.entrant, shop.target, percentiles, samples);
        if self.entrant.scaler != Scaler::Tailhold {
            // A backtest that fails is a miss, but must not cost the run its other results.
            let backtest = self.backtest(cli, end, &folder).await;
            measured.backtest = backtest.inspect_err(|error| eprintln!("{error:#}")).ok();
        }
        Ok(measured)
    }

    /// The replica-minutes that `tailhold backtest` predicts for Tailhold from this copy's history.
    async fn backtest(&self, cli: &str, end: SystemTime, folder: &Path) -> Result<f64> {
        let Experiment { shop, rates, .. } = self.experiment;
        let since = format!("--since={}s", rates.len());
        let until = format!("--until={}", humantime::format_rfc3339_seconds(end));
        let arguments = ["backtest", "-f", "-", "-o", "json", &since, &until];
        let guarantee = shop.guarantee(&self.namespace).to_string();
        let cluster = self.namespace.cluster();
        let report = cluster.run(cli, &arguments, &guarantee).await?;
        fs::write(folder.join("backtest.json"), &report)?;
        let report: Value = serde_json::from_str(&report)?;
        let figure = |path| report.pointer(path).and_then(Value::as_f64).context(path);
        let replicas = 3600.0 * figure("/tailhold/replicaHours")? / figure("/seconds")?;
        Ok(replicas * rates.len() as f64 / 60.0)
    }

    /// The total that the Deployments are set to at each sample, so starting pods are paid for.
    async fn sample_replicas(&self, start: f64, folder: &Path) -> Result<Vec<u32>> {
        let Experiment {
            shop,
            rates,
            quantile,
            ..
        } = self.experiment;
        let mut file = csv::Writer::from_path(folder.join("replicas.csv"))?;
        let names = shop.tiers.iter().map(|tier| tier.name.as_str());
        file.write_record(["seconds", "rps"].into_iter().chain(names))?;
        let mut totals = Vec::new();
        let mut clock = interval(Duration::from_secs(SAMPLE_SECONDS as u64));
        for (second, rate) in rates.iter().enumerate().step_by(SAMPLE_SECONDS) {
            clock.tick().await;
            let mut replicas = Vec::new();
            for tier in &shop.tiers {
                let read = async || self.namespace.replicas(&tier.name).await.map(Some);
                replicas.push(wait_for("the API server", Duration::from_secs(30), read).await?);
            }
            file.serialize((second, rate, &replicas))?;
            file.flush()?;
            totals.push(replicas.iter().sum());
            if second > 0 && second.is_multiple_of(60) {
                let from = start + (second - 60) as f64;
                let log = self.load.log(from).await.context("reading the generator")?;
                let latency = log
                    .percentile(*quantile, from..from + 60.0)
                    .unwrap_or(f64::NAN);
                let name = self.entrant.scaler.to_string();
                println!(
                    "{:3} min {rate:5.1}/s  {name:8} {:6.0} ms  {replicas:?}",
                    second / 60,
                    latency * 1e3
                );
            }
        }
        Ok(totals)
    }
}
