//! Scrape intervals, and pods that come and go.

use std::time::Duration;

use axum::{Router, routing::get};
use tailhold_metrics::Cause;

use crate::{
    samples::*,
    server::{Prometheus, eventually, serve},
};

/// 10 requests a second, and 40 since `change`.
fn rising(change: f64) -> impl Fn(f64) -> f64 {
    move |time| steady(10.0)(time) + 30.0 * (time - change).max(0.0)
}

#[tokio::test]
async fn the_window_is_the_fewest_scrapes_that_cover_the_interval() {
    let prometheus = Prometheus::start("", &[]).await;
    for (scrape, window) in [
        (1, 15),
        (2, 16),
        (5, 15),
        (10, 20),
        (15, 15),
        (30, 30),
        (60, 60),
    ] {
        let name = format!("every{scrape}");
        let scrape = f64::from(scrape);
        // Each pod's load rose just before the oldest sample that may be read, so any older one
        // would lower the rate. A window of several scrapes may take in one more.
        let reach = f64::from(window) + if scrape < 15.0 { scrape } else { 0.0 };
        let pods = [0.3, 0.6, 0.9].into_iter().zip(1..).map(|(phase, number)| {
            let last = -phase * scrape;
            let pod = Pod::of(&name, number).every(scrape).until(last);
            pod.histogram("latency_seconds", 1.0, rising(last - reach))
        });
        prometheus.write(pods).await;
        let metrics = read(&prometheus.reader(), &request(&[&name]))
            .await
            .unwrap();
        assert_eq!(metrics.window.as_secs_f64(), f64::from(window), "{name}");
        assert_eq!(
            (metrics.partial, metrics.tiers[0].scraped),
            (false, Some(3))
        );
        assert_near(load(&metrics), 120.0);
        assert!((metrics.age.as_secs_f64() - 0.6 * scrape).abs() < 0.01);
    }
}

#[tokio::test]
async fn a_store_that_takes_samples_in_late_loses_no_pod() {
    let pods = (0..5).map(|n| {
        Pod::of("web", n)
            .until(-25.0 - 3.0 * f64::from(n))
            .serving(10.0)
    });
    let prometheus = Prometheus::with(pods).await;
    let metrics = read(&prometheus.reader(), &request(&["web"]))
        .await
        .unwrap();
    assert_near(load(&metrics), 50.0);
    assert_eq!(metrics.age, Duration::from_secs(31));
}

#[tokio::test]
async fn a_pod_that_is_gone_or_has_one_sample_does_not_count() {
    let prometheus = Prometheus::with([
        Pod::of("web", 1).serving(10.0),
        Pod::of("web", 2).since(-25.0).until(-8.0).serving(10.0),
        // Prometheus has not marked this one stale yet.
        Pod::of("web", 3).until(-21.0).serving(10.0),
        Pod::of("web", 4).since(-5.0).serving(10.0),
    ])
    .await;
    let metrics = read(&prometheus.reader(), &request(&["web"]))
        .await
        .unwrap();
    assert_near(load(&metrics), 20.0);
    assert_eq!(metrics.tiers[0].scraped, Some(2));
}

#[tokio::test]
async fn flat_counters_are_idle_but_series_that_end_are_not() {
    let prometheus = Prometheus::with([
        Pod::of("idle", 1)
            .every(30.0)
            .histogram("latency_seconds", 1.0, |_| 5000.0),
        Pod::of("down", 1).until(-20.0).then_down().serving(10.0),
        Pod::of("silent", 1).until(-120.0).serving(10.0),
    ])
    .await;
    let reader = prometheus.reader();
    let idle = read(&reader, &request(&["idle"])).await.unwrap();
    assert_eq!(
        (load(&idle), idle.window.as_secs(), idle.partial),
        (0.0, 30, false)
    );

    let before = NOW - Duration::from_secs(19);
    reader
        .read_at(&request(&["down"]), before)
        .await
        .metrics
        .unwrap();
    let down = read(&reader, &request(&["down"])).await.unwrap_err();
    assert_eq!(down.cause, Cause::NoSeries);
    assert!(down.message.contains("there before"), "{down}");

    let silent = read(&reader, &request(&["silent"])).await.unwrap_err();
    assert_eq!(silent.cause, Cause::StaleSeries);
}

#[tokio::test]
async fn a_store_with_no_history_gives_nothing_until_it_spans_a_window() {
    let pod = Pod::of("web", 1).every(1.0).since(-20.0);
    let prometheus = Prometheus::with([pod.serving(10.0)]).await;
    let (reader, request) = (prometheus.reader(), request(&["web"]));
    for back in (0..=20).rev() {
        let at = NOW - Duration::from_secs(back);
        match reader.read_at(&request, at).await.metrics {
            Err(problem) => assert_eq!((problem.cause, back > 8), (Cause::ShortHistory, true)),
            Ok(metrics) if metrics.partial => assert!((6..=8).contains(&back), "{back}"),
            // `rate` extrapolates by only half a scrape before a series's first sample.
            Ok(metrics) if back == 5 => assert_near(load(&metrics), 10.0 * 15.5 / 16.25),
            Ok(metrics) => assert_near(load(&metrics), 10.0),
        }
    }
}

#[tokio::test]
async fn a_counter_reset_makes_the_window_partial() {
    let restarted = |time: f64| {
        if time < -6.0 {
            steady(10.0)(time)
        } else {
            10.0 * (time + 6.0)
        }
    };
    let prometheus = Prometheus::with([
        Pod::of("web", 1).serving(10.0),
        Pod::of("web", 2).histogram("latency_seconds", 1.0, restarted),
    ])
    .await;
    let metrics = read(&prometheus.reader(), &request(&["web"]))
        .await
        .unwrap();
    assert!(metrics.partial);
    assert_near(metrics.latency.count(), 150.0 + 50.0);
}

#[tokio::test]
async fn a_change_of_the_scrape_interval_is_followed() {
    let prometheus = Prometheus::with([
        Pod::of("web", 1)
            .every(60.0)
            .since(-900.0)
            .until(-500.0)
            .serving(10.0),
        Pod::of("web", 1)
            .every(5.0)
            .since(-496.0)
            .until(-300.0)
            .serving(10.0),
        Pod::of("web", 1).every(30.0).since(-290.0).serving(10.0),
    ])
    .await;
    let (reader, request) = (prometheus.reader(), request(&["web"]));
    for (back, window) in [(500, 60), (300, 15), (0, 30)] {
        let at = NOW - Duration::from_secs(back);
        reader.read_at(&request, at).await;
        let metrics = reader.read_at(&request, at).await.metrics.unwrap();
        assert_eq!(metrics.window.as_secs(), window);
        assert_near(load(&metrics), 10.0);
    }
}

#[tokio::test]
async fn a_target_that_prometheus_really_scrapes_is_read() {
    let scrapes = std::sync::Arc::new(std::sync::atomic::AtomicU32::new(0));
    let exposition = get(async move || {
        let count = 10 * scrapes.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let labels = r#"namespace="shop",service="web""#;
        format!(
            "latency_seconds_bucket{{{labels},le=\"1\"}} {count}\n\
             latency_seconds_bucket{{{labels},le=\"+Inf\"}} {count}\n\
             latency_seconds_count{{{labels}}} {count}\n\
             latency_seconds_sum{{{labels}}} {}\n",
            count / 2
        )
    });
    let target = serve(Router::new().route("/metrics", exposition)).await;
    let config = format!(
        "scrape_configs: [{{job_name: web, scrape_interval: 1s, static_configs: [{{targets: ['{target}']}}]}}]"
    );
    let prometheus = Prometheus::start(&config, &[]).await;
    let (reader, mut request) = (prometheus.reader(), request(&["web"]));
    request.interval = Duration::from_secs(2);
    let metrics = eventually(async || reader.read(&request).await.metrics.ok()).await;
    assert_near(metrics.latency.sum() / metrics.latency.count(), 0.5);
    assert_eq!(metrics.latency.percentile(0.95).unwrap().upper, 1.0);
}
