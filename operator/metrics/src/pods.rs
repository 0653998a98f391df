//! Tells a workload's pods by their names, which is all that most series carry.

use std::sync::LazyLock;

use regex::Regex;

use crate::Workload;

/// Kubernetes cuts a generated name's base to this length before it adds five characters.
const LONGEST_BASE: usize = 58;
const LONGEST_TEMPLATE_HASH: usize = 10;

/// The labels under which common scrape configurations put a pod's name.
pub(crate) const POD_LABELS: [&str; 3] = ["pod", "kubernetes_pod_name", "k8s_pod_name"];

/// The names of one workload's pods: a stem, then an ending.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pods {
    pub(crate) stem: String,
    pub(crate) ending: Ending,
}

/// What a controller appends to its own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ending {
    Hashed,
    /// The hash and its dash may have been cut short.
    Truncated,
    Ordinal,
    /// The kind is not known, so any of the usual endings counts.
    Any,
}

impl Ending {
    /// Template hashes have no vowels, which keeps `web-api-x7k2p` apart from the pods of `web`.
    pub(crate) fn pattern(self) -> &'static str {
        match self {
            Self::Hashed => "[0-9b-df-hj-np-tv-z]+-[0-9a-z]{5}",
            Self::Truncated => "[0-9b-df-hj-np-tv-z]*-?[0-9a-z]{5}",
            Self::Ordinal => "[0-9]+",
            Self::Any => "(?:[0-9b-df-hj-np-tv-z]*-?[0-9a-z]{5}|[0-9]+)",
        }
    }
}

impl Workload {
    /// Whether a pod of this name is one of the workload's.
    pub fn owns(&self, pod: &str) -> bool {
        Pods::of(self).include(pod)
    }

    /// A regular expression for the names of its pods.
    pub fn pod_pattern(&self) -> String {
        let Pods { stem, ending } = Pods::of(self);
        crate::selector::literal(&stem) + ending.pattern()
    }
}

impl Pods {
    pub(crate) fn of(workload: &Workload) -> Self {
        let stem = format!("{}-", workload.name);
        let ending = match workload.kind.as_str() {
            "StatefulSet" => Ending::Ordinal,
            "Deployment" if stem.len() + LONGEST_TEMPLATE_HASH < LONGEST_BASE => Ending::Hashed,
            "Deployment" => Ending::Truncated,
            _ => Ending::Any,
        };
        let stem = match ending {
            Ending::Ordinal => stem,
            _ => stem.chars().take(LONGEST_BASE).collect(),
        };
        Self { stem, ending }
    }

    pub(crate) fn include(&self, pod: &str) -> bool {
        static ENDINGS: LazyLock<Vec<(Ending, Regex)>> = LazyLock::new(|| {
            let compile = |ending: Ending| {
                let whole = Regex::new(&format!("^{}$", ending.pattern()));
                (ending, whole.expect("the patterns are constant"))
            };
            use Ending::{Any, Hashed, Ordinal, Truncated};
            [Hashed, Truncated, Ordinal, Any].map(compile).into()
        });
        pod.strip_prefix(&self.stem).is_some_and(|rest| {
            ENDINGS
                .iter()
                .any(|(ending, whole)| *ending == self.ending && whole.is_match(rest))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pods(kind: &str, name: &str) -> Pods {
        Pods::of(&Workload {
            namespace: "shop".into(),
            kind: kind.into(),
            name: name.into(),
        })
    }

    #[test]
    fn a_workload_does_not_claim_pods_of_one_with_a_longer_name() {
        let web = pods("Deployment", "web");
        assert!(web.include("web-7d9f8c6b54-x7k2p"));
        for other in ["web-api-7d9f8c6b54-x7k2p", "web-api-x7k2p", "web-0"] {
            assert!(!web.include(other), "{other}");
        }
        let db = pods("StatefulSet", "db");
        assert!(db.include("db-12") && !db.include("db-replica-0"));
        assert!(pods("Rollout", "web").include("web-7d9f8c6b54-x7k2p"));
    }

    #[test]
    fn pods_of_long_names_are_recognised_after_truncation() {
        for length in 40..=63 {
            let name = "a".repeat(length);
            let base: String = format!("{name}-7d9f8c6b54-").chars().take(58).collect();
            let pod = format!("{base}x7k2p");
            assert!(pods("Deployment", &name).include(&pod), "{pod}");
        }
    }
}
