//! The control loop of one guarantee: observe, decide, scale, report.

mod memory;
mod resets;
mod shortage;
mod tier;

use std::{panic::AssertUnwindSafe, sync::Arc, time::SystemTime};

use futures::FutureExt;
use jiff::Timestamp;
use tailhold_api::{
    DelayGuarantee, DelayGuaranteeStatus, Invalid, Mode, ScaleTargetRef, Span, Workload,
};
use tailhold_core::{Controller, Observation};
use tokio::time::{Instant, sleep_until};

use self::{memory::Memory, tier::Tier};
use crate::{
    Context,
    order::{self, Kind, Orders},
    pace::next_step,
    report::{Fault, Publisher, Step, TierStep},
};

pub(crate) type Order = order::Order<DelayGuarantee>;

struct Service {
    context: Arc<Context>,
    orders: Orders<DelayGuarantee>,
    controller: Option<Controller>,
    /// In the order of the spec.
    tiers: Vec<Tier>,
    memory: Memory,
    publisher: Publisher,
}

impl Kind for DelayGuarantee {
    type Status = DelayGuaranteeStatus;

    fn check(&self) -> Result<Span, Invalid> {
        self.spec.check().map(|()| self.spec.interval)
    }

    fn run(
        context: Arc<Context>,
        orders: Orders<Self>,
        status: Self::Status,
        due: Instant,
    ) -> impl Future<Output = ()> + Send + 'static {
        let publisher = Publisher::new(context.clone(), orders.borrow().uid(), status);
        let service = Service {
            publisher,
            context,
            orders,
            controller: None,
            tiers: Vec::new(),
            memory: Memory::default(),
        };
        service.run(due)
    }
}

impl Service {
    /// Steps once an interval until the orders end. An edit takes effect at the next step.
    async fn run(mut self, mut due: Instant) {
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
                due = next_step(last, self.orders.borrow().interval, Instant::now());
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
        let guarantee = order.resource.as_ref().map_err(Fault::invalid_spec)?;
        let (context, spec) = (&*self.context, &guarantee.spec);
        let mut known = std::mem::take(&mut self.tiers);
        let carry_over = |target: &ScaleTargetRef| {
            let found = known.iter().position(|tier| tier.target == *target);
            found.map_or_else(
                || Tier::new(target.clone()),
                |index| known.swap_remove(index),
            )
        };
        let targets = spec.tiers.iter().map(|given| &given.scale_target_ref);
        self.tiers = targets.map(carry_over).collect();
        let tiers = &mut self.tiers;

        let mut workloads = Vec::new();
        let mut faults = Vec::new();
        for tier in tiers.iter_mut() {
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
            let edited = self.orders.borrow().generation() != order.generation();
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
