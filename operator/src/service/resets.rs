//! Notices another writer that keeps undoing our changes.

use std::time::Duration;

use tailhold_api::Workload;
use tokio::time::Instant;

use crate::api_server::FIELD_MANAGER;

/// Two resets this close together are a fight; one is a person scaling by hand.
const CONTEST: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Resets {
    /// The count last written, and the workload's generation before that.
    written: Option<(u32, i64)>,
    latest: Option<Instant>,
    opponent: Option<String>,
}

impl Resets {
    pub(super) fn note_write(&mut self, before: &Workload, replicas: u32) {
        self.written = Some((replicas, before.generation));
    }

    /// The field manager that keeps undoing our writes.
    pub(super) fn opponent(&mut self, workload: &Workload, now: Instant) -> Option<String> {
        if self.latest.is_some_and(|latest| now - latest > CONTEST) {
            (self.latest, self.opponent) = (None, None);
        }
        let undone = |(count, before): &mut (u32, i64)| {
            workload.generation > *before && workload.replicas != *count
        };
        let is_reset = self.written.take_if(undone).is_some() && workload.replicas > 0;
        if is_reset && self.latest.replace(now).is_some() {
            let other = workload
                .replica_managers
                .iter()
                .find(|manager| *manager != FIELD_MANAGER);
            self.opponent = Some(other.map_or("unknown", String::as_str).to_owned());
        }
        self.opponent.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set_by(manager: &str, replicas: u32, generation: i64) -> Workload {
        Workload {
            replicas,
            generation,
            replica_managers: vec![manager.into()],
            ..Workload::default()
        }
    }

    #[test]
    fn a_second_reset_is_a_fight_until_ten_quiet_minutes_pass() {
        let (mut resets, now) = (Resets::default(), Instant::now());
        resets.note_write(&set_by("helm", 2, 1), 5);
        assert_eq!(resets.opponent(&set_by("argocd", 2, 3), now), None);
        resets.note_write(&set_by("helm", 2, 3), 5);
        assert_eq!(
            resets.opponent(&set_by("argocd", 2, 5), now).as_deref(),
            Some("argocd")
        );
        resets.note_write(&set_by("helm", 2, 5), 5);
        let ours = set_by(FIELD_MANAGER, 5, 6);
        assert!(resets.opponent(&ours, now + CONTEST).is_some());
        assert_eq!(resets.opponent(&ours, now + 2 * CONTEST), None);
    }

    #[test]
    fn a_watch_that_lags_behind_a_write_is_no_reset() {
        let (mut resets, now) = (Resets::default(), Instant::now());
        for generation in 1..5 {
            resets.note_write(&set_by("helm", 2, generation), 5);
            assert_eq!(resets.opponent(&set_by("helm", 2, generation), now), None);
        }
    }
}
