//! Reads one latency histogram.

use std::time::Duration;

use tailhold_core::{Bucket, Histogram, Metrics, Timing};

use crate::{
    Cause, Outcomes, Problem, absence,
    batcher::Answer,
    pods::{POD_LABELS, Pods},
    preset::Source,
    question::{Encoding, Part, Question},
    store::{Located, Store, invalid_value},
    window::Coverage,
};

const ENCODINGS: [Encoding; 2] = [Encoding::Classic, Encoding::Native];

/// A histogram's served requests in its latest window.
pub(crate) struct Rates {
    /// Requests, and seconds spent on them, in each second.
    per_second: Timing,
    /// The pods whose series contributed.
    pub(crate) pods: Vec<String>,
    /// The window misses samples, or a counter started over in it.
    pub(crate) incomplete: bool,
    /// The store said that data is missing.
    pub(crate) partial: bool,
}

impl Rates {
    pub(crate) fn timing(&self, window: Duration) -> Timing {
        Timing {
            count: self.per_second.count * window.as_secs_f64(),
            sum: self.per_second.sum * window.as_secs_f64(),
        }
    }

    /// `None` if the series come from other pods, as a proxy's do, or name none.
    pub(crate) fn scraped(&self, pods: &Pods) -> Option<u32> {
        let own = self.pods.iter().filter(|pod| pods.include(pod)).count();
        (own > 0).then_some(own as u32)
    }
}

/// The end-to-end histogram in its latest window.
pub(crate) struct EndToEnd {
    pub(crate) located: Located,
    pub(crate) rates: Rates,
    pub(crate) histogram: Histogram,
    pub(crate) refused: f64,
    pub(crate) failed: f64,
    pub(crate) warning: Option<Problem>,
}

impl EndToEnd {
    /// The window, with no tiers or dependencies.
    pub(crate) fn into_metrics(self) -> Metrics {
        Metrics {
            window: self.located.window.length(),
            age: self.located.age,
            partial: self.rates.partial || self.rates.incomplete,
            latency: self.histogram,
            refused: self.refused,
            failed: self.failed,
            tiers: Vec::new(),
            dependencies: Vec::new(),
        }
    }
}

/// A tier's or a dependency's count and sum. `None` if no series match.
pub(crate) async fn rates(store: Store<'_>, source: &Source) -> Result<Option<Rates>, Problem> {
    let found = fetch(store, source, false).await?;
    Ok(found.map(|found| found.rates))
}

pub(crate) async fn absent(store: Store<'_>, source: &Source) -> Problem {
    absence::explain(store, &source.selector, &ENCODINGS.map(Encoding::anchor)).await
}

pub(crate) fn was_seen(store: Store<'_>, source: &Source) -> bool {
    let anchors = ENCODINGS.map(|encoding| source.selector.with_suffix(encoding.anchor()));
    anchors.iter().any(|anchor| store.has_seen(anchor))
}

pub(crate) async fn end_to_end(store: Store<'_>, source: &Source) -> Result<EndToEnd, Problem> {
    let Some(found) = fetch(store, source, true).await? else {
        return Err(absent(store, source).await);
    };
    let seconds = found.located.window.length().as_secs_f64();
    let mut read = EndToEnd {
        histogram: histogram(&found, source, seconds)?,
        refused: found.answer.total(Part::Refused) * seconds,
        failed: found.answer.total(Part::Failed) * seconds,
        located: found.located,
        rates: found.rates,
        warning: None,
    };
    if let Some(outcomes) = &source.outcomes
        && let Some(counter) = &outcomes.counter
    {
        count_outcomes(store, source, counter, outcomes, &mut read).await?;
    }
    if read.histogram.is_valid() && is_amount(read.refused) && is_amount(read.failed) {
        Ok(read)
    } else {
        Err(invalid_value(&source.selector))
    }
}

struct Found {
    located: Located,
    encoding: Encoding,
    answer: std::sync::Arc<Answer>,
    rates: Rates,
}

async fn fetch(store: Store<'_>, source: &Source, buckets: bool) -> Result<Option<Found>, Problem> {
    for encoding in ENCODINGS {
        let anchor = source.selector.with_suffix(encoding.anchor());
        let Some(located) = store.locate(&anchor).await? else {
            continue;
        };
        let question = Question::Latency {
            window: located.window,
            encoding,
            buckets,
            outcomes: source.outcomes.clone().filter(|o| o.counter.is_none()),
        };
        let answer = store.ask(&source.selector, question).await?;
        let coverage = store.coverage(&anchor, located.window, &answer)?;
        let counted = [Part::Served, Part::Refused, Part::Failed];
        if buckets && counted.iter().all(|part| answer.max(*part).is_none()) {
            return Err(no_buckets(source));
        }
        if answer.max(Part::Served).is_some() && answer.max(Part::Sum).is_none() {
            let message = format!(
                "{} has no _sum series; stop dropping them at the scrape",
                source.selector
            );
            return Err(Problem::new(Cause::NoSeries, message));
        }
        let per_second = Timing {
            count: answer.total(Part::Served),
            sum: answer.total(Part::Sum) * source.seconds_per_unit,
        };
        if !is_amount(per_second.count) || !is_amount(per_second.sum) {
            return Err(invalid_value(&source.selector));
        }
        let contributing = answer.rows(Part::Samples).filter(|row| row.value() >= 2.0);
        let names = contributing.filter_map(|row| {
            let mut names = POD_LABELS.iter().map(|label| row.label(label));
            names.find(|name| !name.is_empty())
        });
        let rates = Rates {
            per_second,
            pods: names.map(Into::into).collect(),
            incomplete: coverage == Coverage::Patchy || answer.total(Part::Resets) > 0.0,
            partial: located.partial || answer.partial,
        };
        return Ok(Some(Found {
            located,
            encoding,
            answer,
            rates,
        }));
    }
    Ok(None)
}

fn histogram(found: &Found, source: &Source, seconds: f64) -> Result<Histogram, Problem> {
    let unit = source.seconds_per_unit;
    // Dividing keeps a bound of 300 ms equal to a target of 0.3 s; multiplying by 0.001 may not.
    let bound = |value: f64| value / unit.recip();
    let sum = found.rates.per_second.sum * seconds;
    let rows = found.answer.rows(Part::Buckets);
    if found.encoding == Encoding::Native {
        let buckets = rows.flat_map(|row| row.native_buckets()).map(|b| Bucket {
            lower: bound(b.lower),
            upper: bound(b.upper),
            count: b.count * seconds,
        });
        let histogram = Histogram::new(buckets.collect(), sum);
        let lost = histogram.count() == 0.0 && found.rates.per_second.count > 0.0;
        return if lost {
            Err(no_buckets(source))
        } else {
            Ok(histogram)
        };
    }
    let pairs = rows.filter_map(|row| {
        let upper: f64 = row.label("le").parse().ok()?;
        Some((bound(upper), row.value() * seconds))
    });
    let mut pairs = Vec::from_iter(pairs);
    if found.answer.max(Part::Served).is_none() {
        // Every series is one of refusals or failures.
        return Ok(Histogram::default());
    }
    if pairs.iter().all(|(upper, _)| upper.is_infinite()) {
        return Err(no_buckets(source));
    }
    // Relabelling that drops buckets may drop the top one, and the slowest requests with it.
    if pairs.iter().all(|(upper, _)| upper.is_finite()) {
        pairs.push((f64::INFINITY, found.rates.per_second.count * seconds));
    }
    Ok(Histogram::from_cumulative(pairs, sum))
}

/// Takes refusals and failures from a counter, for a histogram that has no label for them.
async fn count_outcomes(
    store: Store<'_>,
    source: &Source,
    counter: &str,
    outcomes: &Outcomes,
    read: &mut EndToEnd,
) -> Result<(), Problem> {
    let selector = source.selector.with_metric(counter.into());
    let window = read.located.window;
    let question = Question::Outcomes(window, outcomes.clone());
    let answer = store.ask(&selector, question).await?;
    let [served, refused, failed] = [Part::Served, Part::Refused, Part::Failed]
        .map(|part| Some(answer.max(part)? * window.length().as_secs_f64()));
    if served.or(refused).or(failed).is_none() {
        let message =
            format!("no series match {selector}, so no request counts as refused or failed");
        read.warning = Some(Problem::new(Cause::NoSeries, message));
    }
    read.rates.partial |= answer.partial;
    (read.refused, read.failed) = (refused.unwrap_or_default(), failed.unwrap_or_default());
    // A counter with no series for successes says nothing of what the histogram includes.
    if let Some(served) = served {
        let included = (read.histogram.count() - served).min(read.refused + read.failed);
        if included > 0.0 && read.histogram.is_valid() {
            read.histogram = without_fastest(&read.histogram, included);
        }
    }
    Ok(())
}

/// Which requests failed is unknown. Taking them for the fastest never flatters the percentile.
fn without_fastest(histogram: &Histogram, mut count: f64) -> Histogram {
    let buckets = histogram.buckets().iter().map(|bucket| {
        let removed = count.min(bucket.count);
        count -= removed;
        Bucket {
            count: bucket.count - removed,
            ..*bucket
        }
    });
    Histogram::new(buckets.collect(), histogram.sum())
}

fn no_buckets(source: &Source) -> Problem {
    Problem::new(
        Cause::NoBuckets,
        format!(
            "{} has no buckets; export it as a histogram, not a summary \
             (in Micrometer, turn on percentiles-histogram)",
            source.selector
        ),
    )
}

pub(crate) fn is_amount(value: f64) -> bool {
    value.is_finite() && value >= 0.0
}
