//! The Apache pods' manifests.

use serde_json::{Value, json};

use super::Site;
use crate::{config_map, workload};

/// The operator's program, the command line and nft.
pub(super) const TOOLBOX: &str = "localhost/tailhold-toolbox:dev";

pub(super) fn objects(site: &Site) -> [Value; 3] {
    let arguments = vec![
        "work".into(),
        format!("--service-time={}us", site.service_time.as_micros()),
        format!("--startup={}ms", site.startup.as_millis()),
    ];
    let [service, mut deployment] = workload("apache", arguments);
    deployment["spec"]["replicas"] = site.replicas.into();
    let pod = &mut deployment["spec"]["template"]["spec"];
    let mut work = pod["containers"][0].take();
    work["ports"] = json!([{"name": "metrics", "containerPort": 8081}]);
    let probe = work["startupProbe"].clone();
    work["startupProbe"]["tcpSocket"]["port"] = 8081.into();
    // Traefik takes up to 2 s to drop a pod that is leaving.
    let lifecycle = json!({"preStop": {"sleep": {"seconds": 4}}});
    work["lifecycle"] = lifecycle.clone();
    let run = json!({"name": "run", "mountPath": "/run/tailhold"});
    let httpd = json!({
        "name": "httpd", "image": "localhost/apache:dev", "imagePullPolicy": "Never",
        "args": ["-DFOREGROUND", "-f", "/etc/apache2/httpd.conf"],
        "env": [{"name": "MPM", "value": site.mpm}, {"name": "LD_LIBRARY_PATH", "value": "/usr/local/bin"}],
        "ports": [{"name": "http", "containerPort": 8080}],
        "startupProbe": probe, "lifecycle": lifecycle,
        "volumeMounts": [run, {"name": "conf", "mountPath": "/etc/apache2"}, {"name": "tmp", "mountPath": "/tmp"}],
    });
    pod["containers"] = json!([httpd, work]);
    pod["terminationGracePeriodSeconds"] = 7.into();
    let turn = json!({"path": "reload", "fieldRef": {"fieldPath": "metadata.annotations['tailhold.io/reload']"}});
    let settings = json!([{"configMap": {"name": "tuning", "optional": true}}, {"downwardAPI": {"items": [turn]}}]);
    pod["volumes"] = json!([
        {"name": "run", "emptyDir": {}},
        {"name": "tmp", "emptyDir": {}},
        {"name": "conf", "configMap": {"name": "httpd"}},
        {"name": "settings", "projected": {"sources": settings}},
    ]);
    if let Some(flags) = &site.agent {
        let mut agent = json!({
            "name": "agent", "image": "localhost/tailhold-operator:dev", "imagePullPolicy": "Never", "restartPolicy": "Always",
            "command": ["tailhold-operator", "agent"], "args": flags,
            "ports": [{"name": "tailhold", "containerPort": 9465}],
            "startupProbe": {"tcpSocket": {"port": "tailhold"}, "periodSeconds": 1, "failureThreshold": 60},
            "volumeMounts": [run, {"name": "settings", "mountPath": "/etc/tailhold"}],
        });
        if flags.iter().any(|flag| flag.starts_with("--firewall-port")) {
            // Added capabilities take effect only for root.
            agent["securityContext"] = json!({"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": ["NET_ADMIN", "KILL"]}});
            agent["image"] = TOOLBOX.into();
        }
        let arguments = pod["containers"][0]["args"].as_array_mut();
        arguments.into_iter().for_each(|all| {
            all.extend(["-c", "Include /run/tailhold/tuning.conf"].map(Value::from))
        });
        pod["initContainers"] = json!([agent]);
        pod["shareProcessNamespace"] = true.into();
    }
    [
        config_map("httpd", json!({"httpd.conf": include_str!("httpd.conf")})),
        service,
        deployment,
    ]
}
