//! An endpoint's secrets, and the HTTP client that presents them.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Certificate, ClientBuilder, Identity,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};

use crate::EndpointConfig;

/// What an endpoint's files hold at one moment.
#[derive(PartialEq, Eq)]
pub(crate) struct Credentials {
    authorization: Option<String>,
    authorities: Option<String>,
    identity: Option<String>,
}

impl Credentials {
    pub(crate) fn read(config: &EndpointConfig) -> Result<Self, String> {
        let optional = |path: &Option<PathBuf>| path.as_deref().map(read).transpose();
        let mut authorization =
            optional(&config.bearer_token_file)?.map(|token| format!("Bearer {token}"));
        if let Some(basic) = &config.basic_auth {
            let pair = format!("{}:{}", basic.username, read(&basic.password_file)?);
            authorization = Some(format!("Basic {}", BASE64_STANDARD.encode(pair)));
        }
        let identity = optional(&config.tls.cert_file)?.zip(optional(&config.tls.key_file)?);
        Ok(Self {
            authorization,
            authorities: optional(&config.tls.ca_file)?,
            identity: identity.map(|(certificate, key)| format!("{certificate}\n{key}")),
        })
    }

    pub(crate) fn present(&self, mut client: ClientBuilder) -> Result<ClientBuilder, String> {
        if let Some(authorization) = &self.authorization {
            let mut value = HeaderValue::from_str(authorization)
                .map_err(|_| "bearerTokenFile must hold one line of ASCII")?;
            value.set_sensitive(true);
            client = client.default_headers(HeaderMap::from_iter([(AUTHORIZATION, value)]));
        }
        if let Some(pem) = &self.authorities {
            let authorities = Certificate::from_pem_bundle(pem.as_bytes())
                .ok()
                .filter(|authorities| !authorities.is_empty())
                .ok_or("tls.caFile holds no PEM certificate")?;
            client = client.tls_certs_only(authorities);
        }
        if let Some(pem) = &self.identity {
            let identity = Identity::from_pem(pem.as_bytes())
                .map_err(|_| "tls.certFile and tls.keyFile must hold a PEM certificate and key")?;
            client = client.identity(identity);
        }
        Ok(client)
    }
}

/// Editors and `echo` add a byte order mark or a line end, which is no part of the secret.
fn read(path: &Path) -> Result<String, String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(text.trim_matches(['\u{feff}', '\r', '\n']).into())
}
