//! What well-known sources call their histograms, and how a [`Latency`] becomes a selector.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Cause, Latency, MatchOperator, Matcher, Outcomes, Problem, Unit, Workload, selector::Selector,
};

const HEALTH_ROUTES: &str = "/(health|healthz|livez|readyz|ready|metrics)(/.*)?";

/// A histogram with nothing left to default.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) selector: Selector,
    pub(crate) seconds_per_unit: f64,
    pub(crate) outcomes: Option<Outcomes>,
}

/// A well-known source of latency histograms.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Preset {
    /// OpenTelemetry's HTTP server conventions.
    OpenTelemetry,
    /// Istio's sidecars.
    Istio,
    /// Linkerd's proxies.
    Linkerd,
    /// Traefik.
    Traefik,
    /// Envoy and Envoy Gateway.
    Envoy,
    /// ingress-nginx.
    IngressNginx,
    /// Micrometer in Spring Boot.
    Micrometer,
    /// The gRPC server interceptors for Prometheus.
    Grpc,
}

impl Preset {
    /// The histogram's name, unless the labels choose another of the source's histograms.
    pub fn histogram(self) -> &'static str {
        match self {
            Self::OpenTelemetry => "http_server_request_duration_seconds",
            Self::Istio => "istio_request_duration_milliseconds",
            Self::Linkerd => "response_latency_ms",
            Self::Traefik => "traefik_service_request_duration_seconds",
            Self::Envoy => "envoy_cluster_upstream_rq_time",
            Self::IngressNginx => "nginx_ingress_controller_request_duration_seconds",
            Self::Micrometer => "http_server_requests_seconds",
            Self::Grpc => "grpc_server_handling_seconds",
        }
    }

    /// For a shared proxy, which knows routes and not workloads: the label that names a route.
    pub fn route_label(self) -> Option<&'static str> {
        match self {
            Self::Traefik => Some("service"),
            Self::Envoy => Some("envoy_cluster_name"),
            Self::IngressNginx => Some("ingress"),
            _ => None,
        }
    }

    fn histogram_for(self, latency: &Latency) -> &'static str {
        let has = |label| self == Self::Traefik && latency.labels.contains_key(label);
        if has("router") {
            "traefik_router_request_duration_seconds"
        } else if has("entrypoint") {
            "traefik_entrypoint_request_duration_seconds"
        } else {
            self.histogram()
        }
    }

    /// Counts each request once, and leaves out probes and streams.
    fn matchers(self) -> Vec<Matcher> {
        use MatchOperator::{Equal, NotEqual, NotMatches};
        let matchers: &[_] = match self {
            Self::OpenTelemetry => &[("http_route", NotMatches, HEALTH_ROUTES)],
            Self::Istio => &[("reporter", Equal, "destination")],
            Self::Linkerd => &[
                ("direction", Equal, "inbound"),
                ("authz_name", NotEqual, "probe"),
                ("target_port", NotEqual, "4191"),
            ],
            Self::Traefik => &[("protocol", NotMatches, "websocket|sse")],
            Self::Envoy => &[],
            Self::IngressNginx => &[("status", NotEqual, "101")],
            Self::Micrometer => &[("uri", NotMatches, "/actuator(/.*)?")],
            Self::Grpc => &[
                ("grpc_type", Equal, "unary"),
                ("grpc_service", NotEqual, "grpc.health.v1.Health"),
            ],
        };
        let matcher = |&(label, operator, value)| Matcher::new(label, operator, value);
        matchers.iter().map(matcher).collect()
    }

    fn outcomes(self) -> Outcomes {
        let (counter, label) = match self {
            Self::OpenTelemetry => (None, "http_response_status_code"),
            Self::Istio => (None, "response_code"),
            Self::Linkerd => (None, "status_code"),
            Self::Traefik => (None, "code"),
            Self::Envoy => (Some("envoy_cluster_upstream_rq"), "envoy_response_code"),
            Self::IngressNginx | Self::Micrometer => (None, "status"),
            Self::Grpc => (Some("grpc_server_handled_total"), "grpc_code"),
        };
        let (refused, failed) = match self {
            Self::Grpc => (
                "ResourceExhausted|Unavailable",
                "Unknown|DeadlineExceeded|Internal|DataLoss",
            ),
            _ => ("429|503", "5.."),
        };
        Outcomes {
            counter: counter.map(Into::into),
            label: label.into(),
            refused: vec![refused.into()],
            failed: vec![failed.into()],
        }
    }

    fn narrow(self, selector: &mut Selector, workload: &Workload) {
        if self != Self::Istio {
            return selector.narrow_to_pods(workload);
        }
        let labels = [
            ("destination_workload_namespace", &workload.namespace),
            ("destination_workload", &workload.name),
        ];
        let labels = labels.map(|(label, value)| (label.into(), value.clone()));
        selector.labels.extend(labels);
    }
}

impl Source {
    /// `workload` is the tier that the histogram belongs to, if any.
    pub(crate) fn new(latency: &Latency, workload: Option<&Workload>) -> Result<Self, Problem> {
        let invalid = |message: String| Problem::new(Cause::InvalidQuery, message);
        let named = latency.histogram.as_deref();
        let metric = named
            .map(|name| name.strip_suffix("_bucket").unwrap_or(name))
            .or(latency.preset.map(|preset| preset.histogram_for(latency)))
            .ok_or_else(|| invalid("latency needs a histogram or a preset".into()))?;
        let mut selector = Selector {
            metric: metric.into(),
            labels: latency.labels.clone(),
            matchers: latency.matchers.clone(),
            pods: None,
        };
        if let Some(preset) = latency.preset {
            // A user's own choice of a value replaces the preset's; exclusions add up.
            let mut matchers = preset.matchers();
            matchers.retain(|matcher| match matcher.operator {
                MatchOperator::Equal => !selector.mentions(&matcher.label),
                _ => !selector.labels.contains_key(&matcher.label),
            });
            selector.matchers.extend(matchers);
            match (preset.route_label(), workload) {
                _ if !latency.labels.is_empty() => {}
                (None, Some(workload)) => preset.narrow(&mut selector, workload),
                _ if !latency.matchers.is_empty() => {}
                (route, _) => {
                    return Err(invalid(format!(
                        "preset {preset} would count every service; add labels, such as {}",
                        route.unwrap_or("a namespace and a service")
                    )));
                }
            }
        }
        let says_milliseconds = ["_milliseconds", "_ms", "_rq_time"]
            .iter()
            .any(|suffix| metric.ends_with(suffix));
        let seconds_per_unit = match latency.unit {
            Some(Unit::Milliseconds) => 1e-3,
            None if says_milliseconds => 1e-3,
            _ => 1.0,
        };
        let outcomes = latency.outcomes.clone();
        Ok(Self {
            selector,
            seconds_per_unit,
            outcomes: outcomes.or(latency.preset.map(Preset::outcomes)),
        })
    }
}

impl Outcomes {
    /// The conditions that select served, refused and failed requests. A class with no values has none.
    pub(crate) fn classes(&self) -> (Vec<Matcher>, Option<Vec<Matcher>>, Option<Vec<Matcher>>) {
        let test = |operator, values: &[String]| {
            (!values.is_empty()).then(|| Matcher::new(&self.label, operator, values.join("|")))
        };
        let not_refused = test(MatchOperator::NotMatches, &self.refused);
        let not_failed = test(MatchOperator::NotMatches, &self.failed);
        (
            not_refused.iter().cloned().chain(not_failed).collect(),
            test(MatchOperator::Matches, &self.refused).map(|refused| vec![refused]),
            test(MatchOperator::Matches, &self.failed)
                .map(|failed| not_refused.into_iter().chain([failed]).collect()),
        )
    }
}

impl Latency {
    /// What later tiers use when they have no histogram of their own.
    pub(crate) fn inherited(&self) -> Option<Self> {
        self.preset
            .filter(|preset| preset.route_label().is_none())?;
        // Labels and matchers were chosen for the first tier.
        Some(Self {
            labels: Default::default(),
            matchers: Vec::new(),
            ..self.clone()
        })
    }
}
