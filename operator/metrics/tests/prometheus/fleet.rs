//! Many services at once.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use axum::{Router, routing::post};
use futures::future::join_all;
use tailhold_metrics::{Cause, EndpointConfig, MatchOperator, Matcher, Reader, Request};

use crate::{
    samples::*,
    server::{Prometheus, endpoint, forward, serve},
};

/// Services `s1`, `s2` and so on, each with as many requests a second as its number.
async fn fleet(size: u32) -> (Prometheus, Vec<Request>) {
    let names = || (1..=size).map(|number| (format!("s{number}"), f64::from(number)));
    let series = names().map(|(name, rate)| Pod::of(&name, 1).since(-50.0).serving(rate));
    let requests = names().map(|(name, _)| request(&[&name])).collect();
    (Prometheus::with(series).await, requests)
}

async fn loads(reader: &Reader, requests: &[Request]) -> Vec<Result<f64, Cause>> {
    let readings = join_all(requests.iter().map(|request| read(reader, request))).await;
    let loads = readings.into_iter().map(|reading| match reading {
        Ok(metrics) => Ok(load(&metrics).round()),
        Err(problem) => Err(problem.cause),
    });
    loads.collect()
}

fn numbers(last: u32) -> Vec<Result<f64, Cause>> {
    (1..=last).map(|number| Ok(f64::from(number))).collect()
}

#[tokio::test]
async fn a_thousand_services_share_a_few_queries_and_each_gets_its_own_figures() {
    let (prometheus, requests) = fleet(1000).await;
    let queries = Arc::new(AtomicUsize::new(0));
    let (url, counted) = (prometheus.url(), queries.clone());
    let counter = post(async move |form: String| {
        counted.fetch_add(1, Ordering::Relaxed);
        forward(&url, form).await
    });
    let address = serve(Router::new().route("/api/v1/query", counter)).await;
    let reader = Reader::new(vec![endpoint(&format!("http://{address}"))]).unwrap();
    assert_eq!(loads(&reader, &requests).await, numbers(1000));
    let queries = queries.load(Ordering::Relaxed);
    assert!(queries < 100, "{queries} queries");
}

#[tokio::test]
async fn a_huge_or_invalid_service_fails_alone() {
    let (prometheus, mut requests) = fleet(20).await;
    let pods = (0..300).map(|number| Pod::of("huge", number).since(-50.0).serving(1.0));
    prometheus.write(pods).await;
    let mut invalid = request(&["s1"]);
    invalid.latency.matchers.push(Matcher {
        label: "route".into(),
        operator: MatchOperator::Matches,
        value: "(".into(),
    });
    requests.extend([request(&["huge"]), invalid]);
    let small = EndpointConfig {
        max_reply_bytes: 20_000,
        ..prometheus.endpoint()
    };
    let loads = loads(&Reader::new(vec![small]).unwrap(), &requests).await;
    assert_eq!(loads[..20], numbers(20));
    assert_eq!(
        loads[20..],
        [Err(Cause::ReplyTooLarge), Err(Cause::InvalidQuery)]
    );
}

#[tokio::test]
async fn a_service_whose_queries_time_out_ends_up_alone() {
    let (prometheus, mut requests) = fleet(40).await;
    prometheus.write([Pod::of("slow", 1).serving(1.0)]).await;
    requests.push(request(&["slow"]));
    let url = prometheus.url();
    let store = post(async move |form: String| {
        if form.contains("slow") && form.contains("_bucket") {
            return r#"{"status":"error","errorType":"timeout","error":"query timed out"}"#.into();
        }
        forward(&url, form).await
    });
    let address = serve(Router::new().route("/api/v1/query", store)).await;
    let reader = Reader::new(vec![endpoint(&format!("http://{address}"))]).unwrap();
    for _ in 0..2 {
        loads(&reader, &requests).await;
    }
    let loads = loads(&reader, &requests).await;
    assert_eq!(loads[..40], numbers(40));
    assert_eq!(loads[40], Err(Cause::QueryTimeout));
}

#[tokio::test]
async fn an_endpoint_that_hangs_meets_its_deadline_and_holds_up_no_other() {
    let (prometheus, requests) = fleet(3).await;
    let address = serve(Router::new().fallback(std::future::pending::<()>)).await;
    let hanging = |name: &str, timeout| EndpointConfig {
        timeout,
        ..EndpointConfig::new(name, format!("http://{address}"))
    };
    let reader = Reader::new(vec![
        prometheus.endpoint(),
        hanging("brief", Duration::from_millis(200)),
        hanging("patient", Duration::from_secs(3600)),
    ])
    .unwrap();
    let stuck = |name: &str| {
        let request = Request {
            endpoint: Some(name.into()),
            ..request(&["s1"])
        };
        let reader = reader.clone();
        tokio::spawn(async move { read(&reader, &request).await })
    };
    let (brief, patient) = (stuck("brief"), stuck("patient"));
    assert_eq!(loads(&reader, &requests).await, numbers(3));
    assert_eq!(brief.await.unwrap().unwrap_err().cause, Cause::QueryTimeout);
    assert!(!patient.is_finished());
}
