//! The control loop of one AdmissionPolicy: observe, decide, apply, report.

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
    collections::BTreeMap,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::FutureExt;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::ConfigMap};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, ObjectMeta},
};
use serde_json::{Value, json};
use tailhold_admission::{Controller, Decision, Fleet, Observation, Traffic};
use tailhold_api::{AdmissionPolicy, AdmissionPolicySpec, Mode, agent};
use tailhold_metrics::Problem;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

pub(crate) use self::release::release_limiters;
use self::{limiter::Limiter, model::ModelCache, pods::Pods, publisher::Publisher, target::Target};
use crate::{Context, api_server::CallError, fleet::Kind, pace::next_step, report::Fault};

/// The pace of a resource whose spec is unusable.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

/// One generation of a policy.
pub(crate) struct Order {
    metadata: ObjectMeta,
    spec: Result<AdmissionPolicySpec, String>,
}

impl Kind for AdmissionPolicy {
    type Order = Order;

    fn resource() -> ApiResource {
        ApiResource::erase::<Self>(&())
    }

    fn order(metadata: ObjectMeta, spec: Value) -> Order {
        let spec = serde_json::from_value::<AdmissionPolicySpec>(spec)
            .map_err(|error| format!("spec: {error}"))
            .and_then(|spec| {
                spec.check()
                    .map(|()| spec)
                    .map_err(|invalid| invalid.to_string())
            });
        Order { metadata, spec }
    }

    fn run(
        context: Arc<Context>,
        orders: watch::Receiver<Arc<Order>>,
        status: Value,
        first_step: Instant,
    ) -> impl Future<Output = ()> + Send + 'static {
        let status = serde_json::from_value(status).unwrap_or_default();
        let metadata = orders.borrow().metadata.clone();
        let policy = Policy {
            controller: Controller::new(status::memory(&status)),
            publisher: Publisher::new(context.clone(), metadata, status),
            model: ModelCache::default(),
            context,
            orders,
        };
        policy.run(first_step)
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
    orders: watch::Receiver<Arc<Order>>,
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
    /// An edit takes effect at once, and so does the end of a round of reloads, which moves the limit.
    async fn run(mut self, mut due: Instant) {
        loop {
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
                    let order = self.orders.borrow_and_update().clone();
                    let reloaded = Box::pin(self.step(&order)).await;
                    let interval = order.spec.as_ref().map_or(IDLE_INTERVAL, |spec| spec.interval.0);
                    let pause = if reloaded { IDLE_INTERVAL } else { interval.max(IDLE_INTERVAL) };
                    due = next_step(due, pause, Instant::now());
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
        let spec = order.spec.as_ref().map_err(Fault::invalid_spec)?;
        let policy = &AdmissionPolicy {
            metadata: order.metadata.clone(),
            spec: spec.clone(),
            status: None,
        };
        let context = &*self.context;
        let scope = Scope { context, policy };
        let target = Target::read(scope).await?;
        let histogram = (&spec.traffic).into();
        let (pods, traffic, model) = tokio::join!(
            Pods::read(scope, &target),
            context
                .prometheus
                .route(spec.prometheus.as_deref(), spec.interval.0, &histogram),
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

/// The limit goes first, as it is what protects the pods while they reload.
async fn apply(
    scope: Scope<'_>,
    target: &Target,
    pods: &mut Pods,
    step: &mut Step,
    interrupted: impl Fn() -> bool,
) -> bool {
    let (spec, decision) = (&scope.policy.spec, step.decision.clone());
    if let Some((limiter, limit)) = Limiter::named(spec).zip(decision.limit) {
        step.applied_limit = step.attempt(limiter.set(scope, &limit).await).flatten();
    }
    step.attempt(isolation::apply(scope, target).await);

    let Some(workers) = decision.workers else {
        return false;
    };
    let by_firewall = spec
        .rate_limit
        .as_ref()
        .is_some_and(|limit| limit.pod_firewall.is_some());
    let bucket = decision
        .limit
        .filter(|_| by_firewall)
        .map(|limit| limit.share(limit.pods));
    let connections = bucket.map(|bucket| (bucket.rate.round() as u32).max(1));
    let entries = [
        (agent::WORKERS, Some(workers)),
        (agent::BACKLOG, decision.backlog),
        (agent::CONNECTIONS, connections),
        (agent::BURST, bucket.map(|bucket| bucket.burst)),
    ];
    let data = entries
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?.to_string())));
    let content = json!(BTreeMap::from_iter(data));
    let written = owned::write::<ConfigMap>(scope, &spec.apache.config_map, "data", content).await;
    if step
        .attempt(written.and_then(|()| target.ensure_wired(spec)))
        .is_none()
    {
        return false;
    }

    let before = pods.reports();
    step.attempt(pods.reload(scope, workers, connections, interrupted).await);
    step.fleet.pods = pods.reports();
    if by_firewall {
        let limits = step
            .fleet
            .pods
            .iter()
            .map(|pod| Some(f64::from((*pod)?.connection_limit?)));
        step.applied_limit = limits.sum();
    }
    if decision.restart {
        step.restarted = step.attempt(target.restart(scope).await).is_some();
    }
    before != step.fleet.pods
}
