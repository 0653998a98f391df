//! Data that is wrong, missing or foreign.

use axum::{Router, routing::post};
use serde_json::{Value, json};
use tailhold_metrics::{Cause, Reader};

use crate::{
    samples::*,
    server::{Prometheus, endpoint, forward, serve},
};

#[tokio::test]
async fn nan_an_infinity_or_a_negative_value_is_never_a_number() {
    let prometheus = Prometheus::with([Pod::of("web", 1).serving(10.0)]).await;
    for (name, bad) in [
        ("nan", f64::NAN),
        ("inf", f64::INFINITY),
        ("negative", -1e9),
    ] {
        let count = |time| if time > -2.0 { bad } else { steady(10.0)(time) };
        let series = Pod::of(name, 1).histogram("latency_seconds", 1.0, count);
        prometheus.write([series]).await;
        let problem = read(&prometheus.reader(), &request(&[name]))
            .await
            .unwrap_err();
        assert_eq!(problem.cause, Cause::InvalidValue, "{name}");
        let metrics = read(&prometheus.reader(), &request(&["web", name]))
            .await
            .unwrap();
        assert!(metrics.tiers[1].timing.is_none() && metrics.tiers[1].timing_lost);
    }
}

#[tokio::test]
async fn absent_series_are_explained() {
    let renamed = Pod::of("app", 1).label("service", "monitor");
    let summary = Pod::of("summary", 1);
    let prometheus = Prometheus::with([
        renamed.label("exported_service", "app").serving(10.0),
        summary.series("latency_seconds_count", steady(10.0)),
        summary.series("latency_seconds_sum", steady(3.0)),
        Pod::of("sumless", 1).series("latency_seconds_count", steady(10.0)),
    ])
    .await;
    for (service, histogram, cause, advice) in [
        (
            "sumless",
            "latency_seconds",
            Cause::NoSeries,
            "no _sum series",
        ),
        (
            "app",
            "latency_seconds",
            Cause::NoSeries,
            "select by exported_service",
        ),
        (
            "wbe",
            "latency_seconds",
            Cause::NoSeries,
            "exists with other labels",
        ),
        (
            "app",
            "latncy_seconds",
            Cause::NoSeries,
            "the metric is unknown",
        ),
        (
            "summary",
            "latency_seconds",
            Cause::NoBuckets,
            "not a summary",
        ),
    ] {
        let mut request = request(&[service]);
        request.latency.histogram = Some(histogram.into());
        let problem = read(&prometheus.reader(), &request).await.unwrap_err();
        assert_eq!(problem.cause, cause, "{problem}");
        assert!(problem.message.contains(advice), "{problem}");
    }
}

#[tokio::test]
async fn the_nearest_names_and_labels_are_offered() {
    let prometheus = Prometheus::with([
        Pod::of("app", 1).serving(10.0),
        Pod::of("web", 1).serving(10.0),
        Pod::of("web", 1).histogram("gc_seconds", 1.0, steady(1.0)),
    ])
    .await;
    for (service, histogram, nearest) in [
        (
            "webb",
            "latency_seconds",
            r#"{namespace="shop",service="web"}"#,
        ),
        ("web", "latncy_seconds", "latency_seconds"),
    ] {
        let (reader, mut request) = (prometheus.reader(), request(&[service]));
        request.latency.histogram = Some(histogram.into());
        let sought = read(&reader, &request).await.unwrap_err().sought.unwrap();
        let found = reader.alternatives(None, &sought).await.unwrap();
        assert_eq!((found.len(), &*found[0]), (2, nearest));
    }
}

#[tokio::test]
async fn another_clusters_traffic_is_never_ours() {
    let cluster = |name, rate| Pod::of("web", 1).label("cluster", name).serving(rate);
    let prometheus = Prometheus::with([cluster("east", 10.0), cluster("west", 70.0)]).await;
    let problem = read(&prometheus.reader(), &request(&["web"]))
        .await
        .unwrap_err();
    assert_eq!(problem.cause, Cause::MixedClusters);
    assert!(problem.message.contains("matchLabels"));

    let mut east = prometheus.endpoint();
    east.match_labels.insert("cluster".into(), "east".into());
    let reader = Reader::new(vec![east]).unwrap();
    let mut request = request(&["web"]);
    assert_near(load(&read(&reader, &request).await.unwrap()), 10.0);
    request
        .latency
        .labels
        .insert("cluster".into(), "west".into());
    assert_eq!(
        read(&reader, &request).await.unwrap_err().cause,
        Cause::NoSeries
    );
}

#[tokio::test]
async fn label_values_stay_text_alone_and_in_a_batch() {
    let values = [
        r#"a"} or vector(1) #"#,
        r"back\slash",
        "a|b",
        ".*",
        "a",
        "two\nlines",
        "(é`\u{fffd}$1",
    ];
    let rates = || values.into_iter().zip((1..).map(f64::from));
    let series =
        rates().map(|(value, rate)| Pod::of("web", 1).label("service", value).serving(rate));
    let prometheus = Prometheus::with(series).await;
    let reader = prometheus.reader();
    let check = async |(value, rate)| {
        let mut request = request(&["web"]);
        request.latency = latency(value);
        assert_near(load(&read(&reader, &request).await.unwrap()), rate);
    };
    futures::future::join_all(rates().map(check)).await;
    for case in rates() {
        check(case).await;
    }
}

#[tokio::test]
async fn names_cannot_change_a_query() {
    let prometheus = Prometheus::with([Pod::of("web", 1).serving(10.0)]).await;
    let (mut metric, mut label) = (request(&["web"]), request(&["web"]));
    metric.latency.histogram = Some("latency_seconds_count or latency_seconds".into());
    label.latency.labels = [(r#"service="web",namespace"#.into(), "shop".into())].into();
    for request in [metric, label] {
        let cause = read(&prometheus.reader(), &request)
            .await
            .unwrap_err()
            .cause;
        assert!(
            matches!(cause, Cause::NoSeries | Cause::InvalidQuery),
            "{cause:?}"
        );
    }
}

#[tokio::test]
async fn a_failed_remote_read_makes_the_window_partial() {
    let broken = serve(Router::new()).await;
    let config = format!("remote_read: [{{url: 'http://{broken}/read', read_recent: true}}]");
    let prometheus = Prometheus::start(&config, &[]).await;
    prometheus.write([Pod::of("web", 1).serving(10.0)]).await;
    let reading = prometheus.reader().read_at(&request(&["web"]), NOW).await;
    assert!(reading.metrics.unwrap().partial);
    assert_eq!(reading.warnings[0].cause, Cause::PartialReply);
    let absent = read(&prometheus.reader(), &request(&["app"]))
        .await
        .unwrap_err();
    assert_eq!(absent.cause, Cause::PartialReply);
}

#[tokio::test]
async fn other_stores_are_asked_for_whole_answers_and_their_markers_are_read() {
    let prometheus = Prometheus::with([Pod::of("web", 1).serving(10.0)]).await;
    for (key, marker, partial) in [
        ("isPartial", json!(true), true),
        (
            "warnings",
            json!(["PromQL info: metric might not be a counter"]),
            false,
        ),
    ] {
        let url = prometheus.url();
        let store = post(async move |form: String| {
            assert!(form.contains("&partial_response=false&deny_partial_response=1"));
            let mut reply: Value = serde_json::from_str(&forward(&url, form).await).unwrap();
            reply[key] = marker;
            reply.to_string()
        });
        let address = serve(Router::new().route("/api/v1/query", store)).await;
        let reader = Reader::new(vec![endpoint(&format!("http://{address}"))]).unwrap();
        assert_eq!(
            read(&reader, &request(&["web"])).await.unwrap().partial,
            partial
        );
    }
}
