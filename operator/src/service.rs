//! The control loop of one guarantee: observe, decide, scale, report.

mod memory;
mod resets;
mod shortage;
mod tier;

use std::{
    collections::BTreeMap,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::FutureExt;
use jiff::Timestamp;
use kube::api::ObjectMeta;
use tailhold_api::{DelayGuarantee, DelayGuaranteeStatus, Mode, Workload};
use tailhold_core::{Controller, Observation};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use self::{memory::Memory, tier::Tier};
use crate::{
    Context,
    pace::next_step,
    report::{Fault, Publisher, Step, TierStep},
};

/// Also the pace of a resource whose spec is unusable, which costs no calls.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// One generation of a resource.
pub(crate) struct Order {
    pub(crate) metadata: ObjectMeta,
    /// The resource, or what is wrong with its spec.
    pub(crate) guarantee: Result<DelayGuarantee, String>,
}

impl Order {
    pub(crate) fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    fn interval(&self) -> Duration {
        let interval = self
            .guarantee
            .as_ref()
            .map(|guarantee| guarantee.spec.interval.0);
        interval.unwrap_or(SHORTEST_INTERVAL).max(SHORTEST_INTERVAL)
    }
}

pub(crate) struct Service {
    context: Arc<Context>,
    orders: watch::Receiver<Arc<Order>>,
    controller: Option<Controller>,
    tiers: BTreeMap<String, Tier>,
    memory: Memory,
    publisher: Publisher,
}

impl Service {
    pub(crate) fn new(
        context: Arc<Context>,
        orders: watch::Receiver<Arc<Order>>,
        status: DelayGuaranteeStatus,
    ) -> Self {
        Self {
            publisher: Publisher::new(context.clone(), orders.clone().borrow().uid(), status),
            context,
            orders,
            controller: None,
            tiers: BTreeMap::new(),
            memory: Memory::default(),
        }
    }

    /// Steps once an interval until the orders end. An edit takes effect at the next step.
    pub(crate) async fn run(mut self, mut due: Instant) {
        let mut last = None;
        loop {
            tokio::select! {
                biased;
                edit = self.orders.changed() => if edit.is_err() { break },
                () = sleep_until(due) => {
                    // Boxed, so that a loop at rest does not hold a step's memory.
                    Box::pin(self.step(due)).await;
                    last = Some(due);
                }
            }
            if let Some(last) = last {
                due = next_step(last, self.orders.borrow().interval(), Instant::now());
            }
        }
        let order = self.orders.borrow().clone();
        if let Some(controller) = &self.controller {
            Box::pin(self.memory.save(&self.context, &order, controller)).await;
        }
    }

    async fn step(&mut self, due: Instant) {
        let started = Instant::now();
        let order = self.orders.borrow().clone();
        let attempt = AssertUnwindSafe(self.control(&order)).catch_unwind().await;
        let outcome = attempt.unwrap_or_else(|_| {
            self.controller = None;
            self.memory.distrust();
            Err(Fault::internal())
        });
        self.context
            .telemetry
            .time_step(started - due, started.elapsed());

        let scaled = outcome
            .iter()
            .flat_map(|step| &step.tiers)
            .any(|tier| tier.applied);
        self.publisher.record(&order, &outcome).await;
        // A steady service makes one write a minute: its state when that is due, else its status.
        let quiet_turn = self.publisher.take_quiet_turn(due);
        match &self.controller {
            Some(controller) if (quiet_turn || scaled) && self.memory.is_due(scaled) => {
                self.memory.save(&self.context, &order, controller).await;
                self.publisher.write_if_changed(&order, due).await;
            }
            _ if quiet_turn => self.publisher.write(&order, due).await,
            _ => self.publisher.write_if_changed(&order, due).await,
        }
    }

    async fn control<'a>(&mut self, order: &'a Order) -> Result<Step<'a>, Fault> {
        let guarantee = order.guarantee.as_ref().map_err(Fault::invalid_spec)?;
        let (context, spec) = (&*self.context, &guarantee.spec);
        let mut tiers = Vec::new();
        for given in &spec.tiers {
            let known = self.tiers.remove(given.name());
            let known = known.filter(|tier| tier.target == given.scale_target_ref);
            tiers.push(known.unwrap_or_else(|| Tier::new(given.scale_target_ref.clone())));
        }
        self.tiers.clear();

        let mut workloads = Vec::new();
        let mut faults = Vec::new();
        for tier in &mut tiers {
            workloads.push(
                tier.read(context, order.namespace())
                    .await
                    .unwrap_or_else(|fault| {
                        faults.push(fault);
                        Workload::default()
                    }),
            );
        }
        let config = spec
            .config(Timestamp::now(), &workloads)
            .map_err(Fault::invalid_spec)?;
        let reading = context
            .prometheus
            .read(&spec.request(order.namespace(), &workloads))
            .await;
        let controller = match &mut self.controller {
            Some(controller) => {
                controller.reconfigure(config.clone());
                controller
            }
            none => none.insert(self.memory.recall(context, order, config.clone()).await?),
        };

        // With one workload unread, the others' delays cannot be told from its own.
        let enforcing = spec.mode == Mode::Enforce && !spec.suspend && faults.is_empty();
        let mut steps = Vec::new();
        for (tier, workload) in tiers.iter_mut().zip(&workloads) {
            let rival = context.cluster.rival(guarantee, &tier.target);
            steps.push(tier.observe(workload, rival, enforcing));
        }
        for (step, metrics) in steps
            .iter_mut()
            .zip(reading.metrics.iter().flat_map(|m| &m.tiers))
        {
            step.scraped = metrics.scraped;
        }
        let problem = reading.metrics.as_ref().err().cloned();
        let observation = Observation {
            metrics: reading.metrics.map_err(|problem| problem.cause.gap()),
            replicas: steps.iter().map(|step: &TierStep| step.live).collect(),
        };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let decision = controller.step(now, &observation);

        for (((tier, workload), step), decided) in tiers
            .iter_mut()
            .zip(&workloads)
            .zip(&mut steps)
            .zip(&decision.tiers)
        {
            // The edit may have been to suspend.
            let edited = self.orders.borrow().metadata.generation != order.metadata.generation;
            let may_write = !step.live.advisory && workload.replicas > 0 && !edited;
            if may_write && decided.replicas != workload.replicas {
                match tier
                    .scale(context, order.namespace(), workload, decided.replicas)
                    .await
                {
                    Ok(applied) => step.applied = applied,
                    Err(fault) => faults.push(fault),
                }
            }
            step.shortage = tier
                .shortage
                .cause(context, order.namespace(), workload)
                .await;
        }
        self.tiers.extend(
            spec.tiers
                .iter()
                .map(|given| given.name().to_owned())
                .zip(tiers),
        );
        Ok(Step {
            spec,
            config,
            decision,
            tiers: steps,
            faults,
            problem,
            warnings: reading.warnings,
        })
    }
}
