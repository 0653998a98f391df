//! The PromQL that is sent. One question is one query, whose parts a label tells apart.

use itertools::Itertools;

use crate::{Matcher, Outcomes, pods::POD_LABELS, selector::Scope, window::Window};

pub(crate) const PART_LABEL: &str = "tailhold_part";
/// The labels by which shared stores commonly tell clusters apart.
pub(crate) const CLUSTER_LABELS: [&str; 2] = ["cluster", "k8s_cluster_name"];
/// What tells one scraped process from another.
pub(crate) const PROCESS_LABELS: [&str; 2] = ["instance", "pod"];
/// A restarted container keeps its name, and gets a new `id`.
pub(crate) const CONTAINER_LABELS: [&str; 3] = ["pod", "container", "id"];

/// Spans, in milliseconds, over which the time between samples is measured: the shortest that
/// holds a sample wins. They are odd so that no sample falls on an edge, which Prometheus 2 includes.
const SCRAPE_SPANS: [u32; 4] = [4_001, 16_001, 64_001, 192_001];
/// Two of cAdvisor's samples, at one scrape a minute.
const CPU_RANGE: &str = "[3m]";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    /// When the series were last sampled.
    Latest,
    /// How often they are.
    ScrapeInterval,
    /// A histogram's rates.
    Latency {
        window: Window,
        encoding: Encoding,
        buckets: bool,
        outcomes: Option<Outcomes>,
    },
    /// A counter's rate by outcome.
    Outcomes(Window, Outcomes),
    /// Each process's mean of a gauge.
    Level(Window),
    /// Each process's rate of a counter.
    Rate(Window),
    /// A gauge's latest value.
    Gauge,
    /// Each container's cores in use.
    Cpu,
}

/// How a histogram is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    Classic,
    Native,
}

impl Encoding {
    /// The suffix of the series that every histogram has exactly one of.
    pub(crate) fn anchor(self) -> &'static str {
        match self {
            Self::Classic => "_count",
            Self::Native => "",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
pub(crate) enum Part {
    Newest,
    MeanTime,
    Gap,
    Samples,
    Resets,
    /// The part with no label, since `label_replace` turns a native histogram into 0 in 2.42.
    #[strum(serialize = "")]
    Buckets,
    Served,
    Sum,
    Refused,
    Failed,
    Value,
}

impl Question {
    pub(crate) fn query(&self, scope: &Scope) -> String {
        let tagged = self
            .parts(scope)
            .into_iter()
            .map(|(part, expression)| match part {
                Part::Buckets => expression,
                _ => format!(r#"label_replace({expression},"{PART_LABEL}","{part}","","")"#),
            });
        tagged.format(" or ").to_string()
    }

    fn parts(&self, scope: &Scope) -> Vec<(Part, String)> {
        let series = scope.select("", &[]);
        let time = format!("timestamp({series})");
        let per_process = |window: &Window, value: String| {
            let samples = format!("count_over_time({})", window.samples(&series));
            vec![
                (Part::Value, scope.aggregate("sum", &PROCESS_LABELS, &value)),
                (Part::Samples, scope.aggregate("max", &[], &samples)),
            ]
        };
        match self {
            Self::Latest => vec![
                (Part::Newest, scope.aggregate("max", &CLUSTER_LABELS, &time)),
                (Part::MeanTime, scope.aggregate("avg", &[], &time)),
            ],
            Self::ScrapeInterval => {
                // Between the samples that are current at a span's two ends lie as many gaps as
                // the span has samples. Unlike `rate`, that holds for flat and native series too.
                let gaps = SCRAPE_SPANS.map(|span| {
                    let before = format!("timestamp({series} offset {span}ms)");
                    let gap = format!("({time}-{before})/count_over_time({series}[{span}ms])");
                    scope.aggregate("min", &[], &gap)
                });
                vec![(Part::Gap, gaps.join(" or "))]
            }
            Self::Latency {
                window,
                encoding,
                buckets,
                outcomes,
            } => latency(scope, *window, *encoding, *buckets, outcomes.as_ref()),
            Self::Outcomes(window, outcomes) => by_outcome(outcomes, |class| {
                scope.aggregate("sum", &[], &window.rate(&scope.select("", class)))
            }),
            Self::Level(window) => per_process(window, window.mean(&series)),
            Self::Rate(window) => per_process(window, window.rate(&series)),
            Self::Gauge => vec![(Part::Value, scope.aggregate("max", &[], &series))],
            Self::Cpu => {
                let cores = format!("irate({series}{CPU_RANGE})");
                let gap = format!("idelta({series}{CPU_RANGE})/{cores}>0");
                vec![
                    (
                        Part::Value,
                        scope.aggregate("max", &CONTAINER_LABELS, &cores),
                    ),
                    (
                        Part::Newest,
                        scope.aggregate("max", &CONTAINER_LABELS, &time),
                    ),
                    (Part::Gap, scope.aggregate("max", &[], &gap)),
                ]
            }
        }
    }
}

fn by_outcome(outcomes: &Outcomes, count: impl Fn(&[Matcher]) -> String) -> Vec<(Part, String)> {
    let (served, refused, failed) = outcomes.classes();
    [
        (Part::Served, Some(served)),
        (Part::Refused, refused),
        (Part::Failed, failed),
    ]
    .into_iter()
    .filter_map(|(part, class)| Some((part, count(&class?))))
    .collect()
}

fn latency(
    scope: &Scope,
    window: Window,
    encoding: Encoding,
    buckets: bool,
    outcomes: Option<&Outcomes>,
) -> Vec<(Part, String)> {
    let rate = |suffix: &str, by: &[&str], class: &[Matcher]| match encoding {
        Encoding::Classic => scope.aggregate("sum", by, &window.rate(&scope.select(suffix, class))),
        Encoding::Native => {
            // `irate` takes no native histograms before Prometheus 3.
            let rate = format!("rate({})", window.samples(&scope.select("", class)));
            let merged = scope.aggregate("sum", &[], &rate);
            match suffix {
                "_bucket" => merged,
                _ => format!("histogram{suffix}({merged})"),
            }
        }
    };
    let none = Outcomes::default();
    let outcomes = outcomes.unwrap_or(&none);
    let (served, ..) = outcomes.classes();
    let anchor = window.samples(&scope.select(encoding.anchor(), &[]));
    let samples = scope.aggregate("max", &POD_LABELS, &format!("count_over_time({anchor})"));
    let mut parts = by_outcome(outcomes, |class| rate("_count", &[], class));
    if buckets {
        parts.push((Part::Buckets, rate("_bucket", &["le"], &served)));
    } else {
        parts.retain(|(part, _)| *part == Part::Served);
    }
    parts.extend([
        (Part::Sum, rate("_sum", &[], &served)),
        (Part::Samples, samples),
        (
            Part::Resets,
            scope.aggregate("sum", &[], &format!("resets({anchor})")),
        ),
    ]);
    parts
}
