//! CPU from cAdvisor, and worker pools.

use tailhold_core::Utilization;
use tailhold_metrics::{Cause, Series, UtilizationSource};

use crate::{samples::*, server::Prometheus};

fn burning(pod: Pod, container: &str, cores: f64) -> Vec<TimeSeries> {
    let pod = pod
        .label("service", "kubelet")
        .label("container", container);
    pod.series("container_cpu_usage_seconds_total", steady(cores))
}

async fn cpu(prometheus: &Prometheus, limits: &[(&str, f64)]) -> Option<f64> {
    let mut request = request(&["web"]);
    let limits = limits
        .iter()
        .map(|(name, cores)| (name.to_string(), *cores));
    request.tiers[0].utilization = UtilizationSource::Cpu(limits.collect());
    let metrics = read(&prometheus.reader(), &request).await.unwrap();
    metrics.tiers[0]
        .utilization
        .map(|utilization| match utilization {
            Utilization::Cpu(share) => share,
            other => panic!("{other:?}"),
        })
}

#[tokio::test]
async fn cpu_is_the_busiest_containers_mean_over_the_pods_that_still_run() {
    let web = |number| Pod::of("web", number).every(13.0);
    let prometheus = Prometheus::with([
        web(1).serving(10.0),
        burning(web(1).until(-4.0), "server", 0.2),
        burning(web(1), "proxy", 0.09),
        burning(web(1), "", 9.0),
        burning(web(2).label("id", "/restarted").until(-18.0), "server", 0.4),
        burning(web(2).label("id", "/crashed").until(-20.0), "server", 9.0),
        burning(web(3).until(-45.0), "server", 9.0),
        burning(Pod::of("web-api", 1), "server", 9.0),
        burning(web(4).label("namespace", "staging"), "server", 9.0),
    ])
    .await;
    assert_near(cpu(&prometheus, &[("server", 0.5)]).await.unwrap(), 0.6);
    let both = [("server", 0.5), ("proxy", 0.1)];
    assert_near(cpu(&prometheus, &both).await.unwrap(), 0.9);
}

#[tokio::test]
async fn cpu_that_is_no_longer_sampled_is_unknown() {
    let prometheus = Prometheus::with([
        Pod::of("web", 1).serving(10.0),
        burning(Pod::of("web", 1).until(-100.0), "server", 0.2),
    ])
    .await;
    assert_eq!(cpu(&prometheus, &[("server", 0.5)]).await, None);
}

#[tokio::test]
async fn a_worker_pool_is_read_from_a_gauge_or_from_busy_seconds() {
    let pools = [(1, 2.0), (2, 4.0)].into_iter().flat_map(|(number, busy)| {
        let pod = Pod::of("web", number);
        [
            pod.serving(10.0),
            pod.series("busy", |time| if time < -20.0 { 0.0 } else { busy }),
            pod.series("busy_seconds_total", steady(busy)),
            pod.series("workers", |_| 4.0),
        ]
    });
    let prometheus = Prometheus::with(pools).await;
    let pool = async |busy: &str| {
        let series = |metric: &str| Series {
            metric: metric.into(),
            ..Series::default()
        };
        let mut request = request(&["web"]);
        request.tiers[0].utilization = UtilizationSource::Workers {
            busy: series(busy),
            capacity: series("workers"),
        };
        let reading = prometheus.reader().read_at(&request, NOW).await;
        (
            reading.metrics.unwrap().tiers[0].utilization,
            reading.warnings,
        )
    };
    for busy in ["busy", "busy_seconds_total"] {
        assert_eq!(pool(busy).await, (Some(Utilization::Workers(0.75)), vec![]));
    }
    let (utilization, warnings) = pool("misspelt").await;
    assert_eq!((utilization, warnings[0].cause), (None, Cause::NoSeries));
}
