//! One endpoint at one moment: finds the window in which a selector's series can be read.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use itertools::Itertools;

use crate::{
    Cause, Problem,
    archive::Archive,
    batcher::{Answer, Batcher},
    memory::Memory,
    question::{CLUSTER_LABELS, Part, Question},
    selector::Selector,
    window::{Coverage, Window},
};

/// How late a store may take in samples, as with remote write.
const INGESTION_LAG: Duration = Duration::from_secs(30);
const SLOWEST_SCRAPE: Duration = Duration::from_secs(120);

/// The scrape interval of each selector that has had series; `None` when it must be measured anew.
pub(crate) type ScrapeIntervals = Mutex<Memory<Selector, Option<Duration>>>;

#[derive(Clone, Copy)]
pub(crate) struct Store<'a> {
    pub(crate) batcher: &'a Arc<Batcher>,
    /// Answers in the batcher's place when the moment is one of many in the past.
    pub(crate) archive: Option<&'a Archive>,
    pub(crate) scrape_intervals: &'a ScrapeIntervals,
    /// The time since the Unix epoch at which every query is evaluated.
    pub(crate) at: Duration,
    /// The control period.
    pub(crate) interval: Duration,
}

/// Where a selector's latest samples are.
#[derive(Clone, Copy)]
pub(crate) struct Located {
    pub(crate) window: Window,
    pub(crate) age: Duration,
    pub(crate) partial: bool,
}

impl Store<'_> {
    pub(crate) async fn ask(
        &self,
        selector: &Selector,
        question: Question,
    ) -> Result<Arc<Answer>, Problem> {
        let endpoint = &self.batcher.endpoint;
        match self.archive {
            Some(archive) => archive.ask(endpoint, selector, question, self.at).await,
            None => self.batcher.ask(selector, question, self.at).await,
        }
    }

    /// `None` if no series match.
    pub(crate) async fn locate(&self, selector: &Selector) -> Result<Option<Located>, Problem> {
        let latest = self.ask(selector, Question::Latest).await?;
        let Some(newest) = latest.max(Part::Newest) else {
            return if latest.partial {
                Err(self.partial_reply())
            } else {
                Ok(None)
            };
        };
        one_cluster(selector, &latest)?;
        let idle = self.age_of(newest);
        let known = self.known().recall(selector).flatten();
        let scrape = match known {
            Some(scrape) => Some(scrape),
            None => self.measure_scrape(selector).await?,
        };
        self.known().keep(selector.clone(), scrape);
        if is_stale(idle, scrape.unwrap_or(SLOWEST_SCRAPE)) {
            let message = format!("{selector} gets no new samples; check what scrapes or sends it");
            return Err(Problem::new(Cause::StaleSeries, message));
        }
        let scrape = scrape.ok_or_else(|| short_history(selector))?;
        // Series of pods that are gone stay in the mean for a while, but not in the window.
        let age = self.age_of(latest.total(Part::MeanTime)).min(idle + scrape);
        Ok(Some(Located {
            window: Window::new(scrape, self.interval, idle),
            age,
            partial: latest.partial,
        }))
    }

    async fn measure_scrape(&self, selector: &Selector) -> Result<Option<Duration>, Problem> {
        let answer = self.ask(selector, Question::ScrapeInterval).await?;
        let seconds = answer.max(Part::Gap).map(|gap| gap.round().max(1.0));
        let scrape = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Ok(scrape.filter(|scrape| *scrape <= SLOWEST_SCRAPE))
    }

    /// Refuses a window that no series spans. Any surprise has the scrape interval measured anew.
    pub(crate) fn coverage(
        &self,
        selector: &Selector,
        window: Window,
        answer: &Answer,
    ) -> Result<Coverage, Problem> {
        let coverage = window.coverage(answer.max(Part::Samples).unwrap_or_default());
        if coverage != Coverage::Whole {
            self.known().keep(selector.clone(), None);
        }
        match coverage {
            Coverage::Short if answer.partial => Err(self.partial_reply()),
            Coverage::Short => Err(short_history(selector)),
            usable => Ok(usable),
        }
    }

    /// Whether the selector had series in the last hour or so.
    pub(crate) fn has_seen(&self, selector: &Selector) -> bool {
        self.known().recall(selector).is_some()
    }

    pub(crate) fn age_of(&self, timestamp: f64) -> Duration {
        let seconds = self.at.as_secs_f64() - timestamp;
        let age = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        age.min(self.at)
    }

    pub(crate) fn partial_reply(&self) -> Problem {
        let what = "answered with a warning that data is missing; check the stores behind it";
        self.batcher.endpoint.problem(Cause::PartialReply, what)
    }

    fn known(&self) -> MutexGuard<'_, Memory<Selector, Option<Duration>>> {
        let known = self.scrape_intervals.lock();
        known.unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn is_stale(age: Duration, scrape: Duration) -> bool {
    age > 2 * scrape + INGESTION_LAG
}

fn short_history(selector: &Selector) -> Problem {
    Problem::new(
        Cause::ShortHistory,
        format!(
            "{selector} has too few samples for a window; this passes within a few scrapes, \
             if they are at most {SLOWEST_SCRAPE:?} apart"
        ),
    )
}

pub(crate) fn invalid_value(selector: &Selector) -> Problem {
    Problem::new(
        Cause::InvalidValue,
        format!("{selector} gives NaN, an infinity or a negative value; check what exports it"),
    )
}

fn one_cluster(selector: &Selector, latest: &Answer) -> Result<(), Problem> {
    for label in CLUSTER_LABELS {
        let clusters = latest.rows(Part::Newest).map(|row| row.label(label));
        let clusters = Vec::from_iter(clusters.sorted().dedup().take(3));
        if clusters.len() > 1 && !selector.mentions(label) {
            let message = format!(
                "{selector} matches several values of {label}, such as {clusters:?}; \
                 name this cluster in the endpoint's matchLabels"
            );
            return Err(Problem::new(Cause::MixedClusters, message));
        }
    }
    Ok(())
}
