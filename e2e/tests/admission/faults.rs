//! What belongs to others is not written, and what is missing changes nothing.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tailhold_e2e::{Namespace, Site, config_map, define_loosely, wait_for};

use super::{await_reason, await_workers, get, patch, stage};

const MIDDLEWARE: &str = "middleware/limit";
const OPT_IN: &str = "tailhold.io/admission-policy";

fn network_policy(name: &str, ingress: Value) -> String {
    let spec = json!({"podSelector": {}, "ingress": ingress});
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}, "spec": spec}).to_string()
}

async fn await_spec(namespace: &Namespace, object: &str, spec: &Value) -> Result<()> {
    wait_for(
        "the numbers to be put back",
        Duration::from_secs(90),
        async || {
            let found = get(namespace, object).await?;
            ensure!(
                found["spec"] == *spec && found["metadata"]["labels"].is_null(),
                "{found}"
            );
            Ok(Some(()))
        },
    )
    .await
}

/// Situations 35, 34 and 30, in one namespace as each start of Traefik takes seconds of CPU.
#[tokio::test]
async fn a_policy_writes_only_what_is_its_own_keeps_good_settings_and_gives_limiters_back()
-> Result<()> {
    let (namespace, _load) = stage("admission-faults", &Site::default()).await?;
    let original = get(&namespace, MIDDLEWARE).await?["spec"].take();
    let mut policy = Site::policy(&namespace);
    policy["spec"]["interval"] = "2s".into();
    policy["spec"]["networkPolicy"] = json!({
        "allowFrom": [{"podSelector": {"matchLabels": {"app": "web"}}}],
        "metricsFrom": [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}],
    });
    leaves_what_is_not_its_own(&namespace, policy).await?;
    names_ways_around_the_limiter(&namespace).await?;
    keeps_the_last_good_settings(&namespace).await?;
    moves_to_envoy_gateway(&namespace, &original).await
}

async fn leaves_what_is_not_its_own(namespace: &Namespace, mut policy: Value) -> Result<()> {
    policy["spec"]["mode"] = "Recommend".into();
    namespace.apply(&policy.to_string()).await?;
    await_reason(namespace, "Recommending").await?;
    Site::await_status(namespace, "advice", |status| {
        status.desired.rate_limit.is_some()
    })
    .await?;
    assert!(get(namespace, "configmap/tuning").await.is_err());
    assert_eq!(
        get(namespace, MIDDLEWARE).await?["metadata"]["generation"],
        1
    );

    namespace
        .apply(&config_map("tuning", json!({"maxRequestWorkers": "12\nListen 1"})).to_string())
        .await?;
    namespace.apply(&network_policy("web", json!([{}]))).await?;
    namespace
        .kubectl(&["annotate", MIDDLEWARE, &format!("{OPT_IN}-")])
        .await?;
    let theirs = async || {
        let versions = "--output=jsonpath={.items[*].metadata.resourceVersion}";
        namespace
            .kubectl(&[
                "get",
                "configmap/tuning",
                "networkpolicy/web",
                MIDDLEWARE,
                versions,
            ])
            .await
    };
    let before = theirs().await?;
    patch(namespace, "ap/web", json!({"spec": {"mode": "Enforce"}})).await?;
    await_reason(namespace, "LimiterNotOptedIn").await?;
    assert_eq!(theirs().await?, before);
    // Text in the ConfigMap does not reach httpd.
    namespace
        .kubectl(&["delete", "pods", "--selector=app=apache"])
        .await?;
    await_workers(namespace, 150).await?;

    namespace
        .kubectl(&["annotate", MIDDLEWARE, &format!("{OPT_IN}=web")])
        .await?;
    assert!(
        await_reason(namespace, "NotOwned")
            .await?
            .contains("NetworkPolicy web")
    );
    namespace
        .kubectl(&["delete", "networkpolicy/web", "configmap/tuning"])
        .await?;
    Site::await_enforced(namespace).await.map(drop)
}

async fn names_ways_around_the_limiter(namespace: &Namespace) -> Result<()> {
    let ingress = get(namespace, "networkpolicy/web").await?["spec"]["ingress"].take();
    assert_eq!(
        ingress[0],
        json!({"from": [{"podSelector": {"matchLabels": {"app": "web"}}}]})
    );
    assert_eq!(
        ingress[1]["ports"],
        json!([{"port": 8081, "protocol": "TCP"}])
    );
    assert_eq!(
        ingress[2],
        json!({"ports": [{"port": 9465, "protocol": "TCP"}]})
    );
    await_reason(namespace, "NotBypassed").await?;
    namespace
        .apply(&network_policy(
            "harmless",
            json!([{"ports": [{"port": 8081}]}]),
        ))
        .await?;
    namespace
        .apply(&network_policy(
            "open",
            json!([{"ports": [{"port": "http"}]}]),
        ))
        .await?;
    assert_eq!(
        await_reason(namespace, "OtherNetworkPolicy").await?,
        "NetworkPolicy open lets others reach httpd"
    );
    Ok(())
}

async fn keeps_the_last_good_settings(namespace: &Namespace) -> Result<()> {
    let mut traffic = Site::policy(namespace)["spec"]["traffic"].take();
    traffic["labels"]["entrypoint"] = "gone".into();
    patch(namespace, "ap/web", json!({"spec": {"traffic": traffic}})).await?;
    await_reason(namespace, "MetricsMissing").await?;
    let settings = async || {
        anyhow::Ok((
            get(namespace, MIDDLEWARE).await?["spec"].take(),
            get(namespace, "configmap/tuning").await?["data"].take(),
        ))
    };
    let good = settings().await?;
    assert!(
        good.0["rateLimit"]["average"].as_u64() >= Some(100),
        "{good:?}"
    );

    patch(
        namespace,
        "configmap/model",
        json!({"data": {"model.json": "{\"version\":"}}),
    )
    .await?;
    await_reason(namespace, "ModelInvalid").await?;
    // A new operator has no model in its memory either.
    namespace
        .kubectl(&[
            "scale",
            "deployment",
            "--selector=app.kubernetes.io/name=tailhold",
            "--replicas=0",
        ])
        .await?;
    namespace
        .kubectl(&[
            "wait",
            "--for=delete",
            "--timeout=1m",
            "pods",
            "--selector=app.kubernetes.io/name=tailhold",
        ])
        .await?;
    namespace.kubectl(&["delete", "configmap/model"]).await?;
    namespace
        .kubectl(&[
            "scale",
            "deployment",
            "--selector=app.kubernetes.io/name=tailhold",
            "--replicas=1",
        ])
        .await?;
    await_reason(namespace, "ModelMissing").await?;
    assert_eq!(settings().await?, good);
    Ok(())
}

/// No Envoy runs here, so this shows only which field is written.
async fn moves_to_envoy_gateway(namespace: &Namespace, middleware: &Value) -> Result<()> {
    const OBJECT: &str = "backendtrafficpolicy/limit";
    define_loosely(
        namespace.cluster(),
        "gateway.envoyproxy.io",
        &[("BackendTrafficPolicy", "backendtrafficpolicies")],
    )
    .await?;
    let example = tailhold_e2e::repository().join("examples/admission/envoy-gateway.yaml");
    namespace.apply(&std::fs::read_to_string(example)?).await?;
    let original = get(namespace, OBJECT).await?["spec"].take();

    let limit =
        json!({"traefik": null, "proxies": 2, "envoyGateway": {"backendTrafficPolicy": "limit"}});
    patch(namespace, "ap/web", json!({"spec": {"rateLimit": limit}})).await?;
    let status = Site::await_status(namespace, "the limit", |status| {
        status.applied.rate_limit.is_some()
    })
    .await?;
    let mut expected = original.clone();
    let each = status.desired.rate_limit.context("no limit")? / 2.0;
    let written = get(namespace, OBJECT).await?["spec"].take();
    let requests = &written["rateLimit"]["local"]["rules"][1]["limit"]["requests"];
    assert!(
        requests
            .as_f64()
            .is_some_and(|requests| (requests - each).abs() <= 0.55),
        "{requests} for {each}"
    );
    expected["rateLimit"]["local"]["rules"][1]["limit"]["requests"] = requests.clone();
    assert_eq!(written, expected);
    await_spec(namespace, MIDDLEWARE, middleware).await?;

    namespace.kubectl(&["delete", "ap/web"]).await?;
    await_spec(namespace, OBJECT, &original).await
}

#[tokio::test]
async fn the_api_server_takes_the_example_and_refuses_what_validate_refuses() -> Result<()> {
    let namespace = Namespace::create("admission-schema").await?;
    let example = tailhold_e2e::repository().join("examples/admission/policy.yaml");
    let example: Value = serde_saphyr::from_str(&std::fs::read_to_string(example)?)?;
    assert_eq!(tailhold_api::validate_policy(&example).err(), None);
    namespace.apply(&example.to_string()).await?;
    namespace
        .kubectl(&[
            "apply",
            "--dry-run=server",
            "--filename=examples/admission/apache.yaml",
        ])
        .await?;
    for (pointer, value, message) in [
        (
            "/spec/objective/percentile",
            json!(90),
            "must be 50, 95 or 99",
        ),
        (
            "/spec/objective/maxBlocking",
            json!("101%"),
            "must be at most 100%",
        ),
        (
            "/spec/apache/maxRequestWorkers",
            json!({"min": 9, "max": 8}),
            "max must be at least min",
        ),
        ("/spec/rateLimit", json!({"min": 5}), "set one of"),
        (
            "/spec/rateLimit",
            json!({"podFirewall": {}, "traefik": {"middleware": "a"}}),
            "set one of",
        ),
        ("/spec/rateLimit/min", json!(0), ""),
        ("/spec/networkPolicy/allowFrom", json!([]), ""),
    ] {
        let mut policy = example.clone();
        *policy.pointer_mut(pointer).context(pointer)? = value;
        let field = pointer[1..].replace('/', ".");
        let offline = tailhold_api::validate_policy(&policy)
            .err()
            .context(pointer)?[0]
            .to_string();
        let live = namespace
            .apply(&policy.to_string())
            .await
            .err()
            .context(pointer)?
            .to_string();
        for refusal in [offline, live] {
            assert!(
                refusal.contains(&field) && refusal.contains(message),
                "{refusal}"
            );
        }
    }
    Ok(())
}
