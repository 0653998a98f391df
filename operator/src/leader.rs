//! Leader election on a Lease.
//!
//! Every write to the Lease names the version that it replaces, so two replicas cannot both win.
//! Each replica times the Lease on its own clock, so clock skew does not matter. A leader stops
//! writing early enough for its last call to end before another replica may take over.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, api::PostParams};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};
use tracing::warn;

use crate::api_server::{CallError, DEADLINE, with_deadline};

/// How long a Lease must go unrenewed before it is taken.
const LEASE: Duration = Duration::from_secs(15);
/// How long a renewal lets the leader write.
const TERM: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
const _: () = assert!(TERM.as_secs() + DEADLINE.as_secs() < LEASE.as_secs());

#[derive(Debug, thiserror::Error)]
pub(crate) enum Lost {
    #[error("lost the lease: it could not be renewed for {TERM:?}")]
    Expired,
    #[error("lost the lease to another replica")]
    Taken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Starting,
    Standby,
    Leader { until: Instant },
}

/// This replica's place in the election.
#[derive(Clone)]
pub(crate) struct Standing(watch::Receiver<Role>);

impl Standing {
    pub(crate) fn leads(&self) -> bool {
        matches!(*self.0.borrow(), Role::Leader { until } if Instant::now() < until)
    }

    pub(crate) fn takes_part(&self) -> bool {
        *self.0.borrow() != Role::Starting
    }
}

pub(crate) struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    role: watch::Sender<Role>,
}

impl Election {
    pub(crate) fn new(client: Client, name: &str, identity: &str) -> Self {
        Self {
            api: Api::default_namespaced(client),
            name: name.into(),
            identity: identity.into(),
            role: watch::Sender::new(Role::Starting),
        }
    }

    pub(crate) fn standing(&self) -> Standing {
        Standing(self.role.subscribe())
    }

    /// Waits until this replica leads.
    pub(crate) async fn acquire(&self) {
        let mut seen = (None, Instant::now());
        let mut is_held = false;
        loop {
            let attempt = async {
                let lease = self.read().await?;
                if lease.metadata.resource_version != seen.0 {
                    seen = (lease.metadata.resource_version.clone(), Instant::now());
                }
                // A leader whose Lease is deleted goes on until its next renewal.
                if seen.0.is_some() {
                    is_held = self.is_anothers(&lease);
                }
                if is_held && seen.1.elapsed() < LEASE {
                    self.role.send_replace(Role::Standby);
                    return Ok(false);
                }
                self.claim(lease).await.map(|()| true)
            };
            match attempt.await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) if error.has_code(409) => {}
                Err(error) => warn!(%error, lease = self.name, "cannot take part in the election"),
            }
            sleep(RETRY).await;
        }
    }

    /// Renews the Lease for as long as that works.
    pub(crate) async fn hold(&self) -> Lost {
        loop {
            let Role::Leader { until } = *self.role.borrow() else {
                return Lost::Expired;
            };
            let renewal = async {
                sleep(RETRY).await;
                let lease = self.read().await?;
                if self.is_anothers(&lease) {
                    return Ok(false);
                }
                self.claim(lease).await.map(|()| true)
            };
            match timeout_at(until, renewal).await {
                Ok(Ok(true)) => {}
                Ok(Ok(false)) => return Lost::Taken,
                Ok(Err(error)) => warn!(%error, lease = self.name, "cannot renew the lease"),
                Err(_) => return Lost::Expired,
            }
        }
    }

    /// Lets another replica lead at once.
    pub(crate) async fn release(&self) {
        self.role.send_replace(Role::Standby);
        let release = async {
            let mut lease = self.read().await?;
            if !self.is_anothers(&lease) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.store(&lease).await?;
            }
            Ok::<_, CallError>(())
        };
        if let Err(error) = release.await {
            warn!(%error, lease = self.name, "cannot release the lease");
        }
    }

    fn is_anothers(&self, lease: &Lease) -> bool {
        let holder = lease
            .spec
            .as_ref()
            .and_then(|spec| spec.holder_identity.as_deref());
        holder.is_some_and(|holder| !holder.is_empty() && holder != self.identity)
    }

    async fn read(&self) -> Result<Lease, CallError> {
        Ok(with_deadline(self.api.get_opt(&self.name))
            .await?
            .unwrap_or_default())
    }

    async fn claim(&self, mut lease: Lease) -> Result<(), CallError> {
        let until = Instant::now() + TERM;
        let now = Some(MicroTime(Timestamp::now()));
        lease.metadata.name = Some(self.name.clone());
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(LEASE.as_secs() as i32);
        self.store(&lease).await?;
        self.role.send_replace(Role::Leader { until });
        Ok(())
    }

    async fn store(&self, lease: &Lease) -> Result<Lease, CallError> {
        let params = PostParams::default();
        match lease.metadata.resource_version {
            Some(_) => with_deadline(self.api.replace(&self.name, &params, lease)).await,
            None => with_deadline(self.api.create(&params, lease)).await,
        }
    }
}
