//! Series selectors, and how many of one shape become a single selector.
//!
//! Every piece of a user's text passes through [`quote`] or [`label_name`], so it stays text.

use std::{collections::BTreeMap, fmt};

use itertools::Itertools;

use crate::{
    MatchOperator, Matcher, Workload,
    pods::{Ending, Pods},
};

/// Holds the stem of a pod's name, so that results can be grouped by workload.
const STEM_LABEL: &str = "tailhold_pods";

/// Some series of one metric.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Selector {
    pub(crate) metric: String,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) matchers: Vec<Matcher>,
    pub(crate) pods: Option<Pods>,
}

/// A selector without the values that tell it from its likes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    metric: String,
    labels: Vec<String>,
    matchers: Vec<Matcher>,
    ending: Option<Ending>,
}

/// The values that make a shape one selector, in the order of [`Shape::keys`].
pub(crate) type Member = Vec<String>;

impl Selector {
    pub(crate) fn narrow_to_pods(&mut self, workload: &Workload) {
        self.labels
            .insert("namespace".into(), workload.namespace.clone());
        self.pods = Some(Pods::of(workload));
    }

    pub(crate) fn with_metric(&self, metric: String) -> Self {
        Self {
            metric,
            ..self.clone()
        }
    }

    pub(crate) fn with_suffix(&self, suffix: &str) -> Self {
        self.with_metric(format!("{}{suffix}", self.metric))
    }

    pub(crate) fn mentions(&self, label: &str) -> bool {
        self.labels.contains_key(label) || self.matchers.iter().any(|m| m.label == label)
    }

    pub(crate) fn split(&self) -> (Shape, Member) {
        let shape = Shape {
            metric: self.metric.clone(),
            labels: self.labels.keys().cloned().collect(),
            matchers: self.matchers.clone(),
            ending: self.pods.as_ref().map(|pods| pods.ending),
        };
        let stem = self.pods.as_ref().map(|pods| &pods.stem);
        (shape, self.labels.values().chain(stem).cloned().collect())
    }
}

/// A short form for messages.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let labels = self.labels.iter().map(|(name, value)| equal(name, value));
        let pods = self
            .pods
            .iter()
            .map(|pods| Matcher::new("pod", MatchOperator::Matches, format!("{}.*", pods.stem)));
        let all = labels.chain(pods).chain(self.matchers.iter().cloned());
        write!(f, "{}{{{}}}", self.metric, all.format(","))
    }
}

impl Shape {
    /// The labels by which a result is told to belong to a member.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        let stem = self.ending.map(|_| STEM_LABEL);
        self.labels.iter().map(String::as_str).chain(stem)
    }
}

/// The series of several members of one shape.
///
/// Each label lists its members' values, so a few combinations that nobody asked for may match too.
pub(crate) struct Scope<'a> {
    shape: &'a Shape,
    conditions: Vec<String>,
    pod_pattern: Option<String>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(
        shape: &'a Shape,
        members: &[&Member],
        endpoint_labels: &BTreeMap<String, String>,
    ) -> Self {
        let values = |key: usize| members.iter().map(move |m| &m[key]).sorted().dedup();
        let any_of = |key: usize| values(key).map(|value| literal(value)).join("|");
        let labels = shape.labels.iter().enumerate();
        let labels = labels.map(|(key, name)| match values(key).exactly_one() {
            Ok(value) => equal(name, value),
            Err(_) => Matcher::new(name, MatchOperator::Matches, any_of(key)),
        });
        let pod_pattern = shape
            .ending
            .map(|ending| format!("({}){}", any_of(shape.labels.len()), ending.pattern()));
        let pods = pod_pattern.iter();
        let conditions = labels
            .chain(pods.map(|pattern| Matcher::new("pod", MatchOperator::Matches, pattern)))
            .chain(shape.matchers.iter().cloned())
            .chain(endpoint_labels.iter().map(|(name, to)| equal(name, to)))
            .map(|matcher| matcher.to_string())
            .collect();
        Self {
            shape,
            conditions,
            pod_pattern,
        }
    }

    /// The selector of the metric with `suffix`, narrowed by `more`.
    pub(crate) fn select(&self, suffix: &str, more: &[Matcher]) -> String {
        let name = equal("__name__", &format!("{}{suffix}", self.shape.metric));
        let more = more.iter().chain([&name]).map(Matcher::to_string);
        let all = self.conditions.iter().cloned().chain(more);
        format!("{{{}}}", all.format(","))
    }

    /// Applies the aggregation `operator` to each member, keeping the labels `by` apart.
    pub(crate) fn aggregate(&self, operator: &str, by: &[&str], expression: &str) -> String {
        let by = self.shape.keys().chain(by.iter().copied()).unique();
        let by = by.map(label_name).join(",");
        match &self.pod_pattern {
            None => format!("{operator} by({by})({expression})"),
            Some(pattern) => format!(
                r#"{operator} by({by})(label_replace({expression},"{STEM_LABEL}","$1","pod",{}))"#,
                quote(pattern)
            ),
        }
    }
}

impl Matcher {
    /// The condition that `label` compares with `value` by `operator`.
    pub fn new(label: &str, operator: MatchOperator, value: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            operator,
            value: value.into(),
        }
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (label, value) = (label_name(&self.label), quote(&self.value));
        write!(f, "{label}{}{value}", self.operator)
    }
}

pub(crate) fn equal(label: &str, value: &str) -> Matcher {
    Matcher::new(label, MatchOperator::Equal, value)
}

/// A PromQL string. JSON's escapes are a subset of its own, but its lexer refuses a raw U+FFFD.
fn quote(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    json.replace('\u{fffd}', r"\ufffd")
}

/// Prometheus 3 takes any name in quotes; earlier versions refuse the query.
pub(crate) fn label_name(name: &str) -> String {
    let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if name.starts_with(|c: char| word(c) && !c.is_ascii_digit()) && name.chars().all(word) {
        name.into()
    } else {
        quote(name)
    }
}

/// An expression that matches `text` alone. `regex::escape` also escapes dashes, and then
/// Prometheus 2 no longer sees a list of literals that it can look up in its index.
pub(crate) fn literal(text: &str) -> String {
    let escape = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\');
    text.chars()
        .flat_map(|c| escape(c).into_iter().chain([c]))
        .collect()
}
