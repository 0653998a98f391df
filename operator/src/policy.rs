//! The control loop of one AdmissionPolicy: observe, decide, apply, report.

mod apply;
mod backend;
mod config;
mod isolation;
mod limiter;
mod model;
mod owned;
mod pods;
mod publisher;
mod release;
mod status;
mod target;

use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::FutureExt;
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Resource, ResourceExt};
use tailhold_admission::{Controller, Decision, Fleet, Observation, Traffic};
use tailhold_api::{AdmissionPolicy, AdmissionPolicyStatus, Invalid, Mode, Span};
use tailhold_metrics::Problem;
use tokio::time::{Instant, sleep_until};

pub(crate) use self::release::release_limiters;
use self::{apply::apply, model::ModelCache, pods::Pods, publisher::Publisher, target::Target};
use crate::{
    Context,
    api_server::CallError,
    order::{self, Kind, Orders, SHORTEST_INTERVAL},
    pace::next_step,
    report::Fault,
};

/// The wait after the Ready pods change. Others come with them, and their agents must find httpd.
const SETTLING: Duration = Duration::from_millis(500);

type Order = order::Order<AdmissionPolicy>;

impl Kind for AdmissionPolicy {
    type Status = AdmissionPolicyStatus;

    fn check(&self) -> Result<Span, Invalid> {
        self.spec.check().map(|()| self.spec.interval)
    }

    fn run(
        context: Arc<Context>,
        orders: Orders<Self>,
        status: Self::Status,
        due: Instant,
    ) -> impl Future<Output = ()> + Send + 'static {
        let metadata = orders.borrow().metadata.clone();
        let policy = Policy {
            controller: Controller::new(status::memory(&status)),
            publisher: Publisher::new(context.clone(), metadata, status),
            model: ModelCache::default(),
            context,
            orders,
        };
        policy.run(due)
    }
}

/// What a step needs to reach the objects of its policy.
#[derive(Clone, Copy)]
struct Scope<'a> {
    context: &'a Context,
    policy: &'a AdmissionPolicy,
}

impl Scope<'_> {
    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(self) -> Api<K> {
        Api::namespaced(self.context.api.client.clone(), &self.namespace())
    }

    fn namespace(self) -> String {
        self.policy.namespace().unwrap_or_default()
    }

    async fn read<T>(self, call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
        Ok(self.context.api.read(call).await??)
    }
}

/// A step that came to a decision.
struct Step {
    decision: Decision,
    /// The pods, after any reloads.
    fleet: Fleet,
    /// The total that the limiter holds.
    applied_limit: Option<f64>,
    restarted: bool,
    /// NetworkPolicies that leave a way around the limiter. `None` if they were not looked for.
    bypasses: Option<Vec<String>>,
    metrics: Result<Option<Problem>, Problem>,
    faults: Vec<Fault>,
}

impl Step {
    /// One part's failure does not keep the others from being applied.
    fn attempt<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }
}

struct Policy {
    context: Arc<Context>,
    orders: Orders<AdmissionPolicy>,
    controller: Controller,
    model: ModelCache,
    publisher: Publisher,
}

impl Drop for Policy {
    fn drop(&mut self) {
        release::LOOK_AGAIN.notify_one();
    }
}

impl Policy {
    /// An edit takes effect at once. So does a change of the Ready pods, and the end of a round of
    /// reloads, as both move the limit. The controller learns from a window once, however many steps see it.
    async fn run(mut self, mut due: Instant) {
        let context = self.context.clone();
        let mut counted = None;
        loop {
            let order = self.orders.borrow().clone();
            let ready = || {
                let target = &order.resource.as_ref().ok()?.spec.target_ref;
                context.cluster.ready(order.namespace(), &target.name)
            };
            // The first step keeps its place among those of the fleet.
            let recount = context
                .cluster
                .until(move || counted.is_some_and(|counted| counted != ready()));
            tokio::select! {
                biased;
                edit = self.orders.changed() => match edit {
                    Ok(()) => {
                        release::LOOK_AGAIN.notify_one();
                        due = Instant::now();
                    }
                    Err(_) => break,
                },
                () = sleep_until(due) => {
                    counted = Some(ready());
                    let reloaded = Box::pin(self.step(&order)).await;
                    let pause = if reloaded { SHORTEST_INTERVAL } else { order.interval };
                    due = next_step(due, pause, Instant::now());
                }
                () = recount => {
                    counted = None;
                    due = due.min(Instant::now() + SETTLING);
                }
            }
        }
    }

    async fn step(&mut self, order: &Order) -> bool {
        let attempt = AssertUnwindSafe(self.control(order)).catch_unwind().await;
        let outcome = attempt.unwrap_or_else(|_| {
            self.controller.forget_correction();
            Err(Fault::internal())
        });
        let reloaded = outcome.as_ref().is_ok_and(|(_, reloaded)| *reloaded);
        let outcome = outcome.map(|(step, _)| step);
        self.publisher
            .publish(order, &outcome, self.controller.memory())
            .await;
        reloaded
    }

    /// The step, and whether any pod reloaded in it.
    async fn control(&mut self, order: &Order) -> Result<(Step, bool), Fault> {
        let policy = order.resource.as_ref().map_err(Fault::invalid_spec)?;
        let spec = &policy.spec;
        let context = &*self.context;
        let scope = Scope { context, policy };
        let target = Target::read(scope).await?;
        let (pods, traffic, model) = tokio::join!(
            Pods::read(scope, &target),
            context
                .prometheus
                .route(spec.prometheus.as_deref(), spec.interval.0, &spec.traffic),
            self.model.refresh(scope),
        );
        let mut pods = pods?;
        if model == Ok(model::Refresh::Replaced) {
            self.controller.forget_correction();
        }
        let enforcing = spec.mode == Mode::Enforce && !spec.suspend;
        let observation = Observation {
            model: self.model.get(),
            traffic: traffic
                .as_ref()
                .ok()
                .map(|route| Traffic::new(&route.metrics, route.proxies)),
            fleet: target.fleet(pods.reports()),
            advisory: !enforcing,
        };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut step = Step {
            decision: self
                .controller
                .step(now, &config::config(spec), &observation),
            fleet: observation.fleet,
            applied_limit: None,
            restarted: false,
            bypasses: None,
            metrics: traffic.map(|route| route.warning),
            faults: Vec::from_iter(model.err()),
        };
        // The edit may have been to suspend.
        let edited = || self.orders.has_changed().unwrap_or(true);
        let mut reloaded = false;
        if enforcing && !edited() {
            reloaded = apply(scope, &target, &mut pods, &mut step, edited).await;
        }
        let bypasses = isolation::bypasses(scope, &target).await;
        step.bypasses = step.attempt(bypasses).flatten();
        Ok((step, reloaded))
    }
}
