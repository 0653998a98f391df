//! The user's own rate-limit object. Only its numbers are changed, and only once it has opted in.

use std::fmt;

use kube::{Api, ResourceExt, api::DynamicObject};
use serde_json::{Value, json};
use tailhold_admission::Limit;
use tailhold_api::AdmissionPolicySpec;

use super::{
    Scope,
    backend::{Backend, Numbers},
};
use crate::{
    Context,
    api_server::{CallError, Write, post_params},
    report::Fault,
};

/// The user sets this annotation to the name of the policy that may change the numbers.
pub(super) const OPT_IN: &str = "tailhold.io/admission-policy";
/// This annotation keeps the numbers that were found, by JSON pointer.
const ORIGINAL: &str = "tailhold.io/original-limit";
/// This label finds the limiters that have numbers to get back.
pub(super) const CHANGED: &str = "tailhold.io/limit-changed";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Limiter<'a> {
    pub(super) backend: Backend,
    pub(super) name: &'a str,
}

impl<'a> Limiter<'a> {
    pub(super) fn named(spec: &'a AdmissionPolicySpec) -> Option<Self> {
        let limit = spec.rate_limit.as_ref()?;
        let traefik = limit
            .traefik
            .as_ref()
            .map(|given| (Backend::Middleware, &given.middleware));
        let envoy = limit.envoy_gateway.as_ref();
        let envoy =
            envoy.map(|given| (Backend::BackendTrafficPolicy, &given.backend_traffic_policy));
        traefik
            .or(envoy)
            .map(|(backend, name)| Self { backend, name })
    }

    fn api(self, context: &Context, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(
            context.api.client.clone(),
            namespace,
            &self.backend.resource(),
        )
    }

    /// Gives the total that the proxies then hold. `None` until they have been counted.
    pub(super) async fn set(self, scope: Scope<'_>, limit: &Limit) -> Result<Option<f64>, Fault> {
        let (api, policy) = (
            self.api(scope.context, &scope.namespace()),
            scope.policy.name_any(),
        );
        let mut object = match scope.read(api.get(self.name)).await {
            Err(error) if error.has_code(404) => {
                return Err(Fault::passing(
                    "LimiterNotFound",
                    format!("{self} does not exist in this namespace"),
                ));
            }
            object => object?,
        };
        if object.annotations().get(OPT_IN) != Some(&policy) {
            let message =
                format!("{self} is not written until it has the annotation {OPT_IN}: {policy}");
            return Err(Fault::passing("LimiterNotOptedIn", message));
        }
        let layout = self.backend.layout(&object.data);
        let layout = layout.map_err(|cause| {
            Fault::passing("LimiterUnusable", format!("{self} is not written: {cause}"))
        })?;
        let given = scope
            .policy
            .spec
            .rate_limit
            .as_ref()
            .and_then(|limit| limit.proxies);
        let holders = layout
            .shared
            .then_some(1)
            .or(given.map(i32::unsigned_abs))
            .or(limit.proxies);
        let Some(holders) = holders else {
            return Ok(None);
        };

        let bucket = limit.share(holders);
        let wanted = layout.numbers(bucket);
        let found = exchange(&mut object.data, &wanted);
        if found != wanted {
            let original = original(&object).filter(|kept| kept.keys().eq(found.keys()));
            object.annotations_mut().insert(
                ORIGINAL.into(),
                json!(original.unwrap_or(found)).to_string(),
            );
            object.labels_mut().insert(CHANGED.into(), "true".into());
            self.replace(scope.context, &object).await?;
        }
        Ok(Some(
            layout.count(bucket) as f64 / layout.period * f64::from(holders),
        ))
    }

    /// Puts back the numbers that were found, if the object still has them in the same place.
    pub(super) async fn restore(
        self,
        context: &Context,
        mut object: DynamicObject,
    ) -> Result<(), CallError> {
        if let Some((numbers, layout)) = original(&object).zip(
            self.backend
                .layout(&json!({"spec": object.data["spec"]}))
                .ok(),
        ) {
            let ours = |pointer: &String| {
                *pointer == layout.rate || Some(pointer) == layout.burst.as_ref()
            };
            exchange(
                &mut object.data,
                &numbers
                    .into_iter()
                    .filter(|(pointer, _)| ours(pointer))
                    .collect(),
            );
        }
        object.annotations_mut().remove(ORIGINAL);
        object.labels_mut().remove(CHANGED);
        self.replace(context, &object).await
    }

    /// It fails if the object has changed since it was read, the opt-in included.
    async fn replace(self, context: &Context, object: &DynamicObject) -> Result<(), CallError> {
        let api = self.api(context, &object.namespace().unwrap_or_default());
        let params = post_params();
        let call = api.replace(self.name, &params, object);
        context.api.write(Write::Admission, call).await.map(drop)
    }
}

impl fmt::Display for Limiter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", <&str>::from(self.backend), self.name)
    }
}

fn original(object: &DynamicObject) -> Option<Numbers> {
    serde_json::from_str(object.annotations().get(ORIGINAL)?).ok()
}

/// Puts `numbers` in the object, and gives what was in their places.
fn exchange(object: &mut Value, numbers: &Numbers) -> Numbers {
    let exchange_one = |(pointer, number): (&String, &Value)| {
        let (parent, field) = pointer.rsplit_once('/')?;
        let parent = object.pointer_mut(parent)?.as_object_mut()?;
        let found = match number {
            Value::Null => parent.remove(field),
            number => parent.insert(field.into(), number.clone()),
        };
        Some((pointer.clone(), found.unwrap_or_default()))
    };
    numbers.iter().filter_map(exchange_one).collect()
}
