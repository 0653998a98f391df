//! HTTP calls to one Prometheus, bounded in time, size and number.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use prometheus_http_query::Client;
use reqwest::{Response, StatusCode, Url, header::HeaderMap, redirect::Policy};
use serde::de::DeserializeOwned;

use crate::{
    Cause, EndpointConfig, Problem,
    archive::Stretch,
    credentials::Credentials,
    reply::{Course, Envelope, Results, Row},
};

/// Thanos and VictoriaMetrics are told to fail rather than answer in part, and the latter not to
/// hold back its last 30 s. Other stores ignore these.
const STORE_PARAMETERS: [(&str, &str); 3] = [
    ("partial_response", "false"),
    ("deny_partial_response", "1"),
    ("latency_offset", "1ms"),
];
/// Leaves room for the rest of a message in a condition or an event.
const LONGEST_QUOTE: usize = 300;

/// An endpoint's configuration cannot work.
#[derive(Debug, thiserror::Error)]
#[error("Prometheus endpoint {name:?}: {cause}")]
pub struct ConfigError {
    pub(crate) name: String,
    pub(crate) cause: String,
}

pub(crate) struct Endpoint {
    pub(crate) config: EndpointConfig,
    url: Url,
    headers: HeaderMap,
    /// Rebuilt when a secret rotates.
    client: Mutex<Option<(Credentials, Client)>>,
}

/// The data of a successful call.
pub(crate) struct Reply<T> {
    pub(crate) data: T,
    pub(crate) partial: bool,
}

impl Endpoint {
    pub(crate) fn new(config: EndpointConfig) -> Result<Self, ConfigError> {
        let error = |cause: &str| ConfigError {
            name: config.name.clone(),
            cause: cause.into(),
        };
        let mut url = Url::parse(config.url.trim_end_matches('/'))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| error("url must be an http:// or https:// address"))?;
        let tls = &config.tls;
        let faults = [
            (
                !url.username().is_empty() || url.password().is_some(),
                "put credentials in basicAuth, not in url",
            ),
            (
                config.bearer_token_file.is_some() && config.basic_auth.is_some(),
                "set bearerTokenFile or basicAuth, not both",
            ),
            (
                tls.cert_file.is_some() != tls.key_file.is_some(),
                "tls.certFile and tls.keyFile go together",
            ),
            (
                url.scheme() == "http" && *tls != Default::default(),
                "tls is set, so url must start with https://",
            ),
            (config.timeout.is_zero(), "timeout must be above zero"),
        ];
        if let Some((_, cause)) = faults.iter().find(|(found, _)| *found) {
            return Err(error(cause));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &config.headers {
            let invalid = || error(&format!("header {name:?} has an invalid name or value"));
            let name: reqwest::header::HeaderName = name.parse().map_err(|_| invalid())?;
            headers.insert(name, value.parse().map_err(|_| invalid())?);
        }
        if let Some(tunnel) = config.tunnel {
            url.set_port(Some(tunnel.port()))
                .map_err(|()| error("url has no host"))?;
        }
        Ok(Self {
            config,
            url,
            headers,
            client: Mutex::default(),
        })
    }

    /// Evaluates `query` at `at`, the time since the Unix epoch.
    pub(crate) async fn instant(
        &self,
        query: &str,
        at: Duration,
    ) -> Result<Reply<Results<Row>>, Problem> {
        let mut call = self
            .client()?
            .query(query)
            .query("time", format!("{:.3}", at.as_secs_f64()))
            .timeout(self.config.timeout.as_millis() as i64);
        for (name, value) in STORE_PARAMETERS {
            call = call.query(name, value);
        }
        self.receive(call.post_raw()).await
    }

    pub(crate) async fn range(
        &self,
        query: &str,
        stretch: Stretch,
    ) -> Result<Reply<Results<Course>>, Problem> {
        let (start, end) = (stretch.start, stretch.moment(stretch.steps - 1));
        let mut call = self
            .client()?
            .query_range(query, start as i64, end as i64, stretch.step as f64)
            .timeout(self.config.timeout.as_millis() as i64);
        for (name, value) in STORE_PARAMETERS {
            call = call.query(name, value);
        }
        self.receive(call.post_raw()).await
    }

    pub(crate) fn problem(&self, cause: Cause, what: impl std::fmt::Display) -> Problem {
        let name = &self.config.name;
        Problem::new(cause, format!("Prometheus endpoint {name:?} {what}"))
    }

    pub(crate) fn timed_out(&self) -> Problem {
        let timeout = self.config.timeout;
        self.problem(
            Cause::QueryTimeout,
            format!("gave no answer in {timeout:?}; check its load, or raise its timeout"),
        )
    }

    fn client(&self) -> Result<Client, Problem> {
        let unusable = |why| self.problem(Cause::Unauthorized, format!("cannot be used: {why}"));
        let credentials = Credentials::read(&self.config).map_err(unusable)?;
        let mut cached = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = cached.as_ref().filter(|(known, _)| *known == credentials) {
            return Ok(client.clone());
        }
        // A redirect would carry the headers to a host that nobody configured.
        let mut builder = reqwest::Client::builder()
            .redirect(Policy::none())
            .user_agent(concat!("tailhold/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers.clone());
        if self.url.scheme() == "http" {
            // Otherwise the client needs the system's authorities, which a bare image lacks.
            builder = builder.tls_certs_only([]);
        }
        if let (Some(tunnel), Some(host)) = (self.config.tunnel, self.url.host_str()) {
            builder = builder.no_proxy().resolve(host, tunnel);
        }
        let http = credentials.present(builder).map_err(unusable)?.build();
        let http = http.map_err(|error| unusable(root_cause(&error)))?;
        let client =
            Client::from(http, self.url.as_str()).map_err(|error| unusable(root_cause(&error)))?;
        *cached = Some((credentials, client.clone()));
        Ok(client)
    }

    async fn receive<T: DeserializeOwned>(
        &self,
        call: impl Future<Output = Result<Response, prometheus_http_query::Error>>,
    ) -> Result<Reply<T>, Problem> {
        let exchange = async {
            let mut response = call.await.map_err(|error| self.unreachable(&error))?;
            let (mut body, limit) = (Vec::new(), self.config.max_reply_bytes);
            while let Some(chunk) = response.chunk().await.map_err(|e| self.unreachable(&e))? {
                if body.len() + chunk.len() > limit {
                    return Err(self.problem(
                        Cause::ReplyTooLarge,
                        format!(
                            "sent over {limit} bytes; narrow the labels, or raise maxReplyBytes"
                        ),
                    ));
                }
                body.extend_from_slice(&chunk);
            }
            self.interpret(response.status(), &body)
        };
        let bounded = tokio::time::timeout(self.config.timeout, exchange);
        bounded.await.map_err(|_| self.timed_out())?
    }

    fn interpret<T: DeserializeOwned>(
        &self,
        status: StatusCode,
        body: &[u8],
    ) -> Result<Reply<T>, Problem> {
        // The body of a refusal is not quoted, as a proxy may repeat the credentials in it.
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let what = format!("answered {status}; check its credentials and tenant header");
            return Err(self.problem(Cause::Unauthorized, what));
        }
        let foreign = || {
            let what = format!("answered {status} without query results; check its url and health");
            self.problem(Cause::PrometheusUnreachable, what)
        };
        let envelope: Envelope<T> = serde_json::from_slice(body).map_err(|_| foreign())?;
        let partial = envelope.is_partial();
        match (envelope.error, envelope.data) {
            (None, Some(data)) if status.is_success() => Ok(Reply { data, partial }),
            (Some(_), _) if envelope.error_type.as_deref() == Some("timeout") => {
                Err(self.timed_out())
            }
            (Some(error), _) => {
                let cause = match status {
                    StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
                        Cause::InvalidQuery
                    }
                    _ => Cause::PrometheusUnreachable,
                };
                // A position in a batched query means nothing to the reader, and keeps changing.
                let error = error.rsplit("parse error: ").next().unwrap_or(&error);
                Err(self.problem(cause, format!("answered {status}: {error:.LONGEST_QUOTE$}")))
            }
            _ => Err(foreign()),
        }
    }

    fn unreachable(&self, error: &dyn std::error::Error) -> Problem {
        let address = self.config.url.split('?').next().unwrap_or_default();
        self.problem(
            Cause::PrometheusUnreachable,
            format!("cannot be reached at {address}: {}", root_cause(error)),
        )
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
