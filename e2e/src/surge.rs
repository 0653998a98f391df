//! A fourfold rise and fall of load on a guaranteed shop, judged by the generator's own latencies.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube::Api;
use serde_json::Value;
use tailhold_api::DelayGuarantee;
use tokio::time::sleep;

use crate::{Load, Log, Namespace, Shop, Tier};

const QUANTILE: f64 = 0.95;
const RISE: f64 = 4.0;
const TICK: Duration = Duration::from_secs(5);
// The rest are seconds. With the cluster's start they stay within eight minutes.
const CALM: f64 = 45.0;
const REGAIN_WITHIN: f64 = 150.0;
const SHRINK_WITHIN: f64 = 210.0;
const SHOWN_WINDOW: f64 = 10.0;

/// A shop under load and under the operator.
pub struct Surge<'a> {
    namespace: &'a Namespace,
    shop: &'a Shop,
    load: Load,
    timeline: File,
    /// The most replicas that each tier has been set to.
    most: Vec<u32>,
}

/// One tier's replicas through a surge.
#[derive(Clone, Debug)]
pub struct Growth {
    /// The tier's name.
    pub tier: String,
    /// Just before the rise.
    pub before: u32,
    /// The most at any time.
    pub most: u32,
    /// When the fall was over.
    pub after: u32,
}

struct Moment {
    /// Seconds since the load last changed.
    elapsed: f64,
    held: bool,
    replicas: Vec<u32>,
}

impl Moment {
    fn total(&self) -> u32 {
        self.replicas.iter().sum()
    }
}

impl<'a> Surge<'a> {
    /// Deploys the shop and its generator. The operator must watch the namespace.
    pub async fn prepare(namespace: &'a Namespace, shop: &'a Shop) -> Result<Self> {
        let (load, ()) = tokio::try_join!(Load::deploy(namespace, 1), shop.deploy(namespace))?;
        let timeline = File::create(namespace.folder().join("timeline.log"))?;
        Ok(Self {
            namespace,
            shop,
            load,
            timeline,
            most: vec![0; shop.tiers.len()],
        })
    }

    /// Applies the guarantee and plays `rate`, four times that, and `rate` again. Fails unless replicas
    /// grew and the target was regained, and then at least half of the growth went with the target held.
    pub async fn play(mut self, guarantee: &Value, rate: f64) -> Result<Vec<Growth>> {
        let start = self.load.set_rate(rate).await?;
        self.namespace.apply(&guarantee.to_string()).await?;
        self.namespace
            .kubectl(&["wait", "--for=condition=Ready", "--timeout=2m", "dg/shop"])
            .await?;
        let names: String = self
            .shop
            .tiers
            .iter()
            .map(|tier| format!("{:>5}", tier.name))
            .collect();
        self.say(&format!(
            "{rate} requests a second; the target is p95 within {:?}",
            self.shop.target
        ))?;
        self.say(&format!(" time  load/s      p95     {names}  reason"))?;
        let calm = self
            .watch(start, f64::INFINITY, |now| now.elapsed >= CALM)
            .await?;

        let rise = self.load.set_rate(RISE * rate).await?;
        self.say("The load rises fourfold")?;
        let high = self
            .watch(rise, REGAIN_WITHIN, |now| {
                now.held && now.total() > calm.total()
            })
            .await;
        let high = high.context("replicas did not grow to regain the target")?;

        let fall = self.load.set_rate(rate).await?;
        self.say(&format!(
            "The target has held for {} s, {:.0} s after the rise. The load falls",
            Log::HELD_FOR,
            high.elapsed
        ))?;
        let halfway = calm.total().midpoint(high.total());
        let low = self
            .watch(fall, SHRINK_WITHIN, |now| {
                now.held && now.total() <= halfway
            })
            .await;
        let low = low.with_context(|| {
            format!("replicas did not come down to {halfway} with the target held")
        })?;
        self.say(&format!(
            "Replicas went from {} to {}, and are at {} {:.0} s after the fall",
            calm.total(),
            high.total(),
            low.total(),
            low.elapsed
        ))?;

        let growth = |(index, tier): (usize, &Tier)| Growth {
            tier: tier.name.clone(),
            before: calm.replicas[index],
            most: self.most[index],
            after: low.replicas[index],
        };
        Ok(self.shop.tiers.iter().enumerate().map(growth).collect())
    }

    async fn watch(
        &mut self,
        change: f64,
        limit: f64,
        done: impl Fn(&Moment) -> bool,
    ) -> Result<Moment> {
        loop {
            sleep(TICK).await;
            let moment = self.observe(change).await?;
            if done(&moment) {
                return Ok(moment);
            }
            ensure!(moment.elapsed < limit, "waited {limit} s");
        }
    }

    async fn observe(&mut self, change: f64) -> Result<Moment> {
        let target = self.shop.target.as_secs_f64();
        let log = self.load.log(change - 2.0 * SHOWN_WINDOW).await?;
        let held = log.holds(self.shop.target, change);
        let end = log.now - target;
        let mut replicas = Vec::new();
        for (tier, most) in self.shop.tiers.iter().zip(&mut self.most) {
            let count = self.namespace.replicas(&tier.name).await?;
            *most = count.max(*most);
            replicas.push(count);
        }

        let rate = log.within(end - SHOWN_WINDOW..end).count() as f64 / SHOWN_WINDOW;
        let latency = match log.percentile(QUANTILE, end - SHOWN_WINDOW..end) {
            Some(latency) => format!(
                "{:6.0}ms {:4}",
                latency * 1e3,
                if latency > target { "miss" } else { "" }
            ),
            None => format!("{:>8}     ", "-"),
        };
        let counts: String = replicas.iter().map(|count| format!("{count:5}")).collect();
        let guarantees =
            Api::<DelayGuarantee>::namespaced(self.namespace.client(), self.namespace.name());
        let status = guarantees.get("shop").await?.status;
        let reason = status.and_then(|status| status.reason).unwrap_or_default();
        self.say(&format!(
            "{:4.0}s {rate:7.1} {latency}{counts}  {reason}",
            log.now
        ))?;
        Ok(Moment {
            elapsed: log.now - change,
            held,
            replicas,
        })
    }

    fn say(&mut self, line: &str) -> Result<()> {
        println!("{line}");
        Ok(writeln!(self.timeline, "{line}")?)
    }
}
