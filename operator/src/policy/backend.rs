//! The kinds of rate-limit object, and where each keeps its numbers.

use std::collections::BTreeMap;

use kube::api::{ApiResource, GroupVersionKind};
use serde_json::Value;
use tailhold_admission::Bucket;
use tailhold_api::Span;

/// By JSON pointer. Null stands for a field that is not there.
pub(super) type Numbers = BTreeMap<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter, strum::IntoStaticStr)]
pub(super) enum Backend {
    Middleware,
    BackendTrafficPolicy,
}

/// Where an object keeps its bucket.
#[derive(Debug, PartialEq)]
pub(super) struct Layout {
    pub(super) rate: String,
    /// The seconds that the rate is counted over.
    pub(super) period: f64,
    pub(super) burst: Option<String>,
    /// All proxies draw on one bucket.
    pub(super) shared: bool,
}

impl Backend {
    pub(super) fn resource(self) -> ApiResource {
        let group = match self {
            Self::Middleware => "traefik.io",
            Self::BackendTrafficPolicy => "gateway.envoyproxy.io",
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1alpha1", self.into()))
    }

    pub(super) fn layout(self, object: &Value) -> Result<Layout, &'static str> {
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
    pub(super) fn count(&self, bucket: Bucket) -> u64 {
        ((bucket.rate * self.period).round() as u64).max(1)
    }

    pub(super) fn numbers(&self, bucket: Bucket) -> Numbers {
        let burst = self
            .burst
            .clone()
            .map(|pointer| (pointer, bucket.burst.into()));
        let rate = (self.rate.clone(), self.count(bucket).into());
        burst.into_iter().chain([rate]).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
