//! Watches that keep a few fields of every object of a kind.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

use futures::{Stream, StreamExt};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::ApiResource,
    core::DynamicResourceScope,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;
use tailhold_api::Partial;
use tokio::sync::watch;
use tracing::warn;

/// One namespace, or all of them.
pub(crate) type Scope = Option<String>;

/// A page is held whole while it is decoded, so this bounds the memory of a listing.
const PAGE: u32 = 100;

/// A kind's objects within a scope.
pub(crate) fn api<K>(client: &Client, scope: &Scope, resource: &ApiResource) -> Api<K>
where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
{
    match scope {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

/// The changes to a kind's objects. It retries for ever.
pub(crate) fn changes<B: Clone + Debug + DeserializeOwned + Send + 'static>(
    client: &Client,
    scope: &Scope,
    resource: &ApiResource,
    selector: Option<&str>,
) -> impl Stream<Item = watcher::Result<Event<Partial<B>>>> + use<B> {
    let config = watcher::Config {
        label_selector: selector.map(Into::into),
        ..watcher::Config::default().page_size(PAGE)
    };
    watcher(api(client, scope, resource), config).default_backoff()
}

/// Whether the mirrored kind must be installed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Presence {
    Required,
    Optional,
}

/// By namespace, then by name.
type Objects<T> = BTreeMap<String, BTreeMap<String, T>>;

struct Contents<T> {
    objects: Objects<T>,
    /// Scopes that have not been listed yet.
    unlisted: Vec<Scope>,
}

/// What is kept of one kind.
pub(crate) struct Mirror<T>(watch::Sender<Contents<T>>);

impl<T: Send + Sync + 'static> Mirror<T> {
    pub(crate) fn watch<B: Clone + Debug + DeserializeOwned + Send + 'static>(
        client: &Client,
        scopes: &[Scope],
        resource: &ApiResource,
        presence: Presence,
        keep: impl Fn(Partial<B>) -> T + Copy + Send + Sync + 'static,
    ) -> Arc<Self> {
        let contents = Contents {
            objects: Objects::new(),
            unlisted: scopes.to_vec(),
        };
        let mirror = Arc::new(Self(watch::Sender::new(contents)));
        for scope in scopes {
            let mut changes = changes(client, scope, resource, None).boxed();
            let (mirror, scope, kind) = (mirror.clone(), scope.clone(), resource.kind.clone());
            tokio::spawn(async move {
                let mut listing = Objects::new();
                while let Some(change) = changes.next().await {
                    match change {
                        Ok(event) => mirror.apply(&scope, event, &mut listing, keep),
                        Err(error)
                            if presence == Presence::Optional && is_not_installed(&error) =>
                        {
                            mirror.replace(&scope, Objects::new());
                        }
                        Err(error) => warn!(%error, kind, "cannot watch"),
                    }
                }
            });
        }
        mirror
    }

    fn apply<B>(
        &self,
        scope: &Scope,
        event: Event<Partial<B>>,
        listing: &mut Objects<T>,
        keep: impl Fn(Partial<B>) -> T,
    ) {
        let insert = |objects: &mut Objects<T>, object: Partial<B>| {
            let namespace = objects
                .entry(object.namespace().unwrap_or_default())
                .or_default();
            namespace.insert(object.name_any(), keep(object));
        };
        match event {
            Event::Init => listing.clear(),
            Event::InitApply(object) => insert(listing, object),
            Event::InitDone => self.replace(scope, std::mem::take(listing)),
            Event::Apply(object) => self
                .0
                .send_modify(|contents| insert(&mut contents.objects, object)),
            Event::Delete(object) => self.0.send_modify(|contents| {
                let namespace = object.namespace().unwrap_or_default();
                if let Some(objects) = contents.objects.get_mut(&namespace) {
                    objects.remove(&object.name_any());
                    if objects.is_empty() {
                        contents.objects.remove(&namespace);
                    }
                }
            }),
        }
    }

    fn replace(&self, scope: &Scope, mut listing: Objects<T>) {
        self.0.send_modify(|contents| {
            contents
                .objects
                .retain(|namespace, _| !covers(scope, namespace));
            contents.objects.append(&mut listing);
            contents.unlisted.retain(|unlisted| unlisted != scope);
        });
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.0.borrow().unlisted.is_empty()
    }

    pub(crate) async fn synced(&self) {
        self.until(|| self.is_synced()).await;
    }

    /// Waits until `holds`, which is asked again after every change.
    pub(crate) async fn until(&self, holds: impl Fn() -> bool) {
        let mut changes = self.0.subscribe();
        // It fails only once the sender is gone, and that is `self`.
        while !holds() && changes.changed().await.is_ok() {}
    }

    /// Looks at one namespace's objects, by name.
    pub(crate) fn look<R>(
        &self,
        namespace: &str,
        look: impl FnOnce(&BTreeMap<String, T>) -> Option<R>,
    ) -> Option<R> {
        self.0.borrow().objects.get(namespace).and_then(look)
    }
}

pub(crate) fn covers(scope: &Scope, namespace: &str) -> bool {
    scope.as_ref().is_none_or(|only| only == namespace)
}

fn is_not_installed(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)) if status.code == 404)
}
