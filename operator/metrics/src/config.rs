//! Where a Prometheus is, and how to be let in.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, time::Duration};

use serde::Deserialize;

/// One Prometheus, or a store with its query API. Secrets are files, so that they can rotate.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EndpointConfig {
    /// What resources call it.
    pub name: String,
    /// Its address, with any path prefix and without `/api/v1`.
    pub url: String,
    /// Labels that every query must match, such as the cluster's name in a shared store.
    #[serde(default)]
    pub match_labels: BTreeMap<String, String>,
    /// Headers of every query, such as a tenant's.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// A file that holds a bearer token.
    pub bearer_token_file: Option<PathBuf>,
    /// A user name and password.
    pub basic_auth: Option<BasicAuth>,
    /// A private authority, and a client certificate.
    #[serde(default)]
    pub tls: Tls,
    /// The deadline of a query, waiting for its turn included.
    #[serde(default = "default_timeout", with = "humantime_serde")]
    pub timeout: Duration,
    /// The largest answer that is read.
    #[serde(default = "default_max_reply_bytes")]
    pub max_reply_bytes: usize,
    /// Connect here in place of the URL's host and port, as through a port-forward.
    #[serde(skip)]
    pub tunnel: Option<SocketAddr>,
}

impl EndpointConfig {
    /// An endpoint that needs no credentials.
    pub fn new(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            url: url.into(),
            match_labels: BTreeMap::new(),
            headers: BTreeMap::new(),
            bearer_token_file: None,
            basic_auth: None,
            tls: Tls::default(),
            timeout: default_timeout(),
            max_reply_bytes: default_max_reply_bytes(),
            tunnel: None,
        }
    }
}

fn default_timeout() -> Duration {
    Duration::from_secs(5)
}

fn default_max_reply_bytes() -> usize {
    8 << 20
}

/// A user name and password.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BasicAuth {
    /// The user's name.
    pub username: String,
    /// A file that holds the password.
    pub password_file: PathBuf,
}

/// Files in PEM form.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tls {
    /// The authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The client's certificate.
    pub cert_file: Option<PathBuf>,
    /// The key of that certificate.
    pub key_file: Option<PathBuf>,
}
