//! Who else scales a workload.

use std::fmt;

use jiff::Timestamp;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, GroupVersionKind, ListParams},
};
use serde::Deserialize;

use crate::{DelayGuarantee, Mode, Partial, ScaleTargetRef, partial::if_usual};

/// A kind of object that sets replicas. Earlier kinds prevail over later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
pub enum Scaler {
    /// KEDA's. It is named before the HPA that it creates.
    ScaledObject,
    /// Kubernetes' own.
    HorizontalPodAutoscaler,
    /// Ours.
    DelayGuarantee,
}

impl Scaler {
    /// Where the kind is served.
    pub fn resource(self) -> ApiResource {
        let (group, version) = match self {
            Self::ScaledObject => ("keda.sh", "v1alpha1"),
            Self::HorizontalPodAutoscaler => ("autoscaling", "v2"),
            Self::DelayGuarantee => ("tailhold.io", "v1alpha1"),
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &self.to_string()))
    }
}

/// Any [`Scaler`] as the API server sends it.
pub type ScalerObject = Partial<Body>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Body {
    #[serde(deserialize_with = "if_usual")]
    spec: Spec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Option<ScaleTargetRef>,
    tiers: Vec<Spec>,
    mode: Mode,
}

/// An object's claim to set the replicas of some workloads.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// The kind of the object.
    pub scaler: Scaler,
    /// Its name.
    pub name: String,
    created: Option<Timestamp>,
    targets: Vec<ScaleTargetRef>,
}

impl Claim {
    /// What `object` claims. A guarantee that only recommends claims nothing; a suspended one does.
    pub fn new(scaler: Scaler, object: ScalerObject) -> Self {
        let (name, created) = (object.name_any(), object.creation_timestamp());
        let spec = object.body.spec;
        let of_tiers = spec
            .tiers
            .into_iter()
            .filter_map(|tier| tier.scale_target_ref);
        let targets = of_tiers.chain(spec.scale_target_ref);
        Self {
            scaler,
            name,
            created: created.map(|time| time.0),
            targets: targets.filter(|_| spec.mode == Mode::Enforce).collect(),
        }
    }

    /// Every claim in a namespace. A kind that is not installed has none.
    pub async fn list(client: &Client, namespace: &str) -> Result<Vec<Self>, kube::Error> {
        let mut claims = Vec::new();
        for scaler in <Scaler as strum::IntoEnumIterator>::iter() {
            let api = Api::namespaced_with(client.clone(), namespace, &scaler.resource());
            match api.list(&ListParams::default()).await {
                Ok(list) => claims.extend(list.into_iter().map(|object| Self::new(scaler, object))),
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                // Few users may list these, and an active one shows as its HPA.
                Err(kube::Error::Api(status))
                    if status.code == 403 && scaler == Scaler::ScaledObject => {}
                Err(error) => return Err(error),
            }
        }
        Ok(claims)
    }

    /// The claim on `target` that prevails over that of `guarantee`: another autoscaler's, else the
    /// oldest guarantee's. A guarantee that is not yet created is the youngest.
    pub fn rival<'a>(
        claims: impl IntoIterator<Item = &'a Self>,
        guarantee: &DelayGuarantee,
        target: &ScaleTargetRef,
    ) -> Option<&'a Self> {
        let name = guarantee.metadata.name.as_deref().unwrap_or_default();
        let created = guarantee.metadata.creation_timestamp.as_ref();
        let own_rank = (
            Scaler::DelayGuarantee,
            created.map_or(Timestamp::MAX, |time| time.0),
            name,
        );
        let rank = |claim: &'a Self| {
            (
                claim.scaler,
                claim.created.unwrap_or(Timestamp::MAX),
                &*claim.name,
            )
        };
        claims
            .into_iter()
            .filter(|claim| claim.targets.iter().any(|claimed| claimed.is_same(target)))
            .filter(|claim| claim.scaler != Scaler::DelayGuarantee || claim.name != name)
            .min_by_key(|claim| rank(claim))
            .filter(|claim| rank(claim) < own_rank)
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.scaler, self.name)
    }
}
