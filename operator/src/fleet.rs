//! Starts, updates and ends a control loop for each resource of this shard.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, future::join_all, stream::select_all};
use kube::{ResourceExt, api::ApiResource, runtime::watcher::Event};
use serde::Deserialize;
use serde_json::Value;
use tailhold_api::Partial;
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, timeout},
};
use tracing::{Instrument, info_span, warn};

use crate::{
    Context,
    args::Args,
    mirror::{self, covers},
    order::{Kind, Order},
    pace::Pacer,
};

/// Left undecoded, so that one malformed resource cannot stop the watch.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Body {
    spec: Value,
    status: Value,
}

struct Loop<K: Kind> {
    generation: Option<i64>,
    namespace: String,
    orders: watch::Sender<Arc<Order<K>>>,
    task: JoinHandle<()>,
}

pub(crate) struct Fleet<K: Kind> {
    context: Arc<Context>,
    pacer: Pacer,
    /// By UID: a resource that is deleted and made again is a new one.
    loops: HashMap<String, Loop<K>>,
}

impl<K: Kind> Fleet<K> {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            pacer: Pacer::new(Instant::now()),
            loops: HashMap::new(),
        }
    }

    /// Runs until it is dropped.
    pub(crate) async fn follow(&mut self, args: &Args) {
        let (scopes, resource) = (args.scopes(), ApiResource::erase::<K>(&()));
        let selector = args.shard_selector.as_deref();
        let mut changes = select_all(scopes.iter().enumerate().map(|(index, scope)| {
            let changes =
                mirror::changes::<Body>(&self.context.api.client, scope, &resource, selector);
            changes.map(move |change| (index, change)).boxed()
        }));
        let mut listed = vec![HashSet::new(); scopes.len()];
        while let Some((scope, change)) = changes.next().await {
            match change {
                Ok(Event::Init) => listed[scope].clear(),
                Ok(Event::InitApply(object)) => {
                    listed[scope].extend(object.uid());
                    self.apply(object);
                }
                Ok(Event::InitDone) => {
                    let listed = std::mem::take(&mut listed[scope]);
                    let gone = self.loops.extract_if(|uid, running| {
                        covers(&scopes[scope], &running.namespace) && !listed.contains(uid)
                    });
                    gone.for_each(|(_, running)| running.task.abort());
                }
                Ok(Event::Apply(object)) => self.apply(object),
                Ok(Event::Delete(object)) => self.end(&object),
                Err(error) => warn!(%error, kind = resource.kind, "cannot watch"),
            }
        }
    }

    /// Lets each loop finish its step and save what it has learned.
    pub(crate) async fn stop(&mut self, patience: Duration) {
        let mut tasks: Vec<_> = self
            .loops
            .drain()
            .map(|(_, running)| running.task)
            .collect();
        if timeout(patience, join_all(&mut tasks)).await.is_err() {
            warn!("not all learned state was saved in time");
            tasks.iter().for_each(JoinHandle::abort);
        }
    }

    fn apply(&mut self, object: Partial<Body>) {
        if object.metadata.deletion_timestamp.is_some() {
            return self.end(&object);
        }
        let uid = object.uid().unwrap_or_default();
        let generation = object.metadata.generation;
        if let Some(running) = self.loops.get_mut(&uid) {
            if running.generation != generation {
                running.generation = generation;
                running
                    .orders
                    .send_replace(Arc::new(Order::new(object.metadata, object.body.spec)));
            }
            return;
        }
        let namespace = object.namespace().unwrap_or_default();
        let span = info_span!(
            "resource",
            kind = &*K::kind(&()),
            namespace,
            object = object.name_any()
        );
        let (orders, receiver) =
            watch::channel(Arc::new(Order::new(object.metadata, object.body.spec)));
        let first_step = self.pacer.first_step(Instant::now());
        let run = K::run(
            self.context.clone(),
            receiver,
            serde_json::from_value(object.body.status).unwrap_or_default(),
            first_step,
        );
        let task = tokio::spawn(run.instrument(span));
        self.loops.insert(
            uid,
            Loop {
                generation,
                namespace,
                orders,
                task,
            },
        );
    }

    fn end(&mut self, object: &Partial<Body>) {
        if let Some(running) = object.uid().and_then(|uid| self.loops.remove(&uid)) {
            running.task.abort();
        }
    }
}
