//! Encodings, units, outcomes and presets.

use strum::IntoEnumIterator;
use tailhold_metrics::{Cause, Latency, MatchOperator, Matcher, Outcomes, Preset, Unit};

use crate::{samples::*, server::Prometheus};

#[tokio::test]
async fn the_percentile_is_that_of_histogram_quantile() {
    let bounds = [0.005, 0.05, 0.1, 0.25, 0.3, 1.0, 2.5, f64::INFINITY];
    let pods = (1..=4).flat_map(|number| {
        let pod = Pod::of("web", number);
        let mean = 0.04 * f64::from(number * number);
        let shares = bounds.map(|bound| (bound.to_string(), 1.0 - (-bound / mean).exp()));
        let count = steady(7.0 * f64::from(number));
        [
            pod.buckets("latency_seconds", &shares, &count),
            pod.series("latency_seconds_count", &count),
            pod.series("latency_seconds_sum", |time| count(time) * mean),
        ]
    });
    let prometheus = Prometheus::with(pods).await;
    let metrics = read(&prometheus.reader(), &request(&["web"]))
        .await
        .unwrap();
    for quantile in [0.01, 0.5, 0.75, 0.9, 0.95, 0.99, 0.9999] {
        let rates = "sum by(le)(rate(latency_seconds_bucket[1m]))";
        let query = format!("histogram_quantile({quantile},{rates})");
        let ours = metrics.latency.percentile(quantile).unwrap();
        assert_near(ours.value, prometheus.evaluate(&query).await);
        assert_eq!(ours.is_clipped(), quantile > 0.99);
    }
}

#[tokio::test]
async fn every_encoding_of_the_same_requests_reads_the_same() {
    let decimal = Pod::of("decimal", 1);
    let with_points = BUCKETS.map(|(bound, share)| (format!("{bound:?}"), share));
    let prometheus = Prometheus::with([
        Pod::of("plain", 1).serving(40.0),
        // One pod writes le="1", and the other le="1.0".
        Pod::of("decimal", 2).serving(20.0),
        decimal.buckets("latency_seconds", &with_points, steady(20.0)),
        decimal.series("latency_seconds_count", steady(20.0)),
        decimal.series("latency_seconds_sum", steady(20.0 * MEAN_LATENCY)),
        Pod::of("named", 1).histogram("latency_ms", 1e3, steady(40.0)),
        Pod::of("told", 1).histogram("latency", 1e3, steady(40.0)),
        Pod::of("native", 1).serving_natively(10.0),
        Pod::of("native", 2).until(-9.0).serving_natively(30.0),
    ])
    .await;
    for (name, histogram, unit) in [
        ("plain", "latency_seconds_bucket", None),
        ("decimal", "latency_seconds", None),
        ("named", "latency_ms", None),
        ("told", "latency", Some(Unit::Milliseconds)),
        ("native", "latency_seconds", None),
    ] {
        let mut request = request(&[name]);
        request.latency.histogram = Some(histogram.into());
        request.latency.unit = unit;
        let metrics = read(&prometheus.reader(), &request).await.unwrap();
        let p95 = metrics.latency.percentile(0.95).unwrap();
        assert_eq!((p95.lower, p95.upper), (0.5, 1.0), "{name}");
        assert!(!metrics.partial, "{name}");
        assert_near(p95.value, 0.75);
        assert_near(load(&metrics), 40.0);
        assert_near(metrics.tiers[0].timing.unwrap().sum, 600.0 * MEAN_LATENCY);
    }
}

#[tokio::test]
async fn tiers_and_dependencies_are_counted_over_the_same_window() {
    let prometheus = Prometheus::with([
        Pod::of("web", 1).serving(10.0),
        Pod::of("app", 1).every(60.0).serving(20.0),
        Pod::of("db", 1).every(1.0).serving_natively(30.0),
        Pod::of("payments", 1).serving(2.0),
    ])
    .await;
    let mut request = request(&["web", "app", "db"]);
    request.dependencies = vec![latency("payments"), latency("gone")];
    let reading = prometheus.reader().read_at(&request, NOW).await;
    let metrics = reading.metrics.unwrap();
    for (tier, count) in metrics.tiers.iter().zip([150.0, 300.0, 450.0]) {
        assert_near(tier.timing.unwrap().count, count);
        assert_near(tier.timing.unwrap().sum, count * MEAN_LATENCY);
        assert_eq!(tier.scraped, Some(1));
    }
    assert_near(metrics.dependencies[0].unwrap().count, 30.0);
    assert_eq!(metrics.dependencies[1], None);
    assert!(reading.warnings[0].message.contains("gone"));
}

/// The names are spelled out again here, so that a slip in a preset shows.
fn exporter(
    preset: Preset,
) -> (
    &'static str,
    f64,
    &'static str,
    Vec<(&'static str, &'static str)>,
) {
    match preset {
        Preset::OpenTelemetry => (
            "http_server_request_duration_seconds",
            1.0,
            "http_response_status_code",
            vec![("http_route", "/healthz")],
        ),
        Preset::Istio => (
            "istio_request_duration_milliseconds",
            1e3,
            "response_code",
            vec![("reporter", "source")],
        ),
        Preset::Linkerd => (
            "response_latency_ms",
            1e3,
            "status_code",
            vec![
                ("direction", "outbound"),
                ("authz_name", "probe"),
                ("target_port", "4191"),
            ],
        ),
        Preset::Traefik => (
            "traefik_service_request_duration_seconds",
            1.0,
            "code",
            vec![("protocol", "websocket")],
        ),
        Preset::Envoy => (
            "envoy_cluster_upstream_rq_time",
            1e3,
            "envoy_response_code",
            vec![],
        ),
        Preset::IngressNginx => (
            "nginx_ingress_controller_request_duration_seconds",
            1.0,
            "status",
            vec![("status", "101")],
        ),
        Preset::Micrometer => (
            "http_server_requests_seconds",
            1.0,
            "status",
            vec![("uri", "/actuator/health")],
        ),
        Preset::Grpc => (
            "grpc_server_handling_seconds",
            1.0,
            "grpc_code",
            vec![
                ("grpc_type", "bidi_stream"),
                ("grpc_service", "grpc.health.v1.Health"),
            ],
        ),
    }
}

#[tokio::test]
async fn every_preset_counts_served_refused_and_failed_requests_and_nothing_else() {
    let prometheus = Prometheus::start("", &[]).await;
    for preset in Preset::iter() {
        let (metric, scale, outcome, left_out) = exporter(preset);
        let (counter, codes) = match preset {
            Preset::Grpc => (
                Some("grpc_server_handled_total"),
                ["OK", "Unavailable", "Internal"],
            ),
            Preset::Envoy => (Some("envoy_cluster_upstream_rq"), ["200", "503", "500"]),
            _ => (None, ["200", "503", "500"]),
        };
        let mut series = Vec::new();
        for name in ["web", "app"] {
            let pod = Pod::of(name, 1)
                .label("reporter", "destination")
                .label("destination_workload", name)
                .label("destination_workload_namespace", "shop")
                .label("direction", "inbound")
                .label("grpc_type", "unary");
            let pod = match preset.route_label() {
                Some(route) => pod.label("pod", "proxy-0").label(route, name),
                None => pod,
            };
            for (code, rate) in codes.into_iter().zip([60.0, 30.0, 10.0]) {
                let pod = pod.clone().label(outcome, code);
                series.push(match counter {
                    Some(counter) => pod.series(counter, steady(rate)),
                    None => pod.histogram(metric, scale, steady(rate)),
                });
            }
            series.extend(counter.map(|_| pod.histogram(metric, scale, steady(100.0))));
            for (label, value) in &left_out {
                let noise = pod.clone().label(label, value);
                series.push(noise.histogram(metric, scale, steady(5.0)));
            }
        }
        prometheus.write(series).await;

        let mut request = request(&["web", "app", "db"]);
        request
            .tiers
            .iter_mut()
            .for_each(|tier| tier.latency = None);
        request.latency = Latency {
            preset: Some(preset),
            labels: Vec::from_iter(preset.route_label().map(|l| (l.into(), "web".into())))
                .into_iter()
                .collect(),
            ..Latency::default()
        };
        let reading = prometheus.reader().read_at(&request, NOW).await;
        assert_eq!(reading.warnings, [], "{preset}");
        let metrics = reading.metrics.unwrap();
        assert!(!metrics.partial, "{preset}");
        assert_near(load(&metrics), 60.0);
        assert_near(metrics.refused, 30.0 * 15.0);
        assert_near(metrics.failed, 10.0 * 15.0);
        // Where the histogram has no outcome, the fastest 40 of each 100 are taken out.
        let p95 = if counter.is_some() { 0.85 } else { 0.75 };
        assert_near(metrics.latency.percentile(0.95).unwrap().value, p95);
        let own_pods = preset.route_label().is_none();
        assert_eq!(metrics.tiers[0].scraped, own_pods.then_some(1), "{preset}");
        assert_eq!(metrics.tiers[1].timing.is_some(), own_pods, "{preset}");
        assert_eq!(metrics.tiers[2], Default::default(), "{preset}");
    }
}

#[tokio::test]
async fn a_shared_proxy_with_no_labels_is_refused() {
    let mut request = request(&["web"]);
    request.latency = Latency {
        preset: Some(Preset::Traefik),
        ..Latency::default()
    };
    let prometheus = Prometheus::start("", &[]).await;
    let problem = read(&prometheus.reader(), &request).await.unwrap_err();
    assert_eq!(problem.cause, Cause::InvalidQuery);
    assert!(problem.message.contains("add labels, such as service"));
}

#[tokio::test]
async fn refusals_alone_are_not_idleness_and_an_error_counter_leaves_the_histogram_whole() {
    let prometheus = Prometheus::with([
        Pod::of("full", 1).label("code", "429").serving(10.0),
        Pod::of("web", 1).serving(10.0),
        Pod::of("web", 1)
            .label("code", "429")
            .series("errors_total", steady(4.0)),
    ])
    .await;
    for (name, counter, served, refused) in [
        ("full", None, 0.0, 150.0),
        ("web", Some("errors_total".into()), 10.0, 60.0),
    ] {
        let mut request = request(&[name]);
        request.latency.outcomes = Some(Outcomes {
            counter,
            label: "code".into(),
            refused: vec!["429".into(), "503".into()],
            failed: Vec::new(),
        });
        let metrics = read(&prometheus.reader(), &request).await.unwrap();
        assert_near(load(&metrics), served);
        assert_near(metrics.refused, refused);
    }
}

#[tokio::test]
async fn matchers_leave_streams_out() {
    let route = |route, rate| Pod::of("web", 1).label("route", route).serving(rate);
    let prometheus = Prometheus::with([route("/cart", 92.0), route("/stream/1", 8.0)]).await;
    for (operator, value, expected) in [
        (MatchOperator::NotMatches, "/stream/.*", 92.0),
        (MatchOperator::NotEqual, "/stream/1", 92.0),
        (MatchOperator::Matches, r"/stream/\d", 8.0),
    ] {
        let mut request = request(&["web"]);
        request.latency.matchers = vec![Matcher {
            label: "route".into(),
            operator,
            value: value.into(),
        }];
        let metrics = read(&prometheus.reader(), &request).await.unwrap();
        assert_near(load(&metrics), expected);
    }
}

#[tokio::test]
async fn a_dropped_top_bucket_does_not_hide_the_slowest_requests() {
    let pod = Pod::of("web", 1);
    let prometheus = Prometheus::with([
        pod.buckets("latency_seconds", &[("0.25".into(), 0.5)], steady(10.0)),
        pod.series("latency_seconds_count", steady(10.0)),
        pod.series("latency_seconds_sum", steady(3.0)),
    ])
    .await;
    let metrics = read(&prometheus.reader(), &request(&["web"]))
        .await
        .unwrap();
    assert!(metrics.latency.percentile(0.95).unwrap().is_clipped());
}
