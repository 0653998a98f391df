//! What a service did in the past, read by the same rules as the present.

use std::{ops::Range, time::Duration};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tailhold_core::{Gap, Metrics};

use crate::{
    Problem, Reader, Request, Workload,
    archive::{Archive, Stretch},
    question::{Part, Question},
    reader::assemble,
    selector::Selector,
    store::Store,
    utilization,
};

/// In Prometheus 2.42 the cost of `timestamp` grows with the square of a query's steps.
const STEPS_PER_QUERY: u64 = 180;
const CONCURRENT_STRETCHES: usize = 4;

/// One window of the past.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// When it was the latest, since the Unix epoch.
    pub at: Duration,
    /// What a read would have given then.
    pub metrics: Metrics,
    /// Each tier's running pods, where anything tells.
    pub pods: Vec<Option<u32>>,
}

impl Reader {
    /// A record for each of the request's intervals within `period` that has metrics.
    pub async fn history(
        &self,
        request: &Request,
        period: Range<Duration>,
    ) -> Result<Vec<Record>, Problem> {
        let step = request.interval.as_secs().max(1);
        // Query frontends move a range to multiples of its step.
        let (first, last) = (
            period.start.as_secs().div_ceil(step),
            period.end.as_secs() / step,
        );
        let starts = (first..=last).step_by(STEPS_PER_QUERY as usize);
        let stretches = starts.map(|index| {
            let stretch = Stretch {
                start: index * step,
                step,
                steps: STEPS_PER_QUERY.min(last - index + 1),
            };
            self.records(request, stretch)
        });
        let stretches = stream::iter(stretches).buffered(CONCURRENT_STRETCHES);
        stretches.try_concat().await
    }

    async fn records(&self, request: &Request, stretch: Stretch) -> Result<Vec<Record>, Problem> {
        let (archive, scrape_intervals) = (Archive::new(stretch), Default::default());
        let mut records = Vec::new();
        for index in 0..stretch.steps {
            let at = Duration::from_secs(stretch.moment(index));
            let store = Store {
                archive: Some(&archive),
                scrape_intervals: &scrape_intervals,
                ..self.store(request.endpoint.as_deref(), at, request.interval)?
            };
            let mut problems = Vec::new();
            let metrics = assemble(store, request, &mut problems).await;
            problems.extend(metrics.as_ref().err().cloned());
            if let Some(failure) = problems.iter().find(|p| p.cause.gap() == Gap::Unreachable) {
                return Err(failure.clone());
            }
            let Ok(metrics) = metrics else { continue };
            let tiers = request.tiers.iter().zip(&metrics.tiers);
            let pods = tiers.map(|(tier, seen)| pods(store, &tier.workload, seen.scraped));
            let pods = try_join_all(pods).await?;
            records.push(Record { at, metrics, pods });
        }
        Ok(records)
    }
}

/// By kube-state-metrics, else by the histogram's pods, else by cAdvisor's.
async fn pods(
    store: Store<'_>,
    workload: &Workload,
    scraped: Option<u32>,
) -> Result<Option<u32>, Problem> {
    let kind = workload.kind.to_lowercase();
    let selector = Selector {
        metric: format!("kube_{kind}_status_replicas_ready"),
        labels: [
            ("namespace".into(), workload.namespace.clone()),
            (kind, workload.name.clone()),
        ]
        .into(),
        ..Selector::default()
    };
    let ready = store
        .ask(&selector, Question::Gauge)
        .await?
        .max(Part::Value);
    match ready.map(|ready| ready as u32).or(scraped) {
        None => utilization::running_pods(store, workload).await,
        known => Ok(known),
    }
}
