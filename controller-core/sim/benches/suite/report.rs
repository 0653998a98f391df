//! Markdown tables, and the requirements that decide the exit status.

use tailhold_sim::Score;

#[derive(Default)]
pub(crate) struct Report {
    requirements: Vec<Vec<String>>,
    missed: bool,
    pub(crate) headline: Option<String>,
}

impl Report {
    pub(crate) fn require(&mut self, what: &str, must: &str, measured: String, met: bool) {
        self.missed |= !met;
        let verdict = if met { "met" } else { "**missed**" };
        self.requirements
            .push(vec![what.into(), must.into(), measured, verdict.into()]);
    }

    /// A requirement on every scenario, of which `misses` fall short.
    pub(crate) fn require_each(&mut self, what: &str, must: &str, misses: &[String]) {
        let measured = if misses.is_empty() {
            "on each".into()
        } else {
            format!("not on {}", misses.join(", "))
        };
        self.require(what, must, measured, misses.is_empty());
    }

    /// Returns whether every requirement is met.
    pub(crate) fn finish(self) -> bool {
        if !self.requirements.is_empty() {
            table(
                "Requirements",
                &["What", "Must", "Measured", "Verdict"],
                &self.requirements,
            );
        }
        if let Some(headline) = self.headline {
            println!("{headline}");
        }
        !self.missed
    }
}

pub(crate) fn table(title: &str, header: &[impl AsRef<str>], rows: &[Vec<String>]) {
    let header: Vec<_> = header.iter().map(AsRef::as_ref).collect();
    println!(
        "### {title}\n\n| {} |\n|{}",
        header.join(" | "),
        "---|".repeat(header.len())
    );
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
    println!();
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

pub(crate) fn ratio(value: Option<f64>) -> String {
    value.map_or("n/a".into(), |value| format!("{value:.2}"))
}

/// Violation, then replicas over the floor.
pub(crate) fn cell(score: &Score, floor: f64) -> String {
    format!(
        "{}, {:.2}",
        percent(score.violation()),
        score.replicas() / floor
    )
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}
