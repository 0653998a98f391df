//! Keeps what a controller has learned in a LearnedState, which its guarantee owns.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Api, Resource, ResourceExt, api::Patch, runtime::events::EventType};
use tailhold_api::{DelayGuarantee, LearnedState, LearnedStateSpec};
use tailhold_core::{Config, Controller, State};
use tokio::time::Instant;
use tracing::{info, warn};

use super::Order;
use crate::{
    Context,
    api_server::{CallError, Write, patch_params},
    report::{Fault, Notice},
};

/// The most learning that a crash loses.
const SAVE_EVERY: Duration = Duration::from_secs(600);
/// The same, while replicas change and so more is learned.
const SAVE_WHILE_SCALING: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Memory {
    attempted: Option<Instant>,
    distrusted: bool,
}

impl Memory {
    /// Keeps the stored state from being loaded again, after a step that it may have broken.
    pub(super) fn distrust(&mut self) {
        self.distrusted = true;
    }

    /// The controller as it was last saved, or a new one if there is no sound state.
    pub(super) async fn recall(
        &mut self,
        context: &Context,
        order: &Order,
        config: Config,
    ) -> Result<Controller, Fault> {
        let api = states(context, order);
        let stored = context
            .api
            .read(api.get_opt(order.name()))
            .await?
            .map_err(CallError::from)?;
        // The state of a deleted namesake may not have been collected yet.
        let is_ours = |stored: &LearnedState| {
            stored
                .owner_references()
                .iter()
                .all(|owner| owner.uid == order.uid())
        };
        let stored = stored.filter(|stored| is_ours(stored) && !self.distrusted);
        match stored.map(|stored| unseal(&stored.spec)) {
            Some(Ok(state)) => {
                info!("restored the learned state");
                self.attempted = Some(Instant::now());
                return Ok(Controller::restore(config, state));
            }
            Some(Err(error)) => {
                let note =
                    format!("The learned state cannot be read, so learning starts afresh: {error}");
                Notice::new(EventType::Warning, "StateDiscarded", note)
                    .publish(context, order)
                    .await;
            }
            None => {}
        }
        Ok(Controller::new(config))
    }

    pub(super) fn is_due(&self, scaled: bool) -> bool {
        let period = if scaled {
            SAVE_WHILE_SCALING
        } else {
            SAVE_EVERY
        };
        self.attempted
            .is_none_or(|attempted| attempted.elapsed() >= period)
    }

    pub(super) async fn save(&mut self, context: &Context, order: &Order, controller: &Controller) {
        self.attempted = Some(Instant::now());
        let (api, params) = (states(context, order), patch_params().force());
        // Encoded in its turn, so that a fleet that stops does not hold every state at once.
        let call = async {
            let sealed = seal(&controller.save()).map_err(kube::Error::SerdeError)?;
            let mut stored = LearnedState::new(order.name(), sealed);
            stored.metadata.owner_references = Some(vec![OwnerReference {
                api_version: DelayGuarantee::api_version(&()).into(),
                kind: DelayGuarantee::kind(&()).into(),
                name: order.name().into(),
                uid: order.uid().into(),
                ..OwnerReference::default()
            }]);
            api.patch_metadata(order.name(), &params, &Patch::Apply(stored))
                .await
        };
        if let Err(error) = context.api.write(Write::State, call).await {
            warn!(%error, "cannot save the learned state");
        }
    }
}

fn states(context: &Context, order: &Order) -> Api<LearnedState> {
    Api::namespaced(context.api.client.clone(), order.namespace())
}

fn checksum(state: &str) -> String {
    format!("{:08x}", crc32fast::hash(state.as_bytes()))
}

fn seal(state: &State) -> serde_json::Result<LearnedStateSpec> {
    let state = serde_json::to_string(state)?;
    Ok(LearnedStateSpec {
        checksum: checksum(&state),
        state,
    })
}

fn unseal(sealed: &LearnedStateSpec) -> anyhow::Result<State> {
    anyhow::ensure!(
        sealed.checksum == checksum(&sealed.state),
        "its checksum does not match"
    );
    Ok(serde_json::from_str(&sealed.state)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_with_one_digit_changed_is_refused_although_it_parses() {
        let mut sealed = seal(&State::default()).unwrap();
        assert_eq!(unseal(&sealed).unwrap(), State::default());
        sealed.state = sealed.state.replacen("0.0", "0.5", 1);
        assert!(serde_json::from_str::<State>(&sealed.state).is_ok());
        assert!(unseal(&sealed).is_err());
    }
}
