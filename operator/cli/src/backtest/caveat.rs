//! Why a figure from a good fit may still not be what Tailhold runs in the long term.

use std::time::Duration;

use tailhold_core::Utilization;

use super::past::Past;
use crate::phrase::percent;

/// Less than this holds little of a service's range of load, and a controller's first steps weigh much.
const SHORT: Duration = Duration::from_secs(3600);
/// Replicas within this factor of those that ran need no explaining.
const NOTABLY_MORE: f64 = 1.1;

/// `growth` is each tier's replicas under Tailhold over those that ran.
pub(super) fn caveats(past: &Past, growth: impl IntoIterator<Item = f64>) -> Vec<String> {
    let short = (past.step * (past.steps.len() as u32) < SHORT).then(|| {
        "Under an hour of history is a rough guide only, as Tailhold starts the replay knowing nothing.".into()
    });
    let tiers = past.config.tiers.iter().zip(growth).enumerate();
    let above_request = tiers.filter_map(|(index, (tier, growth))| {
        let shares = past.steps.iter().filter_map(|step| match step.metrics.tiers[index].utilization? {
            Utilization::Cpu(share) => Some(share),
            Utilization::Workers(_) => None,
        });
        let peak = shares.reduce(f64::max)?;
        (peak > 1.0 && growth > NOTABLY_MORE).then(|| {
            format!(
                "{} used up to {} of its CPU request, and Tailhold may take 100% for a full pod. \
                 It may need fewer replicas with a higher request, or with utilization.busy and capacity.",
                tier.name,
                percent(peak)
            )
        })
    });
    short.into_iter().chain(above_request).collect()
}
