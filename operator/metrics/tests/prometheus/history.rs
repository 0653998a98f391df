//! Reading the past.

use std::time::Duration;

use crate::{samples::*, server::Prometheus};

#[tokio::test]
async fn history_is_what_reads_would_have_given_with_gaps_left_out() {
    let pod = |name, number| Pod::of(name, number).since(-3000.0).every(5.0);
    let proxy = pod("db", 1).label("pod", "proxy-0");
    let prometheus = Prometheus::with([
        pod("web", 1).until(-2000.0).then_down().serving(10.0),
        pod("web", 2).since(-1500.0).serving(10.0),
        pod("web", 3).since(-600.0).serving(30.0),
        pod("app", 1).serving_natively(10.0),
        pod("app", 1)
            .label("deployment", "app")
            .series("kube_deployment_status_replicas_ready", |_| 7.0),
        proxy.serving(10.0),
        pod("db", 1)
            .label("container", "db")
            .series("container_cpu_usage_seconds_total", steady(0.1)),
    ])
    .await;
    let (reader, mut request) = (prometheus.reader(), request(&["web", "app", "db"]));
    // More steps than one query takes.
    request.interval = Duration::from_secs(2);
    let period = NOW - Duration::from_secs(2900)..NOW;
    let records = reader.history(&request, period).await.unwrap();

    let ago = |at: Duration| (NOW - at).as_secs();
    assert_eq!(
        (ago(records[0].at), ago(records.last().unwrap().at)),
        (2900, 0)
    );
    assert!(
        !records
            .iter()
            .any(|record| (1500..1990).contains(&ago(record.at)))
    );
    assert!(records.len() > 1190, "{}", records.len());
    for record in records.iter().step_by(200) {
        let live = reader.read_at(&request, record.at).await.metrics.unwrap();
        assert_eq!(record.metrics, live);
    }
    assert_eq!(records[0].pods, [Some(1), Some(7), Some(1)]);
    assert_eq!(records.last().unwrap().pods[0], Some(2));
}
