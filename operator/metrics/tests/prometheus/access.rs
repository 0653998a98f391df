//! Endpoints, credentials and transport security.

use std::{path::Path, process::Command};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use tailhold_metrics::{BasicAuth, Cause, EndpointConfig, Reader, Tls};
use tempfile::TempDir;

use crate::{
    samples::*,
    server::{Prometheus, endpoint, forward, serve},
};

/// bcrypt of `secret`, at the lowest cost.
const PASSWORD_HASH: &str = "$2b$04$tailholdtailholdtailhu0UdYCuSB3CIZrtbE4GmntOElfnjJ5/e";

/// With no series stored, `NoSeries` shows that a query was let in.
async fn cause(reader: &Reader) -> Cause {
    read(reader, &request(&["web"])).await.unwrap_err().cause
}

fn issue(folder: &Path, name: &str, authority: Option<&str>) {
    let mut arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
         -subj /CN={name} -keyout {name}.key -out {name}.crt"
    );
    if let Some(authority) = authority {
        arguments += &format!(
            " -CA {authority}.crt -CAkey {authority}.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        );
    }
    let mut openssl = Command::new("openssl");
    let output = openssl
        .current_dir(folder)
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn mutual_tls_a_password_and_a_path_prefix_work_and_rotate_without_a_restart() {
    let folder = TempDir::new().unwrap();
    let file = |name: &str| folder.path().join(name);
    issue(folder.path(), "ca", None);
    issue(folder.path(), "trusted", None);
    issue(folder.path(), "server", Some("ca"));
    issue(folder.path(), "client", Some("trusted"));
    let web = format!(
        "tls_server_config: {{cert_file: server.crt, key_file: server.key, \
         client_ca_file: ca.crt, client_auth_type: RequireAndVerifyClientCert}}\n\
         basic_auth_users: {{tailhold: '{PASSWORD_HASH}'}}"
    );
    std::fs::write(file("web.yml"), web).unwrap();
    let flags = [
        format!("--web.config.file={}", file("web.yml").display()),
        "--web.route-prefix=/prometheus".into(),
    ];
    let prometheus = Prometheus::start("", &flags).await;
    let reader = Reader::new(vec![EndpointConfig {
        basic_auth: Some(BasicAuth {
            username: "tailhold".into(),
            password_file: file("password"),
        }),
        tls: Tls {
            ca_file: Some(file("trusted.crt")),
            cert_file: Some(file("client.crt")),
            key_file: Some(file("client.key")),
        },
        ..endpoint(&format!("https://{}/prometheus/", prometheus.address))
    }])
    .unwrap();

    let unreadable = read(&reader, &request(&["web"])).await.unwrap_err();
    assert!(unreadable.message.contains("cannot read"), "{unreadable}");
    std::fs::write(file("password"), "outdated").unwrap();
    let untrusted = read(&reader, &request(&["web"])).await.unwrap_err();
    assert!(untrusted.message.contains("UnknownIssuer"), "{untrusted}");
    std::fs::copy(file("ca.crt"), file("trusted.crt")).unwrap();
    assert_eq!(cause(&reader).await, Cause::PrometheusUnreachable);
    issue(folder.path(), "client", Some("ca"));
    assert_eq!(cause(&reader).await, Cause::Unauthorized);
    std::fs::write(file("password"), "\u{feff}secret\r\n").unwrap();
    assert_eq!(cause(&reader).await, Cause::NoSeries);
}

#[tokio::test]
async fn a_token_rotates_and_a_refusal_is_named_without_it() {
    let prometheus = Prometheus::with([Pod::of("web", 1).serving(10.0)]).await;
    let url = prometheus.url();
    let gateway = post(async move |headers: HeaderMap, form: String| {
        if headers["authorization"] == "Bearer second" && headers["x-scope-orgid"] == "shop" {
            Ok(forward(&url, form).await)
        } else {
            Err((StatusCode::UNAUTHORIZED, format!("{headers:?}")))
        }
    });
    let address = serve(Router::new().route("/api/v1/query", gateway)).await;
    let token = tempfile::NamedTempFile::new().unwrap();
    let reader = Reader::new(vec![EndpointConfig {
        bearer_token_file: Some(token.path().into()),
        headers: [("X-Scope-OrgID".into(), "shop".into())].into(),
        ..endpoint(&format!("http://{address}"))
    }])
    .unwrap();

    std::fs::write(&token, "first\n").unwrap();
    let refused = read(&reader, &request(&["web"])).await.unwrap_err();
    assert!(refused.message.contains("401 Unauthorized") && !refused.message.contains("first"));
    std::fs::write(&token, "second\n").unwrap();
    assert_near(
        load(&read(&reader, &request(&["web"])).await.unwrap()),
        10.0,
    );
}

#[tokio::test]
async fn a_request_chooses_its_endpoint_by_name() {
    let prometheus = Prometheus::with([Pod::of("web", 1).serving(10.0)]).await;
    let misrouted = EndpointConfig {
        name: "other".into(),
        ..endpoint(&format!("{}/graph", prometheus.url()))
    };
    let reader = Reader::new(vec![prometheus.endpoint(), misrouted]).unwrap();
    let mut request = request(&["web"]);
    read(&reader, &request).await.unwrap();
    for (name, advice) in [
        ("other", "check its url"),
        ("mian", "there are: main, other"),
    ] {
        request.endpoint = Some(name.into());
        let problem = read(&reader, &request).await.unwrap_err();
        assert!(problem.message.contains(advice), "{problem}");
    }
}

#[test]
fn a_configuration_that_cannot_work_is_refused_by_name() {
    let tls = |tls| EndpointConfig {
        tls,
        ..endpoint("http://localhost")
    };
    let file = || Some("file".into());
    for (configs, cause) in [
        (vec![endpoint("prometheus:9090")], "url must be"),
        (vec![endpoint("http://me:secret@localhost")], "in basicAuth"),
        (vec![endpoint("http://localhost"); 2], "two endpoints"),
        (
            vec![tls(Tls {
                key_file: file(),
                ..Tls::default()
            })],
            "go together",
        ),
        (
            vec![tls(Tls {
                ca_file: file(),
                ..Tls::default()
            })],
            "https://",
        ),
    ] {
        let message = Reader::new(configs).err().unwrap().to_string();
        assert!(
            message.contains("\"main\"") && message.contains(cause),
            "{message}"
        );
        assert!(!message.contains("secret"));
    }
}

#[test]
fn the_manuals_endpoints_are_accepted() {
    let manual = include_str!("../../../../docs/prometheus.md");
    let mut blocks = manual
        .split("```yaml\n")
        .map(|rest| rest.split("```").next().unwrap());
    let values = blocks
        .find(|block| block.starts_with("prometheus:"))
        .unwrap();
    let mut values: serde_json::Value = serde_saphyr::from_str(values).unwrap();
    let endpoints: Vec<_> =
        serde_json::from_value(values["prometheus"]["endpoints"].take()).unwrap();
    assert_eq!(endpoints.len(), 2);
    Reader::new(endpoints).unwrap();
}
