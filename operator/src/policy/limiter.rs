//! The user's own rate-limit object. Only its numbers are changed, and only once it has opted in.

use std::{collections::BTreeMap, fmt};

use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, PostParams},
};
use serde_json::{Value, json};
use tailhold_admission::{Bucket, Limit};
use tailhold_api::{AdmissionPolicySpec, Span};

use super::Scope;
use crate::{
    Context,
    api_server::{CallError, FIELD_MANAGER, Write},
    report::Fault,
};

/// The user sets this annotation to the name of the policy that may change the numbers.
pub(super) const OPT_IN: &str = "tailhold.io/admission-policy";
/// This annotation keeps the numbers that were found, by JSON pointer.
const ORIGINAL: &str = "tailhold.io/original-limit";
/// This label finds the limiters that have numbers to get back.
pub(super) const CHANGED: &str = "tailhold.io/limit-changed";

/// By JSON pointer. Null stands for a field that is not there.
type Numbers = BTreeMap<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter, strum::IntoStaticStr)]
pub(super) enum Backend {
    Middleware,
    BackendTrafficPolicy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Limiter<'a> {
    pub(super) backend: Backend,
    pub(super) name: &'a str,
}

/// Where an object keeps its bucket.
#[derive(Debug, PartialEq)]
struct Layout {
    rate: String,
    /// The seconds that the rate is counted over.
    period: f64,
    burst: Option<String>,
    /// All proxies draw on one bucket.
    shared: bool,
}

impl Backend {
    pub(super) fn resource(self) -> ApiResource {
        let group = match self {
            Self::Middleware => "traefik.io",
            Self::BackendTrafficPolicy => "gateway.envoyproxy.io",
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1alpha1", self.into()))
    }

    fn layout(self, object: &Value) -> Result<Layout, &'static str> {
        match self {
            Self::Middleware => traefik(&object["spec"]["rateLimit"]),
            Self::BackendTrafficPolicy => envoy_gateway(object),
        }
    }
}

fn traefik(limit: &Value) -> Result<Layout, &'static str> {
    let source = &limit["sourceCriterion"];
    if source["requestHost"] != true && !source["requestHeaderName"].is_string() {
        return Err(
            "it must limit all clients together; set rateLimit.sourceCriterion.requestHost: true",
        );
    }
    // A bare number is seconds, and zero is the default of one second.
    let period = match &limit["period"] {
        Value::Null => Some(0.0),
        Value::String(text) => {
            (text.parse().ok()).or_else(|| Some(Span::try_from(text.clone()).ok()?.0.as_secs_f64()))
        }
        number => number.as_f64(),
    };
    let period = period
        .filter(|seconds| *seconds >= 0.0)
        .ok_or("its rateLimit.period is not a duration")?;
    Ok(Layout {
        rate: "/spec/rateLimit/average".into(),
        period: if period == 0.0 { 1.0 } else { period },
        burst: Some("/spec/rateLimit/burst".into()),
        shared: limit["redis"].is_object(),
    })
}

fn envoy_gateway(object: &Value) -> Result<Layout, &'static str> {
    let ancestors = items(&object["status"]["ancestors"]).iter();
    let mut conditions = ancestors.flat_map(|ancestor| items(&ancestor["conditions"]));
    if conditions.any(|condition| condition["type"] == "Accepted" && condition["status"] == "False")
    {
        return Err("Envoy Gateway has not accepted it; see its status");
    }
    let mut rules = items(&object["spec"]["rateLimit"]["local"]["rules"])
        .iter()
        .enumerate();
    let whole_route = rules.find(|(_, rule)| items(&rule["clientSelectors"]).is_empty());
    let (index, rule) =
        whole_route.ok_or("it needs a rule without clientSelectors in rateLimit.local")?;
    if rule["limit"]["unit"] != "Second" {
        return Err("its rule needs unit: Second, as a whole unit's requests may arrive at once");
    }
    Ok(Layout {
        rate: format!("/spec/rateLimit/local/rules/{index}/limit/requests"),
        period: 1.0,
        burst: None,
        shared: false,
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Layout {
    /// Never 0, which Traefik takes for no limit.
    fn count(&self, bucket: Bucket) -> u64 {
        ((bucket.rate * self.period).round() as u64).max(1)
    }

    fn numbers(&self, bucket: Bucket) -> Numbers {
        let burst = self
            .burst
            .clone()
            .map(|pointer| (pointer, bucket.burst.into()));
        let rate = (self.rate.clone(), self.count(bucket).into());
        burst.into_iter().chain([rate]).collect()
    }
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
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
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

#[cfg(test)]
mod tests {
    use super::*;

    const BUCKET: Bucket = Bucket {
        rate: 4.4,
        burst: 16,
    };

    #[test]
    fn traefiks_average_is_counted_over_its_period() {
        for (period, average) in [
            (json!(null), 4),
            (json!("10s"), 44),
            (json!("1m"), 264),
            (json!(5), 22),
            (json!("5"), 22),
        ] {
            let limit = json!({"period": period, "sourceCriterion": {"requestHost": true}});
            assert_eq!(traefik(&limit).unwrap().count(BUCKET), average, "{period}");
        }
    }

    #[test]
    fn a_tiny_share_does_not_become_no_limit() {
        let layout = traefik(&json!({"sourceCriterion": {"requestHost": true}})).unwrap();
        assert_eq!(
            layout.count(Bucket {
                rate: 0.2,
                burst: 16
            }),
            1
        );
    }

    #[test]
    fn a_limit_for_each_client_is_not_taken_for_a_total() {
        assert!(traefik(&json!({"average": 10})).is_err());
        assert!(traefik(&json!({"sourceCriterion": {"ipStrategy": {"depth": 1}}})).is_err());
    }

    #[test]
    fn a_policy_that_envoy_gateway_turned_down_is_not_relied_on() {
        let mut object =
            json!({"spec": {"rateLimit": {"local": {"rules": [{"limit": {"unit": "Second"}}]}}}});
        assert!(envoy_gateway(&object).is_ok());
        object["status"] =
            json!({"ancestors": [{"conditions": [{"type": "Accepted", "status": "False"}]}]});
        assert!(envoy_gateway(&object).is_err());
    }
}
